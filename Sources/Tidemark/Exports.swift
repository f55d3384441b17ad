// The public types that lower modules declare. Nothing else of those modules reaches a program.
@_exported import struct TidemarkBase.FileReference
@_exported import struct TidemarkBase.JSONValue
@_exported import struct TidemarkBase.ObjectID
@_exported import struct TidemarkBase.TidemarkError
@_exported import struct TidemarkBase.ValidationFailure
@_exported import enum TidemarkMerge.MergeStrategy
@_exported import enum TidemarkModel.DeleteRule
@_exported import class TidemarkModel.Model
@_exported import enum TidemarkModel.TextOrder
@_exported import struct TidemarkStore.AccessRights
@_exported import enum TidemarkStore.ChangeKind
@_exported import struct TidemarkStore.FileProgress
@_exported import struct TidemarkStore.FileStatus
@_exported import struct TidemarkStore.Keyring
@_exported import struct TidemarkStore.PendingChange
@_exported import struct TidemarkStore.SideHubStatus
@_exported import struct TidemarkStore.StoreStatus

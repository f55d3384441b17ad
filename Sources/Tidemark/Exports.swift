@_exported import TidemarkCore
@_exported import TidemarkStore

import FoundationEssentials
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

/// Which hub to sync with, and how.
public struct SyncConfiguration: Equatable, Sendable {
    /// The hub's address, such as `https://hub.example`. Nil means the one that the store remembers.
    public var hub: String?
    /// The space on that hub. Nil means the one that the store remembers, else `default`.
    public var space: String?
    /// The bearer token. It is never written to the store. Without it and `tokenFile`, a store that has joined uses its own.
    public var token: String?
    /// A file that holds the token, read at each attempt. It counts only without `token`.
    public var tokenFile: URL?
    /// A PEM file of authorities to trust in place of the system's.
    public var caFile: URL?
    /// Whether a store that has synced with one space may move to another, taking all its objects along.
    public var rebinds: Bool = false
    /// Whether the store keeps its model when another is published in the space. One whose model classes set always does.
    public var pinsModel: Bool = false
    /// For how long a single sync goes on without progress.
    public var timeoutSeconds: Double = 30
    /// Whether files are fetched only when they are asked for. Otherwise sync fetches every file in the scope.
    public var fetchesFilesOnDemand: Bool = false
    /// How many bytes to keep of the files that the hub has too. It counts only with `fetchesFilesOnDemand`.
    public var fileCacheBytes: Int = 1 << 30
    /// The hubs that a `SyncEngine` syncs with beside the main one, and that `fetchFile` asks first.
    public var sideHubs: [SideHub] = []
    /// Set if `hub` is the name of a hub in this process.
    package var local: LocalHubReference?
    /// Where a live sync finds an invitation, if it has no token.
    package var invitationFile: InvitationFile?

    /// A configuration with these settings.
    public init(hub: String? = nil, space: String? = nil, token: String? = nil) {
        self.hub = hub
        self.space = space
        self.token = token
    }

    /// Throws unless the address and the space are well formed.
    package func check() throws(TidemarkError) {
        if let space, !Wire.isValidSpaceName(space) {
            throw TidemarkError(.usage, "\(space.quoted): \(Wire.spaceNameRule)")
        }
        for side in sideHubs where side.local == nil { try SyncConfiguration(hub: side.address).check() }
        guard let hub, local == nil else { return }
        let scheme = ["http://", "https://"].first { hub.lowercased().hasPrefix($0) }
        let host = hub.dropFirst(scheme?.count ?? 0).prefix { $0 != "/" }
        guard !hub.contains("@"), !hub.contains("?") else {
            throw TidemarkError(
                .usage, "The hub's address must hold no user, password or query. Pass the token in --token-file.")
        }
        let hasPlainCharacters = hub.utf8.allSatisfy { $0 > 0x20 && $0 != 0x7F && $0 != "#" }
        guard scheme != nil, !host.isEmpty, hasPlainCharacters else {
            let remedy = "Write it like https://hub.example:8470."
            throw TidemarkError(.usage, "\(hub.quoted) is no hub address. \(remedy)")
        }
    }

    /// The hub and space to sync with, or nil if neither this nor the store names a hub. The store remembers them, but
    /// one that has synced keeps its hub until the new one has answered, so that a typing mistake does no harm.
    func bind(_ store: Store, replacingHubAtOnce: Bool = false) throws -> HubAddress? {
        let current = try store.read { try $0.syncRecord() }
        guard let url = hub ?? current.hub else { return nil }
        let spaceOfSideHubs = try store.read { try SideHubRecord.all(in: $0).first?.space }
        let wanted = HubAddress(url: url, space: space ?? current.space ?? spaceOfSideHubs ?? "default")
        if wanted.space == current.space {
            let keepsHubForNow = current.lastSync != nil && !replacingHubAtOnce
            if wanted.url == current.hub || keepsHubForNow { return wanted }
        }
        try store.write { transaction in
            try transaction.replicator.updateSyncRecord { record in
                if let bound = record.space, bound != wanted.space, record.hasEverSynced {
                    guard rebinds else { throw Self.otherSpace(bound: bound, wanted: wanted.space) }
                    try transaction.replicator.markAllPending()
                    try transaction.scope.noteRestoredHub()
                    record.progress.startOver(known: 0)
                    record.lastSync = nil
                }
                record.answeringHub = record.answeringHub ?? record.hub
                record.hub = wanted.url
                record.space = wanted.space
                record.problem = nil
            }
        }
        return wanted
    }

    private static func otherSpace(bound: String, wanted: String) -> TidemarkError {
        TidemarkError(
            .usage,
            "This store syncs with the space \(bound.quoted), not \(wanted.quoted). "
                + "Correct the setting, or move the store and all its objects with "
                + "'tidemark sync --space \(wanted) --rebind'.")
    }

    /// Whether the settings have a token, or name a file that may come to hold one.
    package var givesToken: Bool {
        do {
            return try currentToken() != nil
        } catch {
            // Each sync reports the error.
            return true
        }
    }

    /// The token as it is now, or nil if there is none. A token file is read anew at each call.
    func currentToken() throws(SyncFault) -> String? {
        var text = token
        if text == nil, let tokenFile = tokenFile?.path(percentEncoded: false) {
            do {
                text = try File(path: tokenFile).readAll(limit: 4096).string
            } catch {
                let cause = "The token file \(tokenFile.printable()) cannot be read: \(error.reason)."
                throw SyncFault(.blocking, "\(cause) Put the token there.")
            }
        }
        guard let found = text?.trimmed, !found.isEmpty else { return nil }
        guard found.utf8.allSatisfy({ (0x21..<0x7F).contains($0) }) else {
            throw SyncFault(
                .blocking, "The token holds spaces, line breaks or other odd characters. Give the token alone.")
        }
        return found
    }
}

extension SyncRecord {
    var hasEverSynced: Bool { lastSync != nil || progress != SyncProgress() }
}

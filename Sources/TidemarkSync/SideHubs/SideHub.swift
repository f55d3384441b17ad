import FoundationEssentials
import Tidemark
import TidemarkStore

/// A hub that a store exchanges with beside its main one, such as that of a camp. Whatever the store learns from one hub, it
/// passes on to the others. `TidemarkLocalHub` adds hubs in a file and in memory.
///
/// A side hub gets the whole space, and whoever can write to it has the rights of every store that syncs with it.
public struct SideHub: Equatable, Sendable {
    /// Its URL, or the path of its file.
    public let address: String
    /// Its own bearer token, which must have no role. The main hub's is never sent to it.
    public var token: String?
    /// A file that holds the token, read at each attempt. It counts only without `token`.
    public var tokenFile: URL?
    /// A PEM file of authorities to trust in place of the system's.
    public var caFile: URL?

    let local: LocalHubReference?

    /// A hub at an address such as `https://camp.local:8470`.
    public init(address: String, token: String? = nil) {
        self.address = HubAddress(url: address, space: "").url
        self.token = token
        local = nil
    }

    package init(_ hub: any LocalHub) {
        address = hub.name
        local = LocalHubReference(hub)
    }

    func access() throws(SyncFault) -> HubAccess {
        var settings = SyncConfiguration(token: token)
        settings.tokenFile = tokenFile
        return HubAccess(token: try settings.currentToken(), caFile: caFile, certificates: nil)
    }
}

extension PersistentContainer {
    /// Exchanges objects and files with one side hub, and leaves the main hub's setting as it is. It throws like `sync`.
    ///
    /// Of the configuration, only the space, the timeout and what it says of files and models count.
    @discardableResult
    public func sync(via hub: SideHub, configuration: SyncConfiguration = SyncConfiguration()) async throws
        -> SyncReport
    {
        let sync = try SingleSync(store: store, configuration: configuration)
        return try await withTaskCancellationHandler {
            try await offloading { try sync.run(via: hub) }
        } onCancel: {
            sync.cancel()
        }
    }
}

extension SyncConfiguration {
    /// A side hub has the store's space under the same name as the main hub.
    func address(of side: SideHub, for store: Store) throws -> HubAddress {
        if side.local == nil { try SyncConfiguration(hub: side.address).check() }
        let bound = try store.read { snapshot in
            let record = try snapshot.syncRecord()
            let mainSpace = record.hasEverSynced || space == nil ? record.space : nil
            return try mainSpace ?? SideHubRecord.all(in: snapshot).first { $0.identity != nil }?.space
        }
        if let space, let bound, space != bound {
            throw TidemarkError(
                .usage, "This store syncs the space \(bound.quoted), not \(space.quoted). Correct --space.")
        }
        return HubAddress(url: side.address, space: space ?? bound ?? "default")
    }
}

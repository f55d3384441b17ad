import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkSQLite
import TidemarkStore

/// Gives a store a token of its own, in return for an invitation. It belongs to one thread.
///
/// The token is on the disk before it is sent, and every later attempt with that invitation sends the same one. So neither a
/// lost reply nor a crash uses up an invitation twice. Until the hub accepts, the store keeps the hub and token that it had.
struct Enrolment {
    private static let maxSilenceSeconds: Double = 30

    let store: Store
    let configuration: SyncConfiguration
    let transport: Transport
    let isCancelled: () -> Bool

    /// Makes one attempt, and returns the device's name on the hub. It throws a `SyncFault` if the hub does not accept.
    func attempt(with code: InvitationCode, name: String?) throws -> String {
        guard let storePath = store.database.path else {
            throw TidemarkError(
                .usage, "A store in memory cannot keep a token. Join with a store on disk, or give this one a token.")
        }
        let name = name ?? Machine.name
        guard JoinRequest.isValidName(name) else {
            throw TidemarkError(.usage, "\(JoinRequest.nameRule) Choose another.")
        }
        let destination = try destination(of: code)
        let lockFile = try LockFile(database: storePath)
        guard try lockFile.take(.sync) else { throw Session.occupied }
        defer { lockFile.release(.sync) }

        let accepted = CredentialsFile(.accepted, ofStore: storePath)
        let offered = CredentialsFile(.offered, ofStore: storePath)
        let earlier = try [accepted.read(), offered.read()].compactMap { $0 }
        var credentials = Self.credentials(for: code, after: earlier)
        if !earlier.contains(credentials) { try offered.write(credentials) }

        let request = JoinRequest(secret: code.secret, token: credentials.token, name: name)
        let reply = try send(request, with: credentials)
        // The copies of one disk would otherwise write under one replica id.
        if earlier.contains(where: { !$0.isOfThisMachine }) {
            try store.write { try $0.replicator.renameReplica(to: store.environment.random()) }
        }
        try store.write { try $0.writer.retire() }
        credentials.name = reply.name
        try accepted.write(credentials)
        try offered.remove()
        _ = try destination.bind(store, replacingHubAtOnce: true)
        return reply.name
    }

    /// The settings that lead to the invitation's space. It throws if the store may not go there.
    private func destination(of code: InvitationCode) throws -> SyncConfiguration {
        var destination = SyncConfiguration(hub: code.hub, space: code.space)
        destination.rebinds = configuration.rebinds
        try destination.check()
        let invited = "The invitation is for the space \(code.space.quoted)"
        if let space = configuration.space, space != code.space {
            throw TidemarkError(.usage, "\(invited), and the settings name \(space.quoted). Remove that setting.")
        }
        let record = try store.read { try $0.syncRecord() }
        if let bound = record.space, bound != code.space, record.hasEverSynced, !configuration.rebinds {
            let remedy = "Join with a new store, or move this one and all its objects with --rebind."
            throw TidemarkError(.usage, "\(invited), and this store syncs with \(bound.quoted). \(remedy)")
        }
        return destination
    }

    /// Those that this machine has made for the invitation before, or else new ones.
    private static func credentials(for code: InvitationCode, after earlier: [Credentials]) -> Credentials {
        let invitation = InvitationCode.hash(ofSecret: code.secret).hexadecimal
        let hub = HubAddress(url: code.hub, space: code.space).url
        let repeated = earlier.first { $0.invitation == invitation && $0.hub == hub && $0.isOfThisMachine }
        if let repeated { return repeated }
        return Credentials(
            token: TokenText.random(), hub: hub, space: code.space,
            certificates: code.certificates.isEmpty ? nil : PEM.text(of: code.certificates),
            invitation: invitation, machine: Machine.identity)
    }

    private func send(_ request: JoinRequest, with credentials: Credentials) throws -> JoinReply {
        let transfer = try Transfer(
            Transfer.Post(
                path: JoinRequest.path(space: credentials.space), type: JoinRequest.mediaType, body: request.encoded()),
            to: HubAddress(url: credentials.hub, space: credentials.space),
            access: HubAccess(token: nil, caFile: configuration.caFile, certificates: credentials.certificates),
            silenceSeconds: min(configuration.timeoutSeconds, Self.maxSilenceSeconds))
        transport.start(transfer)
        return try transport.finish(transfer, unless: isCancelled).get().joinReply()
    }
}

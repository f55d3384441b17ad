import Tidemark
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

/// The file from which a live sync joins by itself, as a machine that was made from a disk image does.
///
/// A store joins once on each machine. It does not join again when its token is revoked or the file changes.
package struct InvitationFile: Equatable, Sendable {
    let path: String

    package init(path: String) { self.path = path }

    /// Makes one attempt, unless the store has a token for this machine. Returns the device's name if it has joined now.
    func joinIfNeeded(by enrolment: Enrolment) throws -> String? {
        let store = enrolment.store
        guard try enrolment.configuration.currentToken() == nil, let storePath = store.database.path else { return nil }
        if let credentials = try CredentialsFile(.accepted, ofStore: storePath).read() {
            // Without the invitation there is no other token to be had, as when a store is moved to a new machine.
            if credentials.isOfThisMachine || Path.isMissing(path) {
                try Self.giveHubIfItHasNone(store, SyncConfiguration(hub: credentials.hub, space: credentials.space))
                return nil
            }
        }
        let code = try read()
        try Self.giveHubIfItHasNone(store, SyncConfiguration(hub: code.hub, space: code.space))
        return try enrolment.attempt(with: code, name: nil)
    }

    /// A store that has a hub says in its status why it cannot reach it.
    private static func giveHubIfItHasNone(_ store: Store, _ destination: SyncConfiguration) throws {
        guard try store.read({ try $0.syncRecord().hub }) == nil else { return }
        try destination.check()
        _ = try destination.bind(store)
    }

    private func read() throws(SyncFault) -> InvitationCode {
        let place = "The invitation file \(path.printable())"
        do {
            return try InvitationCode(parsing: File(path: path).readAll(limit: InvitationCode.maxTextBytes))
        } catch let error as SystemError {
            let remedy = "Put the invitation there, where the daemon's user can read it."
            throw SyncFault(.blocking, "\(place) cannot be read: \(error.reason). \(remedy)")
        } catch {
            throw SyncFault(.blocking, "\(place) cannot be used. \(error)")
        }
    }
}

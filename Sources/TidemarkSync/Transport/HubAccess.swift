import FoundationEssentials
import TidemarkStore

/// How a device proves itself to a hub, and whom it trusts to vouch for the hub.
struct HubAccess {
    let token: String?
    /// A PEM file of authorities to trust in place of the system's.
    let caFile: URL?
    /// The same as text. It counts only without `caFile`.
    let certificates: String?
}

extension HubAccess {
    /// What holds at this moment. The settings come before what the store got by joining.
    init(to address: HubAddress, of store: Store, configuration: SyncConfiguration) throws(SyncFault) {
        let givenToken = try configuration.currentToken()
        var joined: Credentials?
        if let storePath = store.database.path {
            do {
                joined = try CredentialsFile(.accepted, ofStore: storePath).read()
            } catch {
                // A user who brings a token need not be able to read the owner's.
                guard givenToken != nil else { throw error }
            }
        }
        // A token follows a hub that moves, but an invitation vouches only for the address that it names.
        let certificates = joined?.hub == address.url ? joined?.certificates : nil
        self.init(token: givenToken ?? joined?.token, caFile: configuration.caFile, certificates: certificates)
    }
}

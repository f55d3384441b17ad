import Glibc
import Tidemark
import TidemarkBase
import TidemarkOS

/// A token that a device has made for itself, with all else that it needs to reach the hub that invited it.
struct Credentials: Equatable {
    let token: String
    let hub: String
    let space: String
    /// The certificates to trust at that hub, as PEM, or nil for the system's.
    let certificates: String?
    /// The hash of the invitation's secret, by which a repeated join is known.
    let invitation: String
    /// The `Machine.identity` on which the token was made, by which a copied disk is known.
    let machine: String
    /// The token's name on the hub, once that has accepted it.
    var name: String?

    var isOfThisMachine: Bool { machine == Machine.identity }

    fileprivate var json: JSONValue {
        [
            "token": JSONValue(token), "name": JSONValue(orNull: name), "hub": JSONValue(hub),
            "space": JSONValue(space), "certificates": JSONValue(orNull: certificates),
            "invitation": JSONValue(invitation), "machine": JSONValue(machine),
        ]
    }

    fileprivate static func decoding(_ text: Bytes) -> Credentials? {
        guard let json = try? JSONValue(parsing: text.string),
            let token = json["token"]?.string, token.utf8.allSatisfy({ (0x21..<0x7F).contains($0) }),
            let hub = json["hub"]?.string,
            let space = json["space"]?.string,
            let invitation = json["invitation"]?.string,
            let machine = json["machine"]?.string
        else { return nil }
        return Credentials(
            token: token, hub: hub, space: space, certificates: json["certificates"]?.string, invitation: invitation,
            machine: machine, name: json["name"]?.string)
    }
}

/// A file of credentials beside a store, which only the store's owner can read. It is always whole.
///
/// They are kept out of the store, so that no backup or export gives the token away.
struct CredentialsFile {

    private static let maxBytes: Int = 128 << 10

    let path: String
    private let storePath: String

    init(_ stage: CredentialsStage, ofStore storePath: String) {
        self.storePath = storePath
        path = storePath + stage.rawValue
    }

    /// Nil if there is no such file.
    func read() throws(SyncFault) -> Credentials? {
        let text: Bytes
        do {
            text = try File(path: path).readAll(limit: Self.maxBytes)
        } catch {
            if error.number == ENOENT { return nil }
            let remedy = "Run this as the store's owner, or leave syncing to the daemon."
            throw SyncFault(.blocking, "The token in \(path.printable()) cannot be read: \(error.reason). \(remedy)")
        }
        guard let credentials = Credentials.decoding(text) else {
            throw SyncFault(.blocking, "\(path.printable()) is damaged. Remove it, and join with a new invitation.")
        }
        return credentials
    }

    /// Returns once the file would survive a power cut. The caller keeps other writers away.
    func write(_ credentials: Credentials) throws(TidemarkError) {
        let owner = Path.status(of: storePath)
        let user = geteuid()
        let belongsToAnother = owner.map { $0.st_uid != user } ?? false
        guard user == 0 || !belongsToAnother else {
            let cause = "\(storePath.printable()) belongs to another user, who could not read this user's token."
            throw TidemarkError(.store, "\(cause) Join as that user, or with sudo.")
        }
        let draft = path + ".new"
        do throws(SystemError) {
            try Path.remove(draft)
            let file = try File(path: draft, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o600)
            if belongsToAnother, let owner { try systemCall { fchown(file.descriptor, owner.st_uid, owner.st_gid) } }
            try file.write(Bytes(credentials.json.description + "\n"))
            try systemCall { fsync(file.descriptor) }
            try Path.rename(draft, to: path)
        } catch {
            throw error.explained(.store, "\(path.printable()) cannot be written", remedy: "Check the folder's mode.")
        }
    }

    func remove() throws(TidemarkError) {
        do {
            try Path.remove(path)
        } catch {
            throw error.explained(.store, "\(path.printable()) cannot be removed", remedy: "Check the folder's mode.")
        }
    }
}

import Tidemark
import TidemarkProtocol

/// Why a round did not go on. Code acts on its kind and its flags, and its reason is for the status.
package struct SyncFault: Error, Equatable, Sendable {
    package enum Kind: Sendable {
        /// Waiting may cure it.
        case passing
        /// The link broke or went silent, which a smaller message may get past.
        case cut
        /// Something on the way takes no body of this size.
        case tooLarge
        /// Only a person can cure it.
        case blocking
    }

    package let kind: Kind
    /// The cause and the remedy, for a person.
    package let reason: String
    /// How long the server asked this replica to stay away.
    package var retryAfterSeconds: Double?
    /// Whether another message might get through where this one did not, as opposed to the hub being out of reach.
    var mayBeDueToMessage: Bool
    /// Whether the reply began and then stayed silent, which takes so long that a single sync gets no second try.
    var isStalledReply: Bool = false
    /// Whether the hub has refused a push because the token may only pull.
    var isReadOnlyToken: Bool = false

    package init(_ kind: Kind, _ reason: String) {
        self.kind = kind
        self.reason = reason
        mayBeDueToMessage = kind == .cut || kind == .tooLarge
    }

    /// Whether trying again is of no use until a person has acted.
    package var isBlocking: Bool { kind == .blocking || kind == .tooLarge }

    /// Whether the server has said when to come back.
    var asksForPause: Bool { (retryAfterSeconds ?? 0) > 0 }

    /// The sentence that ends the reason of a fault that waiting may cure.
    static let willRetry: String =
        "Local writes are safe, and go out at the next sync that gets through."

    /// The fault for a reply that cannot be read.
    init(_ fault: Wire.Fault) {
        switch fault {
        case .foreign:
            self.init(
                .passing,
                "Something other than a Tidemark hub answered, such as a network's sign-in page. "
                    + "Sign in to the network, or check the hub's address.")
        case .otherVersion(let version):
            let cause = "The hub speaks version \(version) of the protocol."
            self.init(.blocking, "\(cause) Upgrade Tidemark on this device.")
        case .tooLarge:
            self.init(.cut, "The hub's reply is past the size limit. \(Self.willRetry)")
        case .malformed(let reason):
            self.init(.cut, "The hub's reply was damaged (\(reason)). \(Self.willRetry)")
        }
    }
}

import Tidemark
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// What a round could not send although it exchanged all else, and the words for that in the status.
///
/// It names the first few objects of each cause, so its size does not grow with their number.
struct UnsentObjects {
    /// The first few objects that share a cause.
    private struct Names {
        static let maxNamed: Int = 5

        private var keys: Set<ObjectKey> = []
        private var hasMore: Bool = false

        mutating func add(_ key: ObjectKey) {
            if keys.count < Self.maxNamed {
                keys.insert(key.detached())
            } else if !keys.contains(key) {
                hasMore = true
            }
        }

        /// Nil if there are no objects.
        var list: String? {
            guard !keys.isEmpty else { return nil }
            let named = keys.sorted().map(\.description).joined(separator: ", ")
            return hasMore ? named + " and more" : named
        }
    }

    /// The objects that were refused with one code that this build does not know, and one message.
    private struct UnknownCause {
        let outcome: PushOutcome
        var names: Names = Names()
    }

    private static let maxUnknownCauses: Int = 5

    /// Why the hub takes no pushes at all.
    var refusal: SyncFault?

    private var tooLarge: Names = Names()
    private var stampTooLarge: Names = Names()
    private var needingLaterHub: Names = Names()
    private var unknownCauses: [UnknownCause] = []
    /// The objects whose cause found no room in `unknownCauses`.
    private var others: Names = Names()

    mutating func add(_ key: ObjectKey, because outcome: PushOutcome) {
        switch outcome.code {
        case .changed:
            // The round sends it again.
            break
        case .forbidden:
            // The store remembers those, since later rounds do not push them.
            break
        case .tooLarge:
            tooLarge.add(key)
        case .stampTooLarge:
            stampTooLarge.add(key)
        case .unknown:
            add(key, withUnknownCause: outcome)
        }
    }

    /// Notes an object with adds, which a hub of release 1 cannot take.
    mutating func addNeedingLaterHub(_ key: ObjectKey) { needingLaterHub.add(key) }

    /// Whether this round has left anything unsent for another reason than the role.
    var hasFault: Bool { refusal != nil || !reasons.isEmpty }

    /// Why objects are unsent, leaving aside what a role is refused.
    var faultOfObjects: SyncFault? { reasons.isEmpty ? nil : SyncFault(.blocking, reasons.joined(separator: " ")) }

    /// Nil if nothing is unsent that the hub has refused.
    func fault(in snapshot: Snapshot) throws -> SyncFault? {
        if let refusal { return refusal }
        let all = try Self.reasonsOfRole(in: snapshot) + reasons
        return all.isEmpty ? nil : SyncFault(.blocking, all.joined(separator: " "))
    }

    private static func reasonsOfRole(in snapshot: Snapshot) throws -> [String] {
        let keys = try snapshot.refusedKeys(of: .forbidden, limit: Names.maxNamed)
        guard !keys.isEmpty else { return [] }
        var reasons = try keys.map { key in
            "The hub refuses \(snapshot.objectID(of: key)): \(try snapshot.refusal(of: key)?.reason ?? "")"
        }
        let others = try snapshot.refusalCount(of: .forbidden) - keys.count
        if others > 0 { reasons.append("It refuses \(others.grouped) more.") }
        reasons.append(
            "Those changes are kept here, and everything else syncs. They go out once the rules allow them. "
                + "If an id is taken, copy the values to a new one. "
                + "See 'tidemark pending', or give them up with 'tidemark pending discard --refused'.")
        return reasons
    }

    private var reasons: [String] {
        var reasons: [String] = []
        if let names = tooLarge.list {
            reasons.append(
                "Too large to send: \(names). Everything else syncs. "
                    + "Raise the body limit of the proxy before the hub, or make the object smaller; "
                    + "the hub itself takes \(Wire.objectBytes >> 20) MiB.")
        }
        if let names = stampTooLarge.list {
            reasons.append(
                "The hub refuses \(names) for a stamp more than 146,000 years ahead of its clock, "
                    + "which a broken clock or a faulty peer wrote. Everything else syncs. "
                    + "Check the clocks, and copy the values to a new id.")
        }
        if let names = needingLaterHub.list {
            reasons.append(
                "The hub runs release 1, which cannot take the adds to counters of \(names). "
                    + "They are kept here, and everything else syncs. Upgrade the hub.")
        }
        return reasons + unknownReasons
    }

    private mutating func add(_ key: ObjectKey, withUnknownCause outcome: PushOutcome) {
        if let index = unknownCauses.firstIndex(where: { $0.outcome == outcome }) {
            unknownCauses[index].names.add(key)
        } else if unknownCauses.count < Self.maxUnknownCauses {
            var cause = UnknownCause(outcome: outcome)
            cause.names.add(key)
            unknownCauses.append(cause)
        } else {
            others.add(key)
        }
    }

    private var unknownReasons: [String] {
        guard !unknownCauses.isEmpty else { return [] }
        var reasons: [String] = []
        for cause in unknownCauses {
            guard let names = cause.names.list else { continue }
            let message = cause.outcome.message
            let ending = message.isEmpty ? "." : ": \(message)"
            reasons.append("The hub refuses \(names) (\(cause.outcome.code.name))\(ending)")
        }
        if let names = others.list {
            reasons.append("For other reasons it refuses \(names).")
        }
        reasons.append(
            "Those writes are kept here, and everything else syncs. "
                + "Ask the hub's operator, or upgrade Tidemark on this device.")
        return reasons
    }
}

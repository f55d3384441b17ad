import Tidemark
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// An object that is not as the hub has it.
package struct Difference: Sendable {
    package let key: ObjectKey
    /// The object under its present names.
    package let object: ObjectID
    /// What differs, for a person.
    package let explanation: String
    /// Empty if the hub lacks it.
    package let hubState: ObjectState
}

/// Compares a store with its hub by digests of the stored values, dividing only the ranges that differ. An equal store
/// costs one small request.
package struct HubComparison {
    /// Differing ranges are fetched whole once they are this small, each or together.
    private static let smallRangeObjects: Int = 32
    private static let fetchObjects: Int = 2000
    /// A larger range is divided by this many digits, into 256 parts.
    private static let splitDigits: Int = 2

    private let store: Store
    private let stateMachine: SyncStateMachine
    private let send: (Message) throws -> HubReply

    package init(store: Store, stateMachine: SyncStateMachine, send: @escaping (Message) throws -> HubReply) {
        self.store = store
        self.stateMachine = stateMachine
        self.send = send
    }

    /// Reports the differences, some at a time. Writes that are still on their way, in either direction, are none.
    package func run(_ report: ([Difference]) throws -> Void) throws {
        try narrow([""], splitDigits: 0, report)
    }

    /// Compares the digests of the parts of some ranges. It fetches the small parts that differ, and divides the rest.
    private func narrow(_ ranges: [String], splitDigits: Int, _ report: ([Difference]) throws -> Void) throws {
        let theirs = try ask(ranges, splitDigits: splitDigits).digests
        let mine = try digests(of: RangeSelection(ranges, splitDigits: splitDigits))
        let differing = Set(mine.keys).union(theirs.keys).filter { mine[$0] != theirs[$0] }

        var largeParts: [String] = []
        var batch: [String] = []
        var batchObjects = 0
        for part in differing.sorted() {
            let objects = max(mine[part]?.count ?? 0, theirs[part]?.count ?? 0)
            if objects > Self.smallRangeObjects, Self.canDivide(part) {
                largeParts.append(part)
                continue
            }
            batch.append(part)
            batchObjects += objects
            if batchObjects >= Self.fetchObjects {
                try compare(batch, report)
                batch = []
                batchObjects = 0
            }
        }
        if !batch.isEmpty { try compare(batch, report) }

        let rangesPerRequest = RangeSelection.maxParts >> (4 * Self.splitDigits)
        for start in stride(from: 0, to: largeParts.count, by: rangesPerRequest) {
            let some = Array(largeParts.dropFirst(start).prefix(rangesPerRequest))
            try narrow(some, splitDigits: Self.splitDigits, report)
        }
    }

    private static func canDivide(_ range: String) -> Bool {
        range.count < RangeSelection.maxDigits
    }

    /// The store's own digests.
    private func digests(of selection: RangeSelection) throws -> [String: RangeDigest] {
        var digests: [String: RangeDigest] = [:]
        try store.read { snapshot in
            try snapshot.scanAll { object in
                guard let part = selection.part(holding: object.key) else { return }
                digests[part, default: RangeDigest()].add(object.key, encodedState: object.state.encoded)
            }
        }
        return digests
    }

    /// Fetches the objects of some ranges and compares each. If they do not fit one reply, it asks for fewer.
    private func compare(_ ranges: [String], _ report: ([Difference]) throws -> Void) throws {
        let reply: HubReply
        do {
            reply = try ask(ranges, splitDigits: nil)
        } catch let fault as SyncFault where fault.kind == .tooLarge && Self.canDivide(ranges[0]) {
            if ranges.count == 1 {
                try narrow(ranges, splitDigits: Self.splitDigits, report)
            } else {
                let middle = ranges.count / 2
                try compare(Array(ranges[..<middle]), report)
                try compare(Array(ranges[middle...]), report)
            }
            return
        }
        try report(differences(in: RangeSelection(ranges, splitDigits: 0), from: reply))
    }

    private func differences(in selection: RangeSelection, from reply: HubReply) throws -> [Difference] {
        var theirs: [ObjectKey: ObjectState] = [:]
        for object in try WireObject.all(in: reply.objects) {
            theirs[object.key] = try object.state
        }
        return try store.read { snapshot in
            let isBehind = try snapshot.syncRecord().progress.cursor < reply.latestNews
            var found: [Difference] = []
            func check(_ key: ObjectKey, mine: ObjectState, hub: ObjectState) {
                guard let explanation = Self.explain(mine, against: hub, isBehind: isBehind) else { return }
                let object = snapshot.objectID(of: key)
                found.append(Difference(key: key, object: object, explanation: explanation, hubState: hub))
            }
            try snapshot.scanAll { object in
                guard selection.part(holding: object.key) != nil else { return }
                let hub = theirs.removeValue(forKey: object.key) ?? ObjectState()
                // A role's object that the hub does not show may have left since the last pull.
                if hub.cells.isEmpty, isBehind, reply.asOf != nil { return }
                check(object.key, mine: object.state, hub: hub)
            }
            for (key, state) in theirs {
                check(key, mine: ObjectState(), hub: state)
            }
            return found.sorted { $0.key < $1.key }
        }
    }

    private func ask(_ ranges: [String], splitDigits: Int?) throws -> HubReply {
        let reply = try send(stateMachine.messages.digest(ranges: ranges, splitDigits: splitDigits))
        guard reply.knownPosition == nil, reply.rights == nil else {
            throw SyncFault(.passing, "The hub was restored, or gave this device another scope, during the comparison.")
        }
        return reply
    }

    /// Says how two states differ, or returns nil if they do not. `isBehind` means that the store has more to pull.
    private static func explain(_ mine: ObjectState, against hub: ObjectState, isBehind: Bool) -> String? {
        var names: Set<String> = []
        for winner in mine.merged(with: hub).cells {
            let own = mine[winner.name]
            guard differs(own, from: hub[winner.name], winner: winner, isBehind: isBehind) else { continue }
            names.insert(winner.isMark ? "whether it exists" : CellName.property(of: winner.name).quoted)
        }
        if names.isEmpty { return nil }
        if mine.cells.isEmpty { return "only the hub has it" }
        if hub.cells.isEmpty { return "the hub lacks it" }
        return "the hub differs in " + names.sorted().prefix(10).joined(separator: ", ")
    }

    /// Whether two cells of one name differ in a way that no write on its way explains.
    private static func differs(_ own: Cell?, from theirs: Cell?, winner: Cell, isBehind: Bool) -> Bool {
        if own?.pending != nil { return false }
        if let own, let theirs, own.stamp == theirs.stamp {
            // Only a delete rule's null and a rival seed replace a value without a later stamp.
            let mayBeReplacement = theirs.value.isNull || own.stamp == .lowest
            if isBehind, mayBeReplacement { return false }
            return own.value != theirs.value
        }
        // An acknowledged cell must be on the hub. A later cell of the hub's may just not have been pulled yet.
        let ownWins = own?.stamp == winner.stamp
        return ownWins || !isBehind
    }
}

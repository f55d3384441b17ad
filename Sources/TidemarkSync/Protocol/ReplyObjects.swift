import TidemarkMerge
import TidemarkProtocol

/// The objects of a reply, checked and sorted by what its header says of them.
struct ReplyObjects {
    /// A receipt of an object that is outside the role's scope.
    struct Notice {
        let object: WireObject
        /// False if it is only too old.
        let hasLeft: Bool
    }

    /// What is to be merged, in the reply's order: current states, and the displaced versions among them.
    private(set) var states: [WireObject] = []
    /// Those of `states` that are displaced versions, by their index there.
    private(set) var displaced: [PlacedVersion] = []
    private(set) var notices: [Notice] = []
    /// The receipts of what the hub took of objects that it refused in part.
    private(set) var partlyTaken: [WireObject] = []
    /// The states that a push met and that no pull would bring, each with its position.
    private(set) var unpulled: [(object: WireObject, position: Int)] = []

    init(of reply: HubReply) throws(Wire.Fault) {
        let objects = try WireObject.all(in: reply.objects)
        let notes = reply.notes
        let noted = notes.left + notes.aged + notes.taken + notes.unpulled.map(\.index)
        let named = noted + reply.displaced.map(\.index)
        guard named.allSatisfy(objects.indices.contains), Set(named).count == named.count else {
            throw .malformed("its header names an object that it lacks, or names one twice")
        }
        guard !noted.isEmpty else {
            states = objects
            displaced = reply.displaced
            return
        }
        notices = notes.left.map { Notice(object: objects[$0], hasLeft: true) }
        notices += notes.aged.map { Notice(object: objects[$0], hasLeft: false) }
        partlyTaken = notes.taken.map { objects[$0] }
        unpulled = notes.unpulled.map { (objects[$0.index], $0.position) }
        let skipped = Set(noted)
        let displacedPositions = Dictionary(uniqueKeysWithValues: reply.displaced.map { ($0.index, $0.position) })
        for (index, object) in objects.enumerated() where !skipped.contains(index) {
            if let position = displacedPositions[index] {
                displaced.append(PlacedVersion(index: states.count, position: position))
            }
            states.append(object)
        }
    }
}

import TidemarkBase
import TidemarkModel

/// Calls a program's `sectionedBy`, and notes what that reads besides the object that it is given.
final class SectionNamer<Object: ManagedObject> {
    private let name: (Object) -> String
    private let context: Context
    /// With the revisions that they had. Holding them keeps those meaningful.
    private var otherObjects: [PresentKey: (object: ManagedObject, revision: Int)] = [:]
    /// The present names of the entities at either end of a to-many that was read.
    private var entitiesOfLists: Set<Bytes> = []

    init(_ name: @escaping (Object) -> String, in context: Context) {
        self.name = name
        self.context = context
    }

    /// How many objects it holds.
    var count: Int { otherObjects.count }

    func name(of object: Object) -> String {
        var reads: [(object: ManagedObject, slot: Int)] = []
        let outer = exchange(&context.onRead, with: { reads.append(($0, $1)) })
        let section = name(object)
        context.onRead = outer
        for read in reads { noteRead(of: read.object, slot: read.slot, whileNaming: object) }
        return section
    }

    /// Whether a change is of anything that a name has read.
    func hasRead(_ change: ContextChange) -> Bool {
        switch change {
        case .everything: true
        case .members(let key): entitiesOfLists.contains(key.entity)
        case .object(let key): entitiesOfLists.contains(key.entity) || otherObjects[key] != nil
        }
    }

    /// Whether a change can have altered the name of an object other than the changed one.
    func isOutdated(by change: ContextChange) -> Bool {
        guard case .object(let key) = change, !entitiesOfLists.contains(key.entity) else { return hasRead(change) }
        guard let (object, revision) = otherObjects[key] else { return false }
        return object.revision != revision || object.key != key || object.objectContext !== context
    }

    /// Call this before every object is named again.
    func forgetReads() {
        otherObjects = [:]
        entitiesOfLists = []
    }

    private func noteRead(of object: ManagedObject, slot: Int, whileNaming named: Object) {
        if object !== named { watch(object) }
        guard slot >= 0, case let property = object.property(slot) else { return }
        if property.isMany {
            entitiesOfLists.formUnion((property.target.family + property.owner.family).map(\.presentName))
        } else if property.isToOne, slot < object.columns.count, let id = object.columns[slot].text {
            // A deleted target reads as nil, and may come back.
            let target = object.edits?.targets[slot] ?? context.resolver.knownObject(id: id, in: property.target)
            if let target, target.wasDeleted { watch(target) }
        }
    }

    private func watch(_ object: ManagedObject) {
        if otherObjects[object.key] == nil { otherObjects[object.key] = (object, object.revision) }
    }
}

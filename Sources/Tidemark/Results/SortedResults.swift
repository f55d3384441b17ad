import TidemarkBase
import TidemarkModel

/// What a results controller knew of one result at one time. It never changes, so a list of them stays sorted.
final class Placement {
    let object: ManagedObject
    let key: PresentKey
    /// The values by which it sorts.
    let rank: [SQLValue]
    let revision: Int
    let section: String

    init(of object: ManagedObject, rank: [SQLValue], section: String) {
        self.object = object
        key = object.key
        self.rank = rank
        revision = object.revision
        self.section = section
    }

    func saysTheSame(as other: Placement) -> Bool {
        object === other.object && revision == other.revision && key == other.key && rank == other.rank
            && section == other.section
    }
}

/// A controller's results in their order and their sections. It finds the place of one by binary search.
struct SortedResults<Object: ManagedObject> {
    typealias Section = ResultsController<Object>.Section

    private(set) var objects: [Object] = []
    private var namedSections: [Section] = []
    private let query: Query
    private let hasSections: Bool
    private var byObject: [ObjectIdentifier: Placement] = [:]
    private var byKey: [PresentKey: Placement] = [:]
    /// By name, the first result of each section. Sections are in the order of these.
    private var firstOfSection: [String: Placement] = [:]

    init(_ placements: [Placement], sortedFor query: Query, hasSections: Bool) {
        self.query = query
        self.hasSections = hasSections
        var sectionIndexes: [String: Int] = [:]
        // A related object may have changed between the fetch and the reading of the ranks.
        for placement in placements.sorted(by: isInOrder) {
            guard let object = placement.object as? Object else { continue }
            objects.append(object)
            register(placement)
            guard hasSections else { continue }
            if sectionIndexes[placement.section] == nil {
                sectionIndexes[placement.section] = namedSections.count
                namedSections.append(Section(name: placement.section, objects: []))
                firstOfSection[placement.section] = placement
            }
            namedSections[sectionIndexes[placement.section, default: 0]].objects.append(object)
        }
    }

    var sections: [Section] { hasSections || objects.isEmpty ? namedSections : [Section(name: "", objects: objects)] }
    var placements: some Sequence<Placement> { byObject.values }
    var last: Placement? { objects.last.flatMap { self[$0] } }

    subscript(object: ManagedObject) -> Placement? { byObject[ObjectIdentifier(object)] }
    subscript(key: PresentKey) -> Placement? { byKey[key] }

    func isInOrder(_ left: Placement, _ right: Placement) -> Bool {
        // A merge can leave one id in two entities of a family.
        if left.key.id == right.key.id, left.rank == right.rank { return left.key.entity < right.key.entity }
        return query.isInOrder((left.rank, left.key.id), (right.rank, right.key.id))
    }

    /// How many results come before a placement.
    func index(of placement: Placement) -> Int { index(of: placement, in: objects) }

    mutating func insert(_ placement: Placement) {
        guard let object = placement.object as? Object else { return }
        objects.insert(object, at: index(of: placement))
        register(placement)
        if hasSections { insert(object, inSectionOf: placement) }
    }

    mutating func remove(_ placement: Placement) {
        objects.remove(at: index(of: placement))
        if hasSections { removeFromSection(placement) }
        byObject[ObjectIdentifier(placement.object)] = nil
        byKey[placement.key] = nil
    }

    /// Takes a later placement of an object under the same key, and shifts only the results between the two.
    mutating func move(_ old: Placement, to new: Placement) {
        let from = index(of: old)
        let before = old.rank == new.rank ? from : index(of: new)
        let changesSections = hasSections && (old.rank != new.rank || old.section != new.section)
        if changesSections { removeFromSection(old) }
        objects.move(from: from, to: before > from ? before - 1 : before)
        register(new)
        if changesSections, let object = new.object as? Object { insert(object, inSectionOf: new) }
    }

    private mutating func insert(_ object: Object, inSectionOf placement: Placement) {
        var section = takeSection(named: placement.section)
        section.objects.insert(object, at: index(of: placement, in: section.objects))
        putBack(section)
    }

    private mutating func removeFromSection(_ placement: Placement) {
        var section = takeSection(named: placement.section)
        section.objects.remove(at: index(of: placement, in: section.objects))
        putBack(section)
    }

    private mutating func register(_ placement: Placement) {
        byObject[ObjectIdentifier(placement.object)] = placement
        byKey[placement.key] = placement
    }

    private mutating func takeSection(named name: String) -> Section {
        guard let first = firstOfSection[name] else { return Section(name: name, objects: []) }
        defer { firstOfSection[name] = nil }
        return namedSections.remove(at: indexOfSection(startingWith: first))
    }

    private mutating func putBack(_ section: Section) {
        guard let first = section.objects.first.flatMap({ self[$0] }) else { return }
        namedSections.insert(section, at: indexOfSection(startingWith: first))
        firstOfSection[section.name] = first
    }

    private func index(of placement: Placement, in list: [Object]) -> Int {
        list.countOfFirstElements { self[$0].map { isInOrder($0, placement) } ?? false }
    }

    private func indexOfSection(startingWith placement: Placement) -> Int {
        namedSections.countOfFirstElements { firstOfSection[$0.name].map { isInOrder($0, placement) } ?? false }
    }
}

extension Array {
    /// Removing the element and inserting it again would shift all that follows it, twice.
    fileprivate mutating func move(from source: Int, to destination: Int) {
        precondition(indices.contains(source) && indices.contains(destination))
        withUnsafeMutableBufferPointer { buffer in
            guard let start = buffer.baseAddress, source != destination else { return }
            let element = (start + source).move()
            if source < destination {
                (start + source).moveInitialize(from: start + source + 1, count: destination - source)
            } else {
                (start + destination + 1).moveInitialize(from: start + destination, count: source - destination)
            }
            (start + destination).initialize(to: element)
        }
    }
}

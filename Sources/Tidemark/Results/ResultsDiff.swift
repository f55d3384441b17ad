import TidemarkBase
import TidemarkMerge

/// How one list of results became the next.
///
/// To apply it: remove the objects at the `from` of each delete and move, highest first; then insert those at the `to` of
/// each insert and move, lowest first.
public struct ResultsDiff: Equatable, Sendable {
    /// One change. `from` is an index in the old list, and `to` and `at` are indexes in the new one.
    public enum Change: Equatable, Sendable {
        case insert(ObjectID, to: Int)
        case delete(ObjectID, from: Int)
        case move(ObjectID, from: Int, to: Int)
        /// The object's values changed. It may have moved as well.
        case update(ObjectID, at: Int)
    }

    /// Deletes, then inserts, moves and updates in the new order.
    public let changes: [Change]

    /// Compares the results with how some of their objects stood earlier. All others are as they were, and stay unmoved.
    init<Object>(from earlier: [ManagedObject: Placement?], to results: SortedResults<Object>) {
        let old = earlier.values.compactMap { $0 }.sorted(by: results.isInOrder)
        let new = earlier.keys.compactMap { results[$0] }.sorted(by: results.isInOrder)
        func othersBefore(_ placement: Placement) -> Int {
            results.index(of: placement) - new.countOfFirstElements { results.isInOrder($0, placement) }
        }
        let oldPositions = Dictionary(uniqueKeysWithValues: zip(old.map(\.object), 0...))
        let oldIndexes = old.enumerated().map { othersBefore($1) + $0 }
        let newIndexes = new.map(results.index)
        // An object stays unmoved if it has the same others before it, and keeps its order among those that do.
        let candidates = new.indices.compactMap { position in
            oldPositions[new[position].object].flatMap {
                oldIndexes[$0] - $0 == newIndexes[position] - position ? $0 : nil
            }
        }
        let unmoved = Set(longestIncreasingRun(candidates).map { candidates[$0] })

        var changes: [Change] = []
        for (placement, index) in zip(old, oldIndexes) where results[placement.object] == nil {
            changes.append(.delete(placement.object.objectID, from: index))
        }
        for (placement, index) in zip(new, newIndexes) {
            let id = placement.object.objectID
            guard let origin = oldPositions[placement.object] else {
                changes.append(.insert(id, to: index))
                continue
            }
            if !unmoved.contains(origin) { changes.append(.move(id, from: oldIndexes[origin], to: index)) }
            if old[origin].revision != placement.revision { changes.append(.update(id, at: index)) }
        }
        self.changes = changes
    }

    /// The new list of ids, given the old one.
    public func applied(to ids: [ObjectID]) -> [ObjectID] {
        var removed: Set<Int> = []
        var placed: [(index: Int, id: ObjectID)] = []
        for change in changes {
            switch change {
            case .insert(let id, let index): placed.append((index, id))
            case .delete(_, let index): removed.insert(index)
            case .move(let id, let from, let index):
                removed.insert(from)
                placed.append((index, id))
            case .update: break
            }
        }
        let unmoved = ids.indices.filter { !removed.contains($0) }.map { ids[$0] }
        var rest = unmoved[...]
        var result: [ObjectID] = []
        for (index, id) in placed {
            while result.count < index, let next = rest.popFirst() { result.append(next) }
            result.append(id)
        }
        return result + rest
    }
}

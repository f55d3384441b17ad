import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Tells which of the objects that share a unique value had it before a transaction.
package struct UniqueOwners {
    private let snapshot: Snapshot
    private let clock: WriteClock

    package init(before transaction: Transaction) {
        snapshot = transaction.snapshot
        clock = transaction.rows.clock
    }

    /// Whether the transaction has neither created the failure's object nor set any of the properties that it names.
    package func includeObject(of failure: ValidationFailure) throws -> Bool {
        let key = snapshot.key(of: failure.objectID)
        guard let object = try snapshot.load(key), let entity = object.entity, let list = failure.property else {
            return false
        }
        let properties = list.split(separator: ",").compactMap { entity.property(named: Bytes(String($0))) }
        let cells = ([CellName.created] + properties.map(\.originalName)).compactMap { object.state[$0] }
        return !cells.contains(where: clock.mayHaveStamped)
    }
}

import TidemarkCore
import TidemarkSQLite

extension Transaction {
    func record(_ lost: LostWrite, of key: ObjectKey) throws {
        let sides = [lost.kept, lost.discarded].flatMap { cell -> [SQLValue] in
            [.text(cell.value), SQLValue(bits: cell.stamp.time), SQLValue(bits: cell.stamp.replica)]
        }
        try connection[
            """
            INSERT INTO tm_conflicts(kind, entity, id, cell, kept, kept_time, kept_replica,
              discarded, discarded_time, discarded_replica) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            """
        ].run([SQLValue(lost.kind.rawValue), .text(key.entity), .text(key.id), .blob(lost.discarded.name)] + sides)
        isNews = true
    }

    /// Erased values leave the conflict list too.
    func forgetConflicts(of key: ObjectKey, through floor: Stamp) throws {
        let entries = try connection[
            """
            SELECT number, discarded_time, discarded_replica FROM tm_conflicts
            WHERE entity = ? AND id = ? AND discarded_time IS NOT NULL
            """
        ].all([.text(key.entity), .text(key.id)]) { ($0.integer(0), Stamp(time: $0.bits(1), replica: $0.bits(2))) }
        for (number, stamp) in entries where stamp <= floor {
            try connection["DELETE FROM tm_conflicts WHERE number = ?"].run([.integer(number)])
        }
    }
}

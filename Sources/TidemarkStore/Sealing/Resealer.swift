import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Seals values anew under the newest key, those of deleted objects too. It changes nothing that shows.
package struct Resealer {
    /// How many values fared how.
    package struct Report: Sendable {
        package var resealed: Int = 0
        /// Those that do not open with this keyring, or that this device may not write.
        package var skipped: Int = 0
        /// Those from before sealing, if they were not asked for.
        package var plain: Int = 0
    }

    private let transaction: Transaction
    private let sealer: Sealer
    private let includesPlain: Bool
    private var report: Report = Report()

    /// - Parameter includingPlain: Whether it also seals the values that were written without sealing.
    package static func run(on store: Store, includingPlain: Bool) throws -> Report {
        try store.write(.repair, author: "keyring") { transaction in
            let snapshot = transaction.snapshot
            guard snapshot.sealer.keyring != nil else {
                throw TidemarkError(.usage, "Nothing was sealed, since \(snapshot.sealer.lacking(nil))")
            }
            var resealer = Resealer(transaction: transaction, sealer: snapshot.sealer, includesPlain: includingPlain)
            for entity in snapshot.model?.entities ?? [] where entity.hasSealedAttributes && !entity.isAbstract {
                for (table, filter) in try snapshot.tables(holding: entity.originalName) {
                    try table.forEach(where: filter, through: transaction.startingChange) { try resealer.reseal($0) }
                }
            }
            return resealer.report
        }
    }

    private mutating func reseal(_ loaded: StoredObject) throws {
        var object = loaded
        var count = 0
        for cell in loaded.state.cells where loaded.sealedAttribute(cell.name) != nil && !cell.value.isNull {
            guard let value = valueToSeal(in: cell, of: loaded.key) else { continue }
            guard let resealings = cell.nextResealing,
                let sealed = sealer.sealed(value, in: cell.name, of: loaded.key, resealings: resealings)
            else {
                report.skipped += 1
                continue
            }
            object.state.reseal(cell, as: sealed)
            count += 1
        }
        guard count > 0 else { return }
        guard try transaction.rows.permissions.allow(object) else { return report.skipped += count }
        try transaction.rows.update(object, changesVisibleValues: false)
        report.resealed += count
    }

    /// Nil for a cell that stays as it is.
    private mutating func valueToSeal(in cell: Cell, of object: ObjectKey) -> Bytes? {
        switch sealer.content(of: cell.value, in: cell.name, of: object) {
        case .opened(let value, let keyID):
            return keyID == sealer.keyring?.newest.id ? nil : value
        case .unsealed where !includesPlain:
            report.plain += 1
        case .unsealed where FileHash.all(in: cell.value).isEmpty:
            return cell.value
        case .unsealed, .locked, .broken:
            report.skipped += 1
        }
        return nil
    }
}

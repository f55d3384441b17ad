import TidemarkCore
import TidemarkSQLite

/// Notes that commit together with some work, so that after a crash it is known whether the work was done. They do not sync.
extension Snapshot {
    /// The proof of each receipt, by its name.
    package func receipts() throws -> [String: String] {
        Dictionary(try connection["SELECT name, proof FROM tm_receipts"].all { ($0.string(0), $0.string(1)) }) { $1 }
    }
}

extension Transaction {
    /// Nil removes the receipt.
    package func setReceipt(named name: String, proof: String?) throws {
        try connection["DELETE FROM tm_receipts WHERE name = ?"].run([SQLValue(name)])
        if let proof { try connection["INSERT INTO tm_receipts VALUES (?, ?)"].run([SQLValue(name), SQLValue(proof)]) }
    }
}

import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The two lists of a progress as their columns hold them: items one after another.
extension SyncProgress {
    var storedCheckpoints: SQLValue {
        var bytes: [UInt8] = []
        for checkpoint in checkpoints {
            bytes.append(varint: checkpoint.position)
            bytes.append(fixed: checkpoint.token)
        }
        return .blob(Bytes(bytes))
    }

    var storedOwnRanges: SQLValue {
        var bytes: [UInt8] = []
        for range in ownRanges {
            bytes.append(varint: range.lowerBound)
            bytes.append(varint: range.upperBound)
        }
        return .blob(Bytes(bytes))
    }

    mutating func read(
        checkpoints stored: Bytes, ownRanges storedRanges: Bytes, of table: String, on connection: Connection
    ) throws {
        func list<Item>(_ bytes: Bytes, _ item: (inout ByteReader) throws -> Item) throws -> [Item] {
            var reader = ByteReader(bytes)
            var items: [Item] = []
            do {
                while !reader.isAtEnd { items.append(try item(&reader)) }
            } catch {
                throw connection.damaged("\(table) does not parse")
            }
            return items
        }
        checkpoints = try list(stored) { Checkpoint(position: try $0.varint(), token: try $0.fixed()) }
        ownRanges = try list(storedRanges) { reader in
            let first = try reader.varint()
            return first...max(first, try reader.varint())
        }
    }
}

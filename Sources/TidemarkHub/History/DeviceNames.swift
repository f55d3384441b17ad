import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Which token each replica of a space last pushed with, so that conflict lists can name devices. A replica gives its own id,
/// so this proves nothing. The history's authors do.
struct DeviceNames {
    private static let table: String = "tidemark_replicas"
    private static let maxNamesInAReply: Int = 64

    let tables: SpaceTables

    func note(_ replica: UInt64, as name: String) throws {
        let action = "(space, replica) DO UPDATE SET name = excluded.name WHERE \(Self.table).name <> excluded.name"
        try tables.insert([[SQLValue(bits: replica), SQLValue(name)]], into: Self.table, onConflict: action)
    }

    /// The names behind the stamps of a reply's objects.
    func names(behind objects: Bytes) throws -> [UInt64: String] {
        var replicas: Set<UInt64> = []
        for object in try WireObject.all(in: objects) where replicas.count < Self.maxNamesInAReply {
            replicas.formUnion(try EncodedState.replicas(in: object.encodedState))
        }
        var names: [UInt64: String] = [:]
        for replica in replicas.sorted().prefix(Self.maxNamesInAReply) {
            let sql = "SELECT name FROM \(Self.table) WHERE space = $1 AND replica = $2"
            names[replica] = try tables.run(sql, [tables.space, SQLValue(bits: replica)]).first?[0].string
        }
        return names
    }

    func copy(to target: SpaceTables) throws {
        try tables.copy("replica, name", of: Self.table, to: target, rowsAtOnce: 256)
    }
}

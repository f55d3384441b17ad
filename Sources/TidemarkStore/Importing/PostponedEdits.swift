import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The changes of an import that must wait until all of its records have come. They lie in a temporary table, since there
/// may be one for every record.
final class PostponedEdits {
    /// What is postponed of one record.
    enum Kind: Int {
        /// The first record with its key.
        case first
        /// A later one. If a group starts so, its first record changed nothing.
        case `repeat`
        /// Only those values of the first record that differ from the stored ones.
        case differences
    }

    /// All that the records with one key say, with the later values winning.
    struct Group {
        let key: ObjectKey
        let first: Kind
        var hasRepeats: Bool = false
        var fields: [Bytes: Bytes] = [:]
        /// The fields whose latest value came from an export.
        var exportedNames: Set<Bytes> = []
        /// How many of the records gave a property another value than an earlier one.
        var differingRepeats: Int = 0

        /// The names that the first record left out because it agreed with the store, and that a repeat has.
        private(set) var namesOnlyInRepeats: Set<Bytes> = []

        fileprivate init(key: ObjectKey, first: Kind) {
            self.key = key
            self.first = first
        }

        func isOnlyInRepeats(_ field: Field) -> Bool { namesOnlyInRepeats.contains(field.name) }

        fileprivate mutating func add(_ record: [Field], isExported: Bool) {
            hasRepeats = !fields.isEmpty
            var differs = false
            for field in record {
                if hasRepeats, first == .differences, fields[field.name] == nil {
                    namesOnlyInRepeats.insert(field.name)
                }
                if let old = fields.updateValue(field.value, forKey: field.name), old != field.value { differs = true }
                if isExported { exportedNames.insert(field.name) } else { exportedNames.remove(field.name) }
            }
            if differs { differingRepeats += 1 }
        }
    }

    private(set) var isEmpty: Bool = true
    private let connection: Connection

    init(on connection: Connection) { self.connection = connection }

    func add(_ fields: [Field], of key: ObjectKey, as kind: Kind, isExported: Bool) throws {
        guard !fields.isEmpty else { return }
        if isEmpty {
            try connection.execute(
                "CREATE TEMP TABLE IF NOT EXISTS tm_postponed(entity, id, fields, kind, is_exported)")
            isEmpty = false
        }
        try connection["INSERT INTO temp.tm_postponed VALUES (?, ?, ?, ?, ?)"].run([
            .text(key.entity), .text(key.id), .text(Bytes(jsonObject: fields)), .integer(kind.rawValue),
            SQLValue(isExported),
        ])
    }

    /// Runs each pass over all groups, in the order of their keys, and then forgets them.
    func drain(passes: [(Group) throws -> Void]) throws {
        try connection.sortingInLittleMemory(
            """
            CREATE TEMP TABLE tm_grouped AS SELECT * FROM temp.tm_postponed ORDER BY entity, id, rowid;
            DELETE FROM temp.tm_postponed
            """)
        for pass in passes { try scanGroups(pass) }
        try connection.execute("DROP TABLE temp.tm_grouped")
    }

    private func scanGroups(_ visit: (Group) throws -> Void) throws {
        var group: Group?
        let sql = "SELECT entity, id, fields, kind, is_exported FROM temp.tm_grouped ORDER BY rowid"
        try connection[sql].scan { row in
            let key = ObjectKey(entity: row.bytes(0), id: row.bytes(1))
            if group?.key != key {
                try group.map(visit)
                group = Group(key: key, first: Kind(rawValue: row.integer(3)) ?? .first)
            }
            group?.add(try row.bytes(2).jsonFields(), isExported: row.integer(4) != 0)
            return true
        }
        try group.map(visit)
    }
}

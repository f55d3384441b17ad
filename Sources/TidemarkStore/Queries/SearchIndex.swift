import TidemarkBase
import TidemarkModel
import TidemarkSQLite

/// Keeps the FTS5 tables of the entities that have `search`, through one transaction.
///
/// Such a table has the words of each visible object under its row's change number. The words are folded and split here and not by
/// FTS5, so a search finds the same with an index as without.
final class SearchIndex {
    private let snapshot: Snapshot
    /// The rows up to this change are indexed.
    private var indexedChange: Int
    /// The original names of the entities of which values were erased.
    private var erasedEntities: Set<Bytes> = []

    init(in snapshot: Snapshot) {
        self.snapshot = snapshot
        indexedChange = snapshot.lastChange
    }

    /// Notes that a row is about to go, and what takes its place.
    func noteReplacement(of object: StoredObject) throws {
        guard let entity = object.entity, let table = snapshot.layout(of: entity).searchTable else { return }
        if object.state.existence == .erased, object.stateBefore.existence != .erased {
            erasedEntities.insert(entity.originalName)
        }
        guard object.visibility.isVisible, object.change <= indexedChange else { return }
        try snapshot.connection["DELETE FROM \(table) WHERE rowid = ?"].run([.integer(object.change)])
    }

    /// Adds the rows that have been written.
    func catchUp() throws {
        guard indexedChange < snapshot.lastChange else { return }
        for entity in snapshot.model?.entities ?? [] where !entity.isAbstract {
            guard case let layout = snapshot.layout(of: entity), let table = layout.searchTable else { continue }
            let words = Self.words(in: entity.searched, withUndeclared: false)
            try snapshot.connection[
                "INSERT INTO \(table)(rowid, words) SELECT tm_change, \(words) FROM \(layout.name) WHERE tm_change > ?"
            ]
            .run([.integer(indexedChange)])
            // FTS5 keeps the words of a deleted row until it merges its segments.
            if erasedEntities.remove(entity.originalName) != nil {
                try snapshot.connection.execute("INSERT INTO \(table)(\(table)) VALUES ('optimize')")
            }
        }
        indexedChange = snapshot.lastChange
    }

    /// The SQL for the `searchWords` of some attributes of a row.
    static func words(in attributes: [Property], withUndeclared: Bool) -> String {
        let columns = attributes.map { $0.type == .json ? "tm_strings(\($0.name.sqlName))" : $0.name.sqlName }
        let texts = columns + (withUndeclared ? ["tm_strings(tm_extra)"] : [])
        // A function takes only so many arguments.
        return stride(from: 0, to: texts.count, by: 100)
            .map { "tm_words(\(texts[$0...].prefix(100).joined(separator: ", ")))" }.joined(separator: " || ")
    }

    /// The FTS5 query for words that each start one of a row's. They have only letters and digits, so none is syntax.
    static func match(_ words: Bytes) -> Bytes {
        Bytes(words.string.split(separator: " ").map { "\"\($0)\"*" }.joined(separator: " "))
    }

    static func addFunctions(to connection: Connection) throws {
        try connection.addFunction("tm_words") { arguments in
            .text(
                arguments.count == 1
                    ? arguments[0].text?.searchWords ?? "" : Bytes(arguments.compactMap(\.text).flatMap(\.searchWords)))
        }
        try connection.addFunction("tm_strings") { arguments in .text(try arguments.first?.text?.stringsInJSON ?? "") }
        try connection.addFunction("tm_has_words") { arguments in
            guard let words = arguments.first?.text, let wanted = arguments.last?.text else { return SQLValue(false) }
            return SQLValue(words.hasWords(startingWith: wanted))
        }
    }
}

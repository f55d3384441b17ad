import TidemarkBase
import TidemarkModel
import TidemarkSQLite

/// A model with the tables that it has in a store.
package final class Schema: Sendable {
    package let model: Model
    /// By entity number. An abstract entity has a layout and no table.
    let layouts: [TableLayout]

    init(_ model: Model) {
        self.model = model
        layouts = model.entities.map(TableLayout.init)
    }

    subscript(entity: Entity) -> TableLayout { layouts[entity.number] }
}

/// The SQL of one declared entity's table, which holds the visible objects of exactly that entity.
final class TableLayout: Sendable {
    let entity: Entity
    let name: String
    /// The column of the id: the key attribute's where that is text, so that it is stored once.
    let id: String
    /// The typed columns after the reserved ones.
    let typed: [Property]
    /// Places among the `rowColumns`: of each slot but a to-many's, of the id unless a slot has it, and of the JSON.
    let contentSources: [Int?]
    let idSlot: Int?
    /// By slot, where a property's column lies in the table.
    let storedColumns: [Int]
    /// By slot, which bit of a clock's mask stands for a property.
    let maskBits: [Int]
    let propertiesWithJSON: [Property]
    /// The reserved and typed columns, in the table's order.
    let allColumns: String
    /// The columns of a `Row`.
    let rowColumns: [String]
    let rowByID: String
    /// The FTS5 table of its words, if it has `search`.
    let searchTable: String?

    init(_ entity: Entity) {
        self.entity = entity
        name = entity.name.sqlName
        id = entity.idAttribute?.name.sqlName ?? "tm_id"
        typed = entity.columns.filter { $0 !== entity.idAttribute }
        searchTable = entity.searched.isEmpty ? nil : "tm_\(entity.name)_search".sqlName
        idSlot = entity.idAttribute?.slot
        storedColumns = entity.properties.map { [typed] property in
            typed.firstIndex { $0 === property }.map { $0 + StoredColumn.firstTyped } ?? StoredColumn.id
        }
        maskBits = entity.properties.map { property in entity.columns.firstIndex { $0 === property } ?? 0 }
        propertiesWithJSON = typed.filter(\.columnType.holdsJSON)
        contentSources =
            entity.properties.map { [typed] property in
                property === entity.idAttribute ? 0 : typed.firstIndex { $0 === property }.map { $0 + 2 }
            } + [idSlot == nil ? 0 : nil, 1]
        allColumns = (["tm_change", id, "tm_pending", "tm_unsent", "tm_clock", "tm_extra"] + typed.map(\.name.sqlName))
            .joined(separator: ", ")
        rowColumns = [id, "tm_extra"] + typed.map(\.name.sqlName)
        rowByID = "SELECT \(rowColumns.joined(separator: ", ")) FROM \(name) WHERE \(id) = ?"
    }

    /// A column in the form that compares and sorts as its type does, and that its indexes have.
    static func comparable(_ column: String, as type: AttributeType?) -> String {
        type == .date ? "rtrim(\(column), 'Z')" : column
    }

    static func comparable(_ value: SQLValue, as type: AttributeType?) -> SQLValue {
        type == .date ? value.text.map { .text($0.withoutZone) } ?? value : value
    }

    /// No constraint is declared: a merge may break any of them, and must never fail.
    var creation: String {
        let affinities: [AttributeType: String] = [
            .integer: "INTEGER", .boolean: "INTEGER", .double: "REAL", .binary: "BLOB",
        ]
        let columns = typed.map { ", \($0.name.sqlName) \(affinities[$0.columnType] ?? "TEXT")" }.joined()
        let lists =
            entity.columns.filter { $0.isToOne && !$0.isOneToOne }.map { [$0] } + entity.unique.map(\.properties)
            + entity.indexes
        let indexed = Set(
            lists.map { $0.map { Self.comparable($0.name.sqlName, as: $0.type) }.joined(separator: ", ") })
        func index(_ suffix: String) -> String { "tm_\(entity.name)_\(suffix)".sqlName + " ON \(name)" }
        let search = searchTable.map {
            "CREATE VIRTUAL TABLE \($0) USING fts5(words, tokenize = ascii, detail = none, columnsize = 0);"
        }
        return """
            \(search ?? "")
            CREATE TABLE \(name)(tm_change INTEGER PRIMARY KEY, \(id) TEXT NOT NULL, tm_pending INTEGER, tm_unsent BLOB,
              tm_clock BLOB NOT NULL, tm_extra TEXT\(columns));
            CREATE UNIQUE INDEX \(index("key"))(\(id));
            CREATE INDEX \(index("unsent"))(tm_pending) WHERE tm_pending IS NOT NULL;
            """
                + indexed.subtracting([id]).sorted().enumerated().map { "CREATE INDEX \(index(String($0)))(\($1));" }
                .joined()
    }
}

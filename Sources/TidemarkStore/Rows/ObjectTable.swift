import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// The rows of one table as stored objects: a declared entity's, or `tm_objects`. It holds prepared statements, so it
/// lives no longer than its transaction.
final class ObjectTable {
    private static let renumberedColumns: [String] = ["tm_change", "tm_pending", "tm_unsent", "tm_clock"]
    private static let clockColumn: [String] = ["tm_clock"]

    let sqlName: String
    private let layout: TableLayout?
    private let isDeclared: Bool
    private let model: Model?
    private let connection: Connection
    private let entities: NameTable
    // These statements are prepared when they are first needed.
    private var finding: Statement?
    private var findingClock: Statement?
    /// By how many rows they take.
    private var inserting: [Int: Statement] = [:]
    /// With the names of the reserved columns that it sets, and the slots of the others.
    private var updating: (reserved: [String], slots: [Int], statement: Statement)?
    private var plainEncoder: PlainRowEncoder

    init(
        _ layout: TableLayout?, model: Model?, on connection: Connection, entities: NameTable, named name: String? = nil
    ) {
        sqlName = name ?? layout?.name ?? "tm_objects"
        isDeclared = layout != nil
        plainEncoder = PlainRowEncoder(entity: layout?.entity)
        self.layout = layout
        self.model = model
        self.connection = connection
        self.entities = entities
    }

    private var selection: String {
        let looseColumns = "tm_change, tm_id, tm_pending, tm_unsent, tm_clock, tm_extra, tm_entity"
        return "SELECT \(layout?.allColumns ?? looseColumns) FROM \(sqlName)"
    }

    /// The columns in which a cell's JSON may lie as it is.
    var columnsWithJSON: [String] {
        ["tm_clock", "tm_extra"] + propertiesWithJSON.map(\.name.sqlName)
    }

    func load(_ key: ObjectKey) throws -> StoredObject? { try find(key, decode) }

    /// Where a declared property's column lies in the rows that `find` gives.
    func column(of property: Property) -> Int { layout?.storedColumns[property.slot] ?? StoredColumn.id }

    func maskBit(of property: Property) -> Int { layout?.maskBits[property.slot] ?? 0 }

    var propertiesWithJSON: [Property] { layout?.propertiesWithJSON ?? [] }

    func find<Result>(_ key: ObjectKey, _ read: (SQLRow) throws -> Result) throws -> Result? {
        let statement =
            try finding
            ?? connection["\(selection) WHERE " + (layout.map { "\($0.id) = ?" } ?? "tm_id = ? AND tm_entity = ?")]
        finding = statement
        if isDeclared { return try statement.first([.text(key.id)], read) }
        return try entities.existingNumber(of: key.entity).flatMap {
            try statement.first([.text(key.id), .integer($0)], read)
        }
    }

    /// Compares a row of a batch with the stored one, if that is plain and has a cell for each of its values. Returns the change
    /// number, and the fields that differ.
    func differences(from values: UnsafeBufferPointer<SQLValue>, in shape: RowShape) throws -> (
        change: Int, fields: [Field]
    )? {
        let key = ObjectKey(entity: shape.entityName.unsafelyBorrowed, id: values[RowValue.id].text ?? "")
        let found = try find(key) { row in
            Self.differences(from: values, in: shape, row).map { (row.integer(StoredColumn.change), $0) }
        }
        return found ?? nil
    }

    private static func differences(from values: UnsafeBufferPointer<SQLValue>, in shape: RowShape, _ row: SQLRow)
        -> [Field]?
    {
        guard let mask = PackedClock.maskOfPlainObject(row.borrowedBytes(StoredColumn.clock)),
            mask.count == shape.mask.count
        else { return nil }
        let hasEveryCell = mask.indices.allSatisfy { mask[$0] & shape.mask[$0] == shape.mask[$0] }
        let extra = values[RowValue.extra]
        guard hasEveryCell, extra.isNull || extra.text == row.borrowedBytes(StoredColumn.extra) else { return nil }
        var fields: [Field] = []
        var valueIndex = RowValue.firstTyped
        for index in shape.columns.indices where !shape.columns[index].isID {
            if shape.columns[index].source != nil, row.borrowedValue(valueIndex + 1) != values[valueIndex] {
                let property = shape.columns[index].property
                fields.append(
                    Field(name: property.originalName, value: property.columnType.json(of: values[valueIndex])))
            }
            valueIndex += 1
        }
        return fields
    }

    /// Visits the pending objects that `clauses` select, each with its pending cells encoded, while `visit` returns true.
    func scanPending(
        _ clauses: String, _ values: [SQLValue],
        _ visit: (ObjectKey, _ encoded: Bytes, _ since: Int, _ change: Int, _ isCarried: Bool) throws -> Bool
    ) throws {
        var arena = ByteArena()
        try connection["\(selection) \(clauses)"].scan(values) { row in
            let key = ObjectKey(
                entity: try layout?.entity.originalName ?? entities.name(of: row.integer(StoredColumn.entity)),
                id: arena.copy(row.borrowedBytes(StoredColumn.id)))
            let since = row.integer(StoredColumn.pending)
            let change = row.integer(StoredColumn.change)
            if let encoded = plainEncoder.encodedState(of: row) {
                return try visit(key, encoded, since, change, !row.isNull(StoredColumn.unsent))
            }
            let pending = try decode(row).state.pendingPart
            let writes = pending.cells.lazy.filter { !$0.isRecordOfSeenWrites }
            return try visit(key, pending.encoded, since, change, writes.isEmpty || !writes.allSatisfy(\.isUnsent))
        }
    }

    /// What a `SELECT` names to get a row's number in `tm_entities` and its id.
    func columnsOfKey() throws -> String {
        guard let layout else { return "tm_entity, tm_id" }
        return "\(try entities.existingNumber(of: layout.entity.originalName) ?? 0), \(layout.id)"
    }

    /// Visits the key and the change number of each row that meets a condition, in the order of those numbers.
    func scanKeys(where condition: String, _ visit: (ObjectKey, _ change: Int) throws -> Void) throws {
        try connection["SELECT \(columnsOfKey()), tm_change FROM \(sqlName) WHERE \(condition) ORDER BY tm_change"].scan
        { row in
            let entity = try layout?.entity.originalName ?? entities.name(of: row.integer(0))
            try visit(ObjectKey(entity: entity, id: row.bytes(1)), row.integer(2))
            return true
        }
    }

    /// The visibility of a declared entity's visible object, without decoding its row.
    func visibility(ofID id: Bytes) throws -> StoredObject.Visibility? {
        let statement =
            try findingClock ?? connection["SELECT tm_clock FROM \(sqlName) WHERE \(layout?.id ?? "tm_id") = ?"]
        findingClock = statement
        return try statement.first([.text(id)]) { $0.withBuffer(0, PackedClock.visibility) } ?? nil
    }

    func isEmpty() throws -> Bool { try connection.integer("SELECT 1 FROM \(sqlName)") == 0 }

    /// Visits the objects that `clauses` select while `visit` returns true.
    func scan(_ clauses: String, _ values: [SQLValue], _ visit: (StoredObject) throws -> Bool) throws {
        try connection["\(selection) \(clauses)"].scan(values) { try visit(decode($0)) }
    }

    /// Visits the objects with some keys. It decodes no other row.
    func scanAll(where isWanted: (ObjectKey) -> Bool, _ visit: (StoredObject) throws -> Void) throws {
        try connection[selection].scan { row in
            if try isWanted(key(of: row)) { try visit(decode(row)) }
            return true
        }
    }

    /// Visits every object, a batch at a time, so that `visit` may write. Rows written meanwhile are not visited.
    func forEach(
        where filter: String = "1", after start: Int = 0, through lastChange: Int,
        _ visit: (StoredObject) throws -> Void
    ) throws {
        var after = start
        while true {
            var batch = [StoredObject]()
            var bytes = 0
            try scan(
                "WHERE tm_change > ? AND tm_change <= ? AND \(filter) ORDER BY tm_change",
                [.integer(after), .integer(lastChange)]
            ) {
                batch.append($0)
                bytes += $0.state.cells.reduce(0) { $0 + $1.value.count + 128 }
                return bytes < 1 << 20
            }
            guard let last = batch.last else { return }
            after = last.change
            try batch.forEach(visit)
        }
    }

    /// Inserts rows in order up to the first whose key the table has, and returns how many that were.
    func insert(_ rows: [UnsafeBufferPointer<SQLValue>], firstChange: Int, entity: Bytes, isVisible: Bool) throws -> Int
    {
        let ending: [SQLValue] = isDeclared ? [] : [.integer(try entities.number(of: entity)), SQLValue(isVisible)]
        let statement =
            try inserting[rows.count]
            ?? connection[
                "INSERT OR FAIL INTO \(sqlName) VALUES "
                    + rows.map { "(\(placeholders(1 + $0.count + ending.count)))" }.joined(separator: ", ")]
        inserting[rows.count] = statement
        return try statement.insert(rows, numberedFrom: firstChange, ending: ending)
    }

    /// Copies some rows to a new table in the order that is the quickest to insert them in. Targets of to-ones go by id, and
    /// other objects by their own to-one, so that looking up its targets is one pass.
    func copy(where filter: String, to name: String) throws -> ObjectTable {
        let relationships = layout?.entity.relationships ?? []
        let isTarget = relationships.contains(where: \.inverse.isToOne)
        var order = [layout?.id ?? "tm_id"]
        if !isTarget, let toOne = layout?.typed.first(where: \.isToOne) { order.insert(toOne.name.sqlName, at: 0) }
        // The plus makes SQLite sort, where an index would have it read the table at random.
        let terms = order.map { "+" + $0 }.joined(separator: ", ")
        try connection.sortingInLittleMemory(
            "CREATE TABLE \(name) AS SELECT * FROM main.\(sqlName) WHERE \(filter) ORDER BY \(terms)")
        return ObjectTable(layout, model: model, on: connection, entities: entities, named: name)
    }

    /// Marks the rows with these change numbers as acknowledged, and returns how many there were.
    func clearPending(changes: ClosedRange<Int>) throws -> Int {
        let sql = "UPDATE \(sqlName) SET tm_pending = NULL, tm_unsent = NULL WHERE tm_change BETWEEN ? AND ?"
        return try connection[sql].run([.integer(changes.lowerBound), .integer(changes.upperBound)])
    }

    /// Makes every cell pending. The rows keep their change numbers, since nothing that shows has changed.
    func markAllPending(since: Int, through lastChange: Int) throws {
        try forEach(where: "tm_pending IS NOT NULL AND tm_unsent IS NOT NULL", through: lastChange) { object in
            var state = object.state
            state.markForResending()
            let unsent = UnsentCells.pack(state.cells).map(SQLValue.blob) ?? .null
            let sql = "UPDATE \(sqlName) SET tm_unsent = ? WHERE tm_change = ?"
            try connection[sql].run([unsent, .integer(object.change)])
        }
        let sql = "UPDATE \(sqlName) SET tm_pending = ?, tm_unsent = ? WHERE tm_pending IS NULL"
        try connection[sql].run([.integer(since), .blob(UnsentCells.allResent)])
    }

    /// Gives a row a new change number, and sets its reserved columns and some typed ones.
    func update(change: Int, to reserved: [SQLValue], setting typed: [RowPatcher.Setting]) throws {
        try update(change: change, reserved: Self.renumberedColumns, to: reserved, setting: typed)
    }

    /// Sets the clock and some typed columns of a row that keeps its change number.
    func update(change: Int, clock: Bytes, setting typed: [RowPatcher.Setting]) throws {
        try update(change: change, reserved: Self.clockColumn, to: [.blob(clock)], setting: typed)
    }

    private func update(
        change: Int, reserved names: [String], to reserved: [SQLValue], setting typed: [RowPatcher.Setting]
    ) throws {
        if updating?.reserved != names || updating?.slots.elementsEqual(typed.lazy.map(\.property.slot)) != true {
            let columns = names + typed.map(\.property.name.sqlName)
            // OR FAIL spares SQLite a journal for each statement. An error ends the transaction anyway.
            let sql = "UPDATE OR FAIL \(sqlName) SET \(columns.joined(separator: " = ?, ")) = ? WHERE tm_change = ?"
            updating = (names, typed.map(\.property.slot), try connection[sql])
        }
        var values = reserved
        values.reserveCapacity(reserved.count + typed.count + 1)
        for setting in typed { values.append(setting.value.column) }
        values.append(.integer(change))
        try updating?.statement.run(values)
    }

    func remove(change: Int) throws {
        try connection["DELETE FROM \(sqlName) WHERE tm_change = ?"].run([.integer(change)])
    }

    private func key(of row: SQLRow) throws -> ObjectKey {
        ObjectKey(
            entity: try layout?.entity.originalName ?? entities.name(of: row.integer(StoredColumn.entity)),
            id: row.bytes(StoredColumn.id))
    }

    /// Puts an object's cells together again from its columns, its JSON and its clock.
    private func decode(_ row: SQLRow) throws -> StoredObject {
        let key = try key(of: row)
        var object = StoredObject(
            key: key, entity: layout?.entity ?? model?.concreteEntity(originallyNamed: key.entity))
        object.change = row.integer(StoredColumn.change)
        do {
            let clock = try PackedClock(row.bytes(StoredColumn.clock), into: &object)
            if let layout { readColumns(of: row, layout: layout, mask: clock.columnMask, into: &object) }
            try LooseCells.read(
                json: row.isNull(StoredColumn.extra) ? nil : row.bytes(StoredColumn.extra), inner: clock.innerCells,
                into: &object.state.cells)
            try clock.stamp(&object.state.cells)
            try readPending(of: row, into: &object.state.cells, since: &object.pendingSince)
        } catch {
            throw connection.damaged("the row of \(object.key): \(error.reason)")
        }
        object.stateBefore = object.state
        return object
    }

    func readPending(of row: SQLRow, into cells: inout [Cell], since: inout Int?) throws(MalformedData) {
        guard !row.isNull(StoredColumn.pending) else { return }
        since = row.integer(StoredColumn.pending)
        try UnsentCells.unpack(row.isNull(StoredColumn.unsent) ? nil : row.bytes(StoredColumn.unsent), into: &cells)
    }

    private func readColumns(of row: SQLRow, layout: TableLayout, mask: Bytes, into object: inout StoredObject) {
        let entity = layout.entity
        let idAttribute = layout.entity.idAttribute
        object.columns = [SQLValue](repeating: .null, count: entity.properties.count)
        object.state.cells.reserveCapacity(entity.columns.count + 2)
        var column = StoredColumn.firstTyped
        for (number, property) in entity.columns.enumerated() {
            let value = property === idAttribute ? .text(object.key.id) : row.value(column)
            if property !== idAttribute { column += 1 }
            if mask.hasBit(number) {
                object.state.cells.append(Cell(name: property.originalName, value: property.columnType.json(of: value)))
            }
            object.columns[property.slot] = value
        }
    }
}

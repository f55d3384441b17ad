import TidemarkBase
import TidemarkMerge

/// The cells that have no column: undeclared properties go in the row's JSON, and the rest inside its clock.
///
/// Members of an undeclared to-many show in the JSON as an array of ids, and a counter as its sum. Those values are derived, so
/// a plain cell of the same name moves inside the clock.
struct LooseCells {
    /// A JSON object, or nil if it would be empty.
    let json: Bytes?
    var inner: [Cell]

    /// Divides `cells`, which are sorted by name.
    init(_ cells: [Cell]) {
        let listed = Self.derivedProperties(in: cells)
        var fields: [Field] = []
        var inner: [Cell] = []
        fields.reserveCapacity(cells.count)
        for cell in cells {
            if cell.isMark || cell.isCompanion || !listed.isEmpty && listed.contains(CellName.property(of: cell.name)) {
                inner.append(cell)
            } else {
                fields.append(Field(name: cell.name, value: cell.value))
            }
        }
        if !listed.isEmpty {
            let state = ObjectState(cells: cells)
            fields += listed.compactMap { name in state.undeclaredValue(of: name).map { Field(name: name, value: $0) } }
            fields.sort { $0.name < $1.name }
        }
        json = fields.isEmpty ? nil : Bytes(jsonObject: fields)
        self.inner = inner
    }

    /// Adds the cells of a row's JSON and clock to `cells`, without stamps.
    static func read(json: Bytes?, inner: [Cell], into cells: inout [Cell]) throws(MalformedData) {
        if let json {
            let listed = derivedProperties(in: inner)
            let fields: [Field]
            do { fields = try json.jsonFields() } catch { throw MalformedData("its JSON does not parse") }
            cells.reserveCapacity(cells.count + fields.count + inner.count)
            for field in fields where listed.isEmpty || !listed.contains(field.name) {
                cells.append(Cell(name: field.name, value: field.value))
            }
        }
        cells += inner
    }

    private static func derivedProperties(in cells: [Cell]) -> Set<Bytes> {
        var properties: Set<Bytes> = []
        for cell in cells {
            let isMemberOrTotal = CellName.splitMember(cell.name) != nil || cell.isTotal
            if isMemberOrTotal { properties.insert(CellName.property(of: cell.name)) }
        }
        return properties
    }
}

import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkStore

// The fuzz targets of edits that combine: the companions that other devices write, and the merges of texts and fields.

private let editsModel = Result {
    try Model(
        json: """
            {"entities": {"E": {"attributes": {
              "n": {"type": "integer", "default": 0, "merge": "counter"}, "t": {"type": "string?", "merge": "text"}}}}}
            """)
}

/// The input is the JSON of a total, of a set's companion and of a record. Whatever it is, the object stays writable.
func companions(_ input: Bytes) throws {
    guard JSONScanner.isCanonical(input) else { return }
    let container = try PersistentContainer(Store(path: nil))
    let service = ObjectService(container)
    _ = try service.migrate(to: editsModel.get(), isDryRun: false)
    let id = ObjectID(entity: "E", id: "x")
    for text: Bytes in [#""one""#, #""two""#] { try service.apply([.put(id, fields: [Field(name: "t", value: text)])]) }

    let fields = [
        Field(name: Companion.name(.replacedTotals, of: "n"), value: input),
        Field(name: Total(of: "n", writer: 1, begun: 1).name, value: input),
        Field(name: "t", value: #""three""#), Field(name: Companion.name(.seen, of: "t"), value: input),
    ]
    let stamp = Stamp(time: 1 << 61, replica: 1)
    let incoming = ObjectState(cells: fields.map { Cell(name: $0.name, value: $0.value, stamp: stamp) })
    try container.store.write(.pull) { _ = try $0.replicator.merge(incoming, into: ObjectKey(entity: "E", id: "x")) }

    try service.apply([.put(id, fields: [Field(name: "n", value: "5"), Field(name: "t", value: "null")])])
    try service.apply([.add(id, amounts: [Field(name: "n", value: "1")])])
    let values = try service.values(of: id)
    precondition(values["n"] == 6)
}

/// The input is three values with a zero byte between them. A merge gives canonical JSON, and the same text in either order.
func texts(_ input: Bytes) {
    let parts = input.split(separator: 0, omittingEmptySubsequences: false).map { Bytes(Array($0)) }
    guard parts.count == 3, input.isValidUTF8 else { return }
    let strings = parts.map(\.jsonString)
    let merged = MergeStrategy.text.merging(strings[1], with: strings[2], from: strings[0])
    precondition(merged == MergeStrategy.text.merging(strings[2], with: strings[1], from: strings[0]))
    precondition(merged.map(JSONScanner.isCanonical) ?? true)
    guard parts.allSatisfy(JSONScanner.isCanonical) else { return }
    precondition(
        MergeStrategy.fields.merging(parts[1], with: parts[2], from: parts[0]).map(JSONScanner.isCanonical) ?? true)
}

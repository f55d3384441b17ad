// libFuzzer's entry point. FUZZ_TARGET names one of the targets below.
import FoundationEssentials
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkImport
import TidemarkMerge
import TidemarkModel
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

private let target = environmentValue("FUZZ_TARGET")

@_cdecl("LLVMFuzzerTestOneInput")
func testOneInput(_ start: UnsafeRawPointer, _ count: Int) -> CInt {
    let input = Bytes(copying: UnsafeRawBufferPointer(start: start, count: count))
    do {
        switch target {
        case "json": try json(input)
        case "import", "packed": try importing(input, as: .json)
        case "wire": try wire(input)
        case "clock": clock(input)
        case "rules": try rules(input)
        case "invitation": try invitation(input)
        case "push": try pushWithRole(input)
        case "companions": try companions(input)
        case "texts": texts(input)
        case "files": try files(input)
        case "tables": try importing(input, as: .csv)
        case "answers": try answers(input)
        default: try predicate(input)
        }
    } catch {
        fatalError("input that was accepted failed later: \(error)")
    }
    return 0
}

private let model = Result {
    try Model(
        json: """
            {"entities": {"E": {"key": "id", "unique": [["n"]],
              "attributes": {"id": "string", "n": "integer?", "d": "date?", "x": "decimal?", "f": "double?", "j": "json?", "b": "boolean?"},
              "relationships": {"p": {"to": "E", "inverse": "c", "optional": true}, "c": {"to": "E", "many": true, "ordered": true, "onDelete": "cascade"},
                "t": {"to": "E", "many": true}, "o": {"to": "E", "inverse": "o", "optional": true}}}}}
            """)
}

private let container = Result {
    let container = try PersistentContainer(model: model.get(), store: .inMemory)
    let records =
        #"[{"id":"a","n":1,"d":"2026-03-01","x":"1.50","j":{"k":[1]},"t":["b"],"u":"é"},{"id":"b","p":"a","f":0.5,"b":true}]"#
    try container.newBackgroundContext().performAndWait {
        try $0.importJSON(Data(records.utf8), options: ImportOptions(entity: "E"))
    }
    return container
}

/// Any window gives the same values, each canonical; and every type, and the model's reader, takes or refuses them.
private func json(_ input: Bytes) throws {
    let outcomes = [3, 4096].map { window -> [Bytes]? in
        guard let stream = try? JSONStream(ByteSource(bytes: input, name: "input"), windowBytes: window) else {
            return nil
        }
        var values: [Bytes] = []
        do { while try stream.peek() != nil { values.append(try stream.value()) } } catch { return nil }
        return values
    }
    precondition(outcomes[0] == outcomes[1])
    for value in outcomes[0] ?? [] {
        var scanner = JSONScanner(value)
        let again = try scanner.value()
        precondition(again == value && (!value.isString || value.unquoted.jsonString == value))
        for type in AttributeType.allCases where !type.holdsJSON {
            if let read = type.read(value) {
                precondition(type.json(of: read.column) == read.json && type.read(read.json)?.json == read.json)
            }
        }
    }
    _ = try? Model(text: input, name: "input")
}

/// What an import takes is unchanged the second time, and each pending row is sent as its cells say.
private func importing(_ input: Bytes, as format: ImportOptions.Format) throws {
    var options = ImportOptions(entity: "E", key: ["id"])
    options.format = format
    for model in [nil, try plainModel.get()] {
        let container = try PersistentContainer(model: model, store: .inMemory)
        try container.newBackgroundContext().performAndWait { [options] context in
            func load() throws -> ImportReport {
                try context.importJSON(Data(input), options: options)
            }
            guard (try? load()) != nil else { return }
            let again = try load()
            precondition(again.inserted == 0 && again.updated == 0)
            for object in try context.fetch(FetchRequest(entity: "E")) { _ = try object.jsonValues().json.jsonFields() }
        }
        try container.store.read { snapshot in
            try snapshot.scanPending(after: PendingCursor(), through: .max) { pending in
                let state = try snapshot.load(pending.key)?.state
                precondition(state?.pendingPart.encoded == pending.encodedCells)
                return true
            }
        }
    }
}

/// Its objects can take the short way of bulk writes.
private let plainModel = Result {
    try Model(
        json: """
            {"entities": {"E": {"key": "id", "attributes": {"id": "string", "n": "integer?", "d": "date?", "x": "decimal?", "f": "double?",
              "j": "json?", "b": "boolean?", "u": "uuid?", "y": "binary?"}}}}
            """)
}

/// The input is tried as a body, a header and a list of objects. What a hub would take, a store must take and give back.
private func wire(_ input: Bytes) throws {
    for body in [input, try Wire.pack(header: JSONValue(canonical: input), objects: "")] {
        _ = try? HubReply(decoding: body)
        if let request = try? HubRequest(.digest, decoding: body) {
            _ = try? RangeSelection(request.ranges, splitDigits: request.splitDigits ?? 0)
        }
    }
    guard let objects = try? WireObject.all(in: input), !objects.isEmpty else { return }
    struct Undo: Error {}
    do {
        try container.get().store.write(.pull) { transaction in
            for object in objects {
                let expected = try (transaction.snapshot.load(object.key)?.state ?? ObjectState()).merged(
                    with: object.state)
                _ = try transaction.replicator.merge(all: [(object.key, object.encodedState)], recordingConflicts: true)
                try transaction.settle()
                let stored = try transaction.snapshot.load(object.key)
                // A store also records the writes that lost in the merge.
                precondition(stored?.state.withoutRecord.encoded == expected.withoutRecord.encoded)
                _ = try transaction.snapshot.values(of: transaction.snapshot.objectID(of: object.key))?.jsonFields()
            }
            throw Undo()
        }
    } catch is Undo {}
}

private func clock(_ input: Bytes) {
    var object = StoredObject(key: ObjectKey(entity: "e", id: "x"))
    object.change = 1000
    guard let clock = try? PackedClock(input, into: &object) else { return }
    var cells = clock.innerCells + [Cell(name: "p", value: "1")]
    guard (try? clock.stamp(&cells)) != nil else { return }
    try? UnsentCells.unpack(clock.columnMask, into: &cells)
    precondition(ObjectState(cells: cells)["p"]?.value == "1")
}

/// A condition that parses must run, and give the same answer in SQL as on changed objects.
private func predicate(_ input: Bytes) throws {
    let text = input.string
    let query = Query(entityName: "E", in: try model.get())
    _ = try? ConditionParser.sorts(text, for: query)
    guard (try? ConditionParser.condition(text, for: query) { _, _ in ["u"] }) != nil else { return }
    try container.get().newBackgroundContext().performAndWait { context in
        let request = FetchRequest(entity: "E", where: text)
        let saved: Set<ManagedObject>
        do {
            saved = Set(try context.fetch(request))
        } catch let error as TidemarkError where error.message.hasPrefix("The condition is too complex") {
            return
        }
        for object in try context.fetch(FetchRequest(entity: "E")) {
            object.setValue(try object.value(forKey: "n"), forKey: "n")
        }
        let changed = Set(try context.fetch(request))
        precondition(changed == saved)
    }
}

/// The input is a selection, groups, a sort, a search and a zone, with zero bytes between them. It is refused as a mistake, or
/// gives rows of JSON.
private func answers(_ input: Bytes) throws {
    let parts = input.split(separator: 0, omittingEmptySubsequences: false).map { String(decoding: $0, as: UTF8.self) }
    let given = Dictionary(uniqueKeysWithValues: zip(["select", "group-by", "sort", "search", "zone"], parts)).filter {
        !$1.isEmpty
    }
    do {
        try ObjectService(container.get()).query(QueryText(entity: "E", text: { given[$0] }, number: { _ in nil })) {
            query in
            try query.forEachRow { precondition(JSONScanner.isCanonical($1)) }
            try query.writeCSV(withIDs: true) { precondition($0.isValidUTF8) }
        }
    } catch let error as TidemarkError where error.code == .usage || error.code == .invalidData {}
}

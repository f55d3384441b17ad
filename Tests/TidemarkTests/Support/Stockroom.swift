import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

/// Three devices in one process, named a, b and c, whose model has every kind of merge.
final class Stockroom {
    static let model = """
        {"entities": {
          "Item": {"attributes": {
              "price": "integer?", "stock": {"type": "integer", "default": 0, "merge": "counter"},
              "seats": {"type": "integer", "default": 2, "min": 0, "max": 9, "merge": "counter"},
              "cash": {"type": "decimal?", "merge": "counter"}, "note": {"type": "string?", "merge": "text"},
              "form": {"type": "json", "default": {}, "merge": "fields"}},
            "relationships": {"shelf": {"to": "Shelf", "inverse": "items", "optional": true},
                              "label": {"to": "Label", "inverse": "item", "optional": true},
                              "parts": {"to": "Part", "many": true, "inverse": "item", "onDelete": "cascade"}}},
          "Label": {"relationships": {"item": {"to": "Item", "inverse": "label", "optional": true}}},
          "Part": {"relationships": {"item": {"to": "Item", "inverse": "parts"}}},
          "Shelf": {"relationships": {"items": {"to": "Item", "many": true, "inverse": "shelf"}}}}}
        """

    let fleet: Fleet
    let a: Device
    let b: Device
    let c: Device

    /// Each device has the item `x` with these values.
    init(_ values: JSONValue = ["stock": 100]) throws {
        fleet = try Fleet()
        let model = try Model(json: Self.model)
        a = try fleet.device(model: model)
        b = try fleet.device(model: model)
        c = try fleet.device(model: model)
        for (name, device) in [("a", a), ("b", b), ("c", c)] {
            _ = try fleet.storage.issueToken(named: name, space: "default", access: .readWrite)
            device.grant = try fleet.storage.grant(named: name)
        }
        try a.put("Item", "x", values)
        try level()
    }

    func level(sourceLocation: SourceLocation = #_sourceLocation) throws {
        try fleet.level(a, b, c, sourceLocation: sourceLocation)
    }

    func conflicts() throws -> [Conflict] { try [a, b, c].flatMap { try $0.conflicts() } }
}

extension Device {
    func add(_ amounts: JSONValue, to id: String = "x", of entity: String = "Item") throws {
        try ObjectService(container).apply([.add(ObjectID(entity: entity, id: id), amounts: amounts.json.jsonFields())])
    }

    /// A value of the item `x`.
    func value(_ name: String) throws -> JSONValue? { try get("Item", "x")?[name] }

    func restoreConflict(_ conflict: Conflict) throws {
        let number = conflict.number
        try container.newBackgroundContext().performAndWait { try $0.restoreConflict(number) }
    }

    func history(pageBytes: Int = Wire.pageBytes) -> HubHistory {
        let hub = Hub(storage: fleet.storage, environment: fleet.world.environment())
        return HubHistory(
            of: store,
            send: { [grant] query in
                var request = HubRequest(.history, cursor: 0, checkpoints: [])
                request.history = query
                request.pageBytes = pageBytes
                let decoded = try HubRequest(.history, decoding: request.encoded())
                return HubResponse(status: 200, body: try hub.answer(decoded, space: "default", grant: grant).encoded())
            })
    }

    /// The entries of the hub's history, the newest first.
    func log() throws -> [LogPage.Entry] {
        var entries: [LogPage.Entry] = []
        try history().pages(of: HistoryQuery(.entries)) { entries += $0.contents.entries }
        return entries
    }

    func changes(of id: String = "x", pageBytes: Int = Wire.pageBytes) throws -> [RecordedChange] {
        var changes: [RecordedChange] = []
        try history(pageBytes: pageBytes).changes(of: ObjectID(entity: "Item", id: id)) { changes.append($0) }
        return changes
    }

    @discardableResult
    func undo(_ selection: Undo.Selection, pageBytes: Int = Wire.pageBytes) throws -> UndoReport {
        try sync()
        let report = try Undo(selection, in: history(pageBytes: pageBytes)).run()
        try sync()
        return report
    }

    @discardableResult
    func undo(by name: String, includingCarried: Bool = false) throws -> UndoReport {
        try undo(.device(name, since: .ago(seconds: 3600), until: nil, includesCarried: includingCarried))
    }

    @discardableResult
    func undoLatest() throws -> UndoReport { try undo(.entries([#require(log().first).number])) }
}

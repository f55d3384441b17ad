import Oracle
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

/// People who add to counters, set them, edit texts and forms, delete, and undo.
struct Editors {
    static let entity: String = "E0"
    static let ids: [String] = ["a", "b"]
    static let model: JSONValue = [
        "entities": [
            "E0": [
                "attributes": [
                    "count": ["type": "decimal", "default": "0", "merge": "counter"],
                    "note": ["type": "string", "default": "", "merge": "text"],
                    "form": ["type": "json", "default": [:], "merge": "fields"],
                ]
            ]
        ]
    ]

    let world: World
    let network: Network
    let witness: EditsWitness
    /// Whether they only add, and each edits only the paragraph and the member with its device's name.
    let keepApart: Bool

    func act(on replica: Replica) throws {
        let id = world.random.pick(Self.ids)
        switch keepApart ? 0 : world.random.below(100) {
        case ..<84: try edit(id, on: replica)
        case ..<91: try delete(id, on: replica, erasing: world.random.chance(20))
        default: try undo(on: replica)
        }
    }

    func edit(_ id: String, on replica: Replica) throws {
        let before = try replica.shown(id)
        let property = world.random.pick([Token.Property.count, .count, .note, .note, .form])
        let canAdd = try !before.isEmpty && replica.store.read { $0.model != nil }
        let isAdd = property == .count && canAdd && (keepApart || world.random.chance(80))
        let removes = property != .count && world.random.chance(25)
        let token = removes ? nil : witness.ledger.newToken(in: property, of: id)
        let old = before[property].map { JSONValue(canonical: Bytes($0)) } ?? .null
        let value: JSONValue
        switch property {
        case .count:
            guard let token else { return }
            value = JSONValue(token.amount)
        case .note: value = JSONValue(editedText(old.string ?? "", adding: token, on: replica))
        case .form: value = editedForm(old, adding: token, on: replica)
        }
        world.note(isAdd ? "add" : "set \(property.rawValue)", "\(replica.name) \(Self.entity) \(id) \(value)")
        let objectID = ObjectID(entity: Self.entity, id: id)
        let fields = [Field(name: Bytes(property.rawValue), value: value.json)]
        let state = try replica.state(of: id)
        if before.isEmpty, let own = try replica.ownValue(of: property, inTombstone: id) {
            try witness.ledger.record(nil, on: id, from: [property: own], to: [:])
        }
        try ObjectService(replica.container).apply([
            isAdd ? .add(objectID, amounts: fields) : .put(objectID, fields: fields)
        ])
        if try replica.state(of: id).floor != state.floor { try noteErasure(of: id, in: state, staysErased: false) }
        try world.noteCells(replica.textOfStates)
        try witness.ledger.record(token, isAdd: isAdd, on: id, from: before, to: replica.shown(id))
    }

    /// Puts the token in as a line or as a word, or without one takes a line out.
    private func editedText(_ text: String, adding token: Token?, on replica: Replica) -> String {
        var lines = text.split(separator: "\n", omittingEmptySubsequences: false).map(String.init)
        var range = 0..<lines.count
        if keepApart, let heading = lines.firstIndex(of: replica.name) {
            range = heading + 1..<heading + 1 + lines[(heading + 1)...].prefix { $0.hasPrefix("t") }.count
        }
        let place = range.lowerBound + world.random.below(range.count + 1)
        if let token, range.contains(place), world.random.chance(40) {
            lines[place] += " " + token.word
        } else if let token {
            lines.insert(token.word, at: place)
        } else if range.contains(place) {
            lines.remove(at: place)
        }
        return lines.joined(separator: "\n")
    }

    /// Puts the token into a nested object, or without one takes a member of that out.
    private func editedForm(_ form: JSONValue, adding token: Token?, on replica: Replica) -> JSONValue {
        let name = keepApart ? replica.name : world.random.pick(["left", "right"])
        var members = form[name]?.members ?? []
        if let token {
            members.append((token.word, true))
        } else if !members.isEmpty {
            members.remove(at: world.random.below(members.count))
        }
        return JSONValue(
            members: (form.members ?? []).filter { $0.name != name } + [(name, JSONValue(members: members))])
    }

    private func delete(_ id: String, on replica: Replica, erasing: Bool) throws {
        let before = try replica.shown(id)
        guard !before.isEmpty else { return }
        let state = try replica.state(of: id)
        world.note(erasing ? "erase" : "delete", "\(replica.name) \(Self.entity) \(id)")
        try ObjectService(replica.container).delete([ObjectID(entity: Self.entity, id: id)], erasing: erasing)
        try world.noteCells(replica.textOfStates)
        witness.ledger.noteDelete(of: id)
        if erasing { try noteErasure(of: id, in: state, staysErased: true) }
        try witness.ledger.record(nil, on: id, from: before, to: replica.shown(id))
    }

    private func noteErasure(of id: String, in state: ObjectState, staysErased: Bool) throws {
        let copies = Cells(state).copies(of: Ref(ObjectKey(entity: Bytes(Self.entity), id: Bytes(id))))
        try witness.ledger.noteErasure(of: id, dropping: copies, staysErased: staysErased)
    }

    /// Undoes one or two of the latest entries, and requires that doing so again changes nothing.
    private func undo(on replica: Replica) throws {
        guard !replica.isPartitioned, let storage = world.hubStorage else { return }
        try network.finishRound(of: replica)
        let hub = Hub(storage: storage, environment: world.clock.environment(offset: world.hubClockOffset))
        func send(_ query: HistoryQuery) throws -> HubResponse {
            var request = HubRequest(.history, cursor: 0, checkpoints: [])
            request.history = query
            request.pageBytes = world.random.pick([1, Wire.pageBytes, Wire.pageBytes])
            return HubResponse(status: 200, body: try hub.answer(request, space: "default").encoded())
        }
        let history = HubHistory(of: replica.store, send: send)
        var latest: [Int] = []
        try history.pages(of: HistoryQuery(.entries)) { latest += $0.contents.entries.map(\.number) }
        let numbers = Array(latest.prefix(4).shuffled(using: &world.random).prefix(1 + world.random.below(2)))
        world.note("undo", "\(replica.name) \(numbers)")

        let before = try Self.ids.map(replica.shown)
        let report = try Undo(.entries(numbers), in: history).run()
        if report.reverted > 0 { world.count("undo that reverts") }
        try world.noteCells(replica.textOfStates)
        let after = try Self.ids.map(replica.shown)
        for (index, id) in Self.ids.enumerated() where before[index] != after[index] {
            witness.ledger.noteUndo(of: id)
            try witness.ledger.record(nil, on: id, from: before[index], to: after[index])
        }
        _ = try Undo(.entries(numbers), in: history).run()
        try require(Self.ids.map(replica.shown) == after, "undoing \(numbers) twice changed \(after)")
    }
}

extension Replica {
    func shown(_ id: String) throws -> TokenLedger.Shown {
        guard let json = try store.read({ try $0.values(of: ObjectID(entity: Editors.entity, id: id)) }) else {
            return [:]
        }
        let values = JSONValue(canonical: json)
        return Dictionary(
            uniqueKeysWithValues: Token.Property.allCases.map { ($0, (values[$0.rawValue] ?? .null).description) })
    }

    /// Whoever writes a property has seen the value that they gave it before, even if a delete has hidden that since.
    fileprivate func ownValue(of property: Token.Property, inTombstone id: String) throws -> String? {
        guard let cell = try state(of: id)[Bytes(property.rawValue)] else { return nil }
        return try cell.stamp.replica == store.read(\.replica) ? cell.value.string : nil
    }

    fileprivate func state(of id: String) throws -> ObjectState {
        try store.read { try $0.load(ObjectKey(entity: Bytes(Editors.entity), id: Bytes(id)))?.state } ?? ObjectState()
    }
}

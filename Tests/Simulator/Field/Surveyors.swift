import Oracle
import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkMerge
import TidemarkStore

/// The people of a survey. They write, add, edit notes, delete and look after the keys, and tell the ledger what they saw.
final class Surveyors {
    /// Every value of a sealed attribute has this in it.
    static let secret: String = "secret-"
    /// These have counters and notes, and are never deleted.
    static let lastingIDs: [String] = ["x", "y"]
    private static let passingIDs: [String] = ["p", "q"]
    private static let entity: String = "Find"

    private(set) var ledger: FieldLedger = FieldLedger()
    private let world: World
    private let seals: Bool
    private var olderKeys: [SealingKey] = []
    private var newestKey: SealingKey
    private var writeCount: Int = 0
    /// By device, the number of the latest entry of its list that has been judged.
    private var judgedEntries: [String: Int] = [:]

    private var keyring: Keyring { Keyring(older: olderKeys, newest: newestKey, description: "the keyring") }

    init(in world: World) throws {
        self.world = world
        seals = world.random.chance(50)
        newestKey = try Self.newKey(in: world)
    }

    private static func newKey(in world: World) throws -> SealingKey {
        let secret = (0..<SealingKey.secretBytes).map { _ in UInt8(world.random.below(256)) }
        guard let key = SealingKey(secret: secret) else { throw Violation("a secret of the right length gives no key") }
        return key
    }

    func equip(_ replica: Replica) throws {
        let model: JSONValue = [
            "entities": [
                "Find": [
                    "sealed": JSONValue(seals),
                    "attributes": [
                        "site": ["type": "string?", "sealed": false], "name": "string?",
                        "note": ["type": "string", "merge": "text", "default": "R0\nR1\nR2\nR3\nR4\n"],
                        "count": ["type": "integer", "merge": "counter", "default": 0, "sealed": false],
                    ],
                ]
            ]
        ]
        _ = try ObjectService(replica.container).migrate(to: Model(json: model.description), isDryRun: false)
        if world.random.chance(80) { try giveKeys(to: replica) }
    }

    func giveKeys(to replica: Replica) throws {
        if seals { try Unlocker.give(keyring, to: replica.store) }
    }

    // MARK: Acting

    func act(on replica: Replica) throws {
        do {
            switch world.random.below(100) {
            case 0..<50:
                try write(
                    world.random.pick(["site", "name"]), of: world.random.pick(Self.lastingIDs + Self.passingIDs),
                    on: replica)
            case 50..<63: try add(to: world.random.pick(Self.lastingIDs), on: replica)
            case 63..<80: try editNote(of: world.random.pick(Self.lastingIDs), on: replica)
            case 80..<90: try delete(world.random.pick(Self.passingIDs), on: replica)
            default: try tendKeys(on: replica)
            }
        } catch let error as TidemarkError where error.failures.first?.kind == .sealed {
            world.note("refused for lack of a key", replica.name)
        }
    }

    private func newWord(for property: String) -> String {
        writeCount += 1
        return (seals && property != "site" ? Self.secret : "w") + String(writeCount)
    }

    private func write(_ property: String, of id: String, on replica: Replica) throws {
        let value = newWord(for: property)
        let seen = try values(of: id, on: replica)?[property]?.string
        try put(value, in: property, of: id, on: replica)
        world.note("write", "\(replica.name) \(id).\(property) = \(value) over \(seen ?? "nothing")")
        ledger.noteWrite(value, at: FieldLedger.Place(id: id, property: property), over: seen)
    }

    /// Each device has a line of its own.
    private func editNote(of id: String, on replica: Replica) throws {
        guard let seen = try values(of: id, on: replica)?["note"]?.string else { return }
        let word = newWord(for: "note")
        let text = seen.replacing(replica.name, with: "\(replica.name) \(word)")
        try put(text, in: "note", of: id, on: replica)
        world.note("edit", "\(replica.name) \(id).note = \(text.debugDescription)")
        ledger.noteEdit(adding: word, to: seen, giving: text, at: FieldLedger.Place(id: id, property: "note"))
    }

    private func put(_ value: String, in property: String, of id: String, on replica: Replica) throws {
        let field = Field(name: Bytes(property), value: JSONValue(value).json)
        try ObjectService(replica.container).apply([.put(ObjectID(entity: Self.entity, id: id), fields: [field])])
    }

    private func add(to id: String, on replica: Replica) throws {
        let number = 1 + world.random.below(1_000_000)
        guard try values(of: id, on: replica) != nil, let amount = Amount(json: JSONValue(number).json) else { return }
        try replica.store.write { try $0.counters.add(["count": amount], to: Self.key(id)) }
        world.note("add", "\(replica.name) \(id) \(number)")
        ledger.noteAdd(number, to: id)
    }

    private func delete(_ id: String, on replica: Replica) throws {
        guard let seen = try values(of: id, on: replica) else { return }
        _ = try replica.store.write { try $0.deleter.delete([Self.key(id)]) }
        world.note("delete", "\(replica.name) \(id)")
        // Whoever deletes an object means to delete what is locked in it too.
        let state = try replica.store.read { try $0.load(Self.key(id))?.state }
        guard let state, let stamp = state[CellName.deleted]?.stamp else {
            throw Violation("a delete has left no mark")
        }
        let locked = state["name"].flatMap { text(of: $0, in: Self.key(id)) }
        ledger.noteDelete("\(stamp)", havingSeen: [seen["site"]?.string, locked].compactMap { $0 })
    }

    private func tendKeys(on replica: Replica) throws {
        guard seals else { return }
        if world.random.chance(50) {
            world.note("key rotated")
            olderKeys.append(exchange(&newestKey, with: try Self.newKey(in: world)))
        }
        for other in world.replicas where other === replica || world.random.chance(60) { try giveKeys(to: other) }
        guard world.random.chance(70) else { return }
        let before = try replica.export()
        let report = try Resealer.run(on: replica.store, includingPlain: false)
        world.note("reseal", "\(replica.name) \(report.resealed)")
        try require(replica.export() == before, "sealing anew has changed what \(replica.name) shows")
    }

    // MARK: Looking

    func values(of id: String, on replica: Replica) throws -> JSONValue? {
        try replica.container.newBackgroundContext().performAndWait {
            try $0.existingObject(with: ObjectID(entity: Self.entity, id: id))?.jsonValues()
        }
    }

    /// Shows the ledger the new entries of a device's list.
    ///
    /// - Parameter isInDoubt: Whether a lost reply or a restore may have left the device unable to tell what was seen.
    func readConflicts(on replica: Replica, isInDoubt: Bool) throws {
        for entry in try replica.conflicts() where entry.number > judgedEntries[replica.name, default: 0] {
            judgedEntries[replica.name] = entry.number
            try require(!entry.isLasting, "\(replica.name) lists \(entry.object): \(entry.detail ?? "")")
            guard let discarded = text(of: entry.discarded, in: entry.key) else { continue }
            world.note("listed as \(entry.kind)", "\(replica.name) \(discarded.debugDescription)")
            ledger.noteListed(discarded)
            if isInDoubt {
                world.count("listed in doubt")
            } else if entry.kind == .deleted {
                try ledger.requireRivalry(of: discarded, withDelete: "\(entry.kept.stamp)")
            } else {
                try ledger.requireRivalry(of: discarded, with: text(of: entry.kept, in: entry.key) ?? "")
            }
        }
    }

    private func text(of cell: Cell, in key: ObjectKey) -> String? {
        guard !cell.isMark else { return nil }
        return JSONValue(canonical: Sealer(keyring: keyring).shown(cell.value, in: cell.name, of: key)).string
    }

    private static func key(_ id: String) -> ObjectKey { ObjectKey(entity: Bytes(entity), id: Bytes(id)) }
}

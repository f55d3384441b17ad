import Oracle
import TestSupport
import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkStore

/// Runs the commands of the people in a chain's office and at its tills, and enters them in its ledger.
final class Staff {
    private let chain: Chain
    private let world: World
    private let maker: CommandMaker

    init(of chain: Chain) {
        self.chain = chain
        world = chain.world
        maker = CommandMaker(in: world)
    }

    func act(on replica: Replica) throws {
        if world.random.chance(3) { return try discardAChange(on: replica) }
        try run(maker.anyCommand(for: world.schema, on: replica.holdings()), on: replica)
    }

    func edit(_ ref: Ref, on replica: Replica) throws {
        try run(.save([maker.record(for: ref, schema: world.schema, on: replica.holdings())]), on: replica)
    }

    func discard(_ key: ObjectKey, of state: ObjectState, on replica: Replica) throws {
        world.note("discard", "\(replica.name) \(Ref(key))")
        try replica.container.discardPendingChanges(of: ObjectID(key.asUndeclared))
        chain.ledger.settle(Cells(state.pendingPart).copies(of: Ref(key)))
        chain.undisturbed[replica.name]?.remove(Ref(key))
    }

    private func discardAChange(on replica: Replica) throws {
        let pending = try replica.states().filter(\.value.hasPendingCells).sorted { $0.key < $1.key }
        guard !pending.isEmpty, try replica.container.status().hub != nil else { return }
        let (key, state) = world.random.pick(pending)
        try discard(key, of: state, on: replica)
    }

    private func run(_ plain: Command, on replica: Replica) throws {
        let states = try replica.states()
        let before = Holdings(states)
        let command = withShopsAndDates(plain, on: replica, holding: before)
        let script = Script(command, schema: world.schema, conflictNumber: nil)
        world.note(script.name, "\(replica.name) \(script.text)")
        do {
            try script.run(in: replica.container)
        } catch let error as TidemarkError where [.validation, .notFound, .forbidden].contains(error.code) {
            world.note(error.code == .forbidden ? "forbidden" : "refused", error.message)
            try require(replica.states() == states, "a refused command changed something")
            if error.code == .forbidden { try requireForbidden(command, on: replica, holding: states) }
            return
        }
        let after = try replica.holdings()
        try world.noteCells(replica.textOfStates)
        chain.ledger.record(command, from: before, to: after)
        let knowsItsRights = try chain.knowsItsRights(replica)
        for (ref, cells) in after where cells != before[ref] {
            let wasPending = states[ObjectKey(ref)]?.hasPendingCells ?? false
            if !wasPending { chain.undisturbed[replica.name, default: []].insert(ref) }
            let startsFromHub = wasPending || before[ref] == chain.hub[ref]
            if !knowsItsRights || !startsFromHub { chain.undisturbed[replica.name]?.remove(ref) }
        }
    }

    /// The office mostly says whose an object is, and a till mostly leaves that to its token.
    private func withShopsAndDates(_ command: Command, on replica: Replica, holding holdings: Holdings) -> Command {
        func completed(_ given: Command.Record) -> Command.Record {
            var record = given
            let isNew = !holdings.isLive(record.object)
            let isOffice = chain.tokens[replica.name] == nil
            if world.random.chance(isOffice && isNew ? 90 : 20) {
                let shops = chain.anyShops().sorted().map { JSONValue($0) }
                record.attributes["shop"] = (shops.count == 1 ? shops[0] : JSONValue(shops)).description
            }
            if world.random.chance(isNew ? 70 : 10) { record.attributes["at"] = chain.anyDate() }
            return record
        }
        switch command {
        case .save(let records): return .save(records.map(completed))
        case .load(let records, let prunes): return .load(records.map(completed), prune: prunes)
        case .seed(let records): return .seed(records.map(completed))
        case .delete, .erase, .compact, .restore: return command
        }
    }

    /// Where the effect of a command is plain, a device that knows its rights may refuse it only if they forbid it.
    private func requireForbidden(_ command: Command, on replica: Replica, holding states: [ObjectKey: ObjectState])
        throws
    {
        guard case .save(let records) = command, records.count == 1, records[0].links.isEmpty else { return }
        guard let token = chain.tokens[replica.name], try chain.knowsItsRights(replica) else { return }
        let ref = records[0].object
        let object = try replica.store.read { try $0.load(ObjectKey(ref)) }
        guard let object, object.visibility == .plain, !object.state.hasPendingCells else { return }
        var after = Cells(object.state)
        for (name, json) in records[0].attributes where object.state[Bytes(name)]?.value.string != json {
            after[.property(name)] = StampedValue(json: json, time: .max, replica: 0)
        }
        try require(
            !chain.rights(of: token).allows(ref, from: Cells(object.state), to: after),
            "\(replica.name) refused a write that its role allows")
    }
}

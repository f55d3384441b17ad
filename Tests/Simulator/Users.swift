import FoundationEssentials
import Oracle
import TestSupport
import Tidemark
import TidemarkImport
import TidemarkStore

/// Runs people's commands on their devices, has each judged, and enters it in the ledger.
final class Users {
    private let world: World
    private let maker: CommandMaker

    init(in world: World) {
        self.world = world
        maker = CommandMaker(in: world)
    }

    func act(on replica: Replica) throws {
        if world.random.chance(7) { return try settleAConflict(on: replica) }
        try run(on: replica) { maker.anyCommand(for: replica.schema, on: $0) }
    }

    func edit(_ ref: Ref, on replica: Replica) throws {
        try run(on: replica) { .save([maker.record(for: ref, schema: replica.schema, on: $0)]) }
    }

    private func settleAConflict(on replica: Replica) throws {
        let conflicts = try replica.conflicts()
        guard !conflicts.isEmpty else { return }
        let conflict = world.random.pick(conflicts)
        let before = try replica.lostWrites()
        if world.random.chance(35) {
            world.note("dismiss", "\(replica.name) \(conflict.key) \(Entry(conflict)?.description ?? "")")
            let states = try replica.states()
            try replica.container.newBackgroundContext().performAndWait { try $0.dismissConflict(conflict.number) }
            try require(replica.states() == states, "dismissing an entry changed an object")
            try require(
                !replica.conflicts().contains { $0.number == conflict.number }, "a dismissed entry is still listed")
        } else if Conflict(conflict).kind != .constraint {
            try run(on: replica, conflict: conflict) { _ in .restore(Entry(conflict)) }
        }
        let after = try replica.lostWrites()
        world.ledger.noteSettled(before.filter { after[$0.key] == nil }.values)
    }

    private func run(on replica: Replica, conflict: ConflictEntry? = nil, _ makeCommand: (Holdings) -> Command) throws {
        let states = try replica.states()
        let before = Holdings(states)
        let command = makeCommand(before)
        // Without a model, a device has the same attributes, and nothing to check.
        let schema =
            replica.schema ?? Oracle.Schema(entities: world.schema.entities.map { Oracle.Schema.Entity(name: $0.name) })

        let judge = CommandJudge(command, on: before, schema: schema)
        let script = Script(command, schema: schema, conflictNumber: conflict?.number)
        world.note(script.name, "\(replica.name) \(script.text) \(conflict.map { "\($0.key)" } ?? "")")
        if judge.isExact { world.count("foretold") }
        do {
            try script.run(in: replica.container)
        } catch let error as TidemarkError where [.validation, .notFound].contains(error.code) {
            world.note("refused", error.message)
            try require(replica.states() == states, "a refused command changed something")
            return try judge.judge(refusals: refusals(in: error, to: command, on: replica))
        }
        let statesAfter = try replica.states()
        let after = Holdings(statesAfter)
        for (key, state) in statesAfter where state != states[key] {
            world.noteCells("\(replica.name) makes \(Ref(key)): \(state.text)")
        }
        do {
            try judge.judge(outcome: after)
        } catch let violation as Violation {
            throw Violation("\(violation), from\n\(before.text)\nto\n\(after.text)")
        }
        try world.ledger.record(command, askedNulls: judge.askedNulls, from: before, to: after)
    }

    private func refusals(in error: TidemarkError, to command: Command, on replica: Replica) throws -> [Refusal] {
        if case .erase(let ref) = command, error.code == .notFound {
            return [Refusal(kind: .notFound, object: ref, property: nil)]
        }
        return try replica.store.read { snapshot in
            error.failures.compactMap { failure in
                Refusal.Kind(rawValue: failure.kind.description).map {
                    Refusal(
                        kind: $0, object: Ref(snapshot.key(of: failure.objectID)), property: failure.property)
                }
            }
        }
    }
}

import Oracle
import TestSupport
import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

/// Carries messages about files, and loses, repeats, delays, cuts and damages them.
final class FileNetwork {
    /// A pass over the files of one device, a step at a time. A restart ends it.
    private final class Pass {
        let store: Store
        let files: FileSync
        var isRunning: Bool = false
        var message: FileMessage?
        var answer: Result<HubResponse, SyncFault>?

        init(on store: Store, goal: FileSync.Goal) {
            self.store = store
            files = FileSync(store: store, space: "default", goal: goal)
        }
    }

    private static let maxStepsInAPass: Int = 5000

    private let world: World
    private let witness: FilesWitness
    /// By the device's name and the goal, since a fetch on demand runs beside the sync.
    private var passes: [String: Pass] = [:]
    private var stuck: [(message: FileMessage, sender: Replica)] = []

    init(in world: World, watchedBy witness: FilesWitness) {
        self.world = world
        self.witness = witness
    }

    /// Sends a message, delivers it, or hands back its answer. Returns whether the pass goes on.
    @discardableResult
    func step(_ replica: Replica, toward goal: FileSync.Goal, faultPercent: Int) throws -> Bool {
        let pass = pass(of: replica, toward: goal)
        do {
            guard let message = pass.message else { return try send(in: pass, isThorough: faultPercent == 0) }
            guard let answer = pass.answer.take() else {
                if world.random.chance(70) { try pass.files.prepareSequel(of: message) }
                pass.answer = try deliver(message, from: replica, faultPercent: faultPercent)
                return true
            }
            pass.message = nil
            let reply = try pass.files.receive(answer, for: message, afterSeconds: world.random.pick([0.01, 0.4, 3]))
            if let successor = reply.successor, world.random.chance(faultPercent) {
                world.note("part not stored", replica.name)
                _ = try deliver(successor, from: replica, faultPercent: 0)
                throw SyncFault(.passing, "the disk is full")
            }
            try reply.store()
            return true
        } catch let fault as SyncFault {
            try pass.files.conclude(interruptedBy: fault)
            pass.isRunning = false
            return false
        }
    }

    /// Ends the pass that it is in, and runs a whole new one.
    func finishPass(of replica: Replica, toward goal: FileSync.Goal) throws {
        for _ in 0..<(pass(of: replica, toward: goal).isRunning ? 2 : 1) {
            var steps = 0
            while try step(replica, toward: goal, faultPercent: 0) {
                steps += 1
                try require(steps < Self.maxStepsInAPass, "\(replica.name)'s pass does not end")
            }
        }
    }

    private func pass(of replica: Replica, toward goal: FileSync.Goal) -> Pass {
        let name = "\(replica.name) \(goal)"
        if let pass = passes[name], pass.store === replica.store { return pass }
        let pass = Pass(on: replica.store, goal: goal)
        passes[name] = pass
        return pass
    }

    private func send(in pass: Pass, isThorough: Bool) throws -> Bool {
        if !pass.isRunning { try pass.files.begin(isThorough || world.random.chance(50) ? .thorough : .usual) }
        pass.message = try pass.files.nextMessage()
        pass.isRunning = pass.message != nil
        if !pass.isRunning { try pass.files.conclude() }
        return pass.isRunning
    }

    private func deliver(_ message: FileMessage, from replica: Replica, faultPercent: Int) throws -> Result<
        HubResponse, SyncFault
    > {
        if !stuck.isEmpty, world.random.chance(faultPercent / 3) {
            world.note("late part")
            let late = stuck.remove(at: world.random.below(stuck.count))
            _ = try answer(late.message, from: late.sender)
        }
        if replica.isPartitioned { return .failure(SyncFault(.passing, "lost")) }
        guard world.random.chance(faultPercent) else { return .success(try answer(message, from: replica)) }
        switch world.random.below(6) {
        case 0:
            world.note("lost answer about files", replica.name)
            _ = try answer(message, from: replica)
            return .failure(SyncFault(.cut, "lost"))
        case 1:
            world.note("repeated part", replica.name)
            _ = try answer(message, from: replica)
            var response = try answer(message, from: replica)
            response.tookSecondAttempt = true
            return .success(response)
        case 2:
            world.note("stuck part", replica.name)
            stuck.append((message, replica))
            return .failure(SyncFault(.cut, "silent"))
        case 3:
            world.note("error page", replica.name)
            return .success(HubResponse(status: world.random.pick([200, 404, 413, 503, 507]), body: "<html>"))
        case 4:
            world.note("cut part", replica.name)
            let body = try answer(message, from: replica).body
            return .success(HubResponse(status: 200, body: body.slice(0..<world.random.below(body.count))))
        default:
            world.note("damaged part", replica.name)
            return .success(try answer(message, from: replica, damaging: true))
        }
    }

    /// With `damaging`, a byte of a file changes where the envelope's checksum does not cover it.
    private func answer(_ message: FileMessage, from replica: Replica, damaging: Bool = false) throws -> HubResponse {
        func damaged(_ bytes: Bytes) -> Bytes {
            guard damaging, !bytes.isEmpty else { return bytes }
            var changed = Array(bytes)
            changed[world.random.below(changed.count)] ^= 1
            return Bytes(changed)
        }
        var request = try FileRequest(message.request.operation, decoding: message.body)
        request.bytes = damaged(request.bytes)
        var reply = try witness.answer(request, from: replica)
        reply.bytes = damaged(reply.bytes)
        let parts = zip(request.parts, reply.answers).map { "\($0.hash.short) \($0.offset)+\($0.length) \($1.code)" }
        world.note(request.operation.rawValue, "\(replica.name) \(reply.isRestored ? ["restored"] : parts)")
        return HubResponse(status: 200, body: try reply.encoded())
    }
}

extension FileHash {
    var short: Substring { description.prefix(4) }
}

import Oracle
import TestSupport
import Tidemark
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

/// Carries messages between the devices and the hub, and loses, repeats, delays and cuts them.
final class Network {
    private enum Mishap: String {
        case lostRequest = "lost request"
        case lostReply = "lost reply"
        case repeatedRequest = "repeated request"
        case stuckRequest = "stuck request"
        case errorPage = "error page"
        case cutReply = "cut reply"

        static let weighted: [Mishap] = [
            .lostRequest, .lostReply, .lostReply, .lostReply, .repeatedRequest, .stuckRequest, .errorPage, .cutReply,
        ]
    }

    private static let maxStepsInARound: Int = 5000

    let witness: any Witness
    private let world: World
    /// Requests that may be delivered much later.
    private var stuck: [(message: Message, sender: Replica)] = []

    init(in world: World, watchedBy witness: any Witness) {
        self.world = world
        self.witness = witness
    }

    /// The hub's answer, with nothing in between.
    func answer(_ message: Message, from replica: Replica) throws -> HubResponse {
        guard let storage = world.hubStorage else { return HubResponse(status: 503, body: "") }
        let hub = Hub(storage: storage, environment: world.clock.environment(offset: world.hubClockOffset))
        let request = try HubRequest(message.request.operation, decoding: message.body)
        let reply = try witness.answer(request, from: replica, by: hub)
        return HubResponse(status: 200, body: try reply.encoded())
    }

    /// Sends a message, delivers it, or hands back its answer. Anything may happen between the three. Returns whether the
    /// round goes on.
    @discardableResult
    func step(_ replica: Replica, faultPercent: Int) throws -> Bool {
        do {
            guard let flight = replica.flight else { return try send(from: replica) }
            guard let answer = flight.answer else {
                if world.random.chance(70) { try replica.stateMachine.prepareSequel(of: flight.message) }
                replica.flight?.answer = try deliver(flight.message, from: replica, faultPercent: faultPercent)
                return true
            }
            replica.flight = nil
            try receive(answer, to: flight.message, on: replica, faultPercent: faultPercent)
            return true
        } catch let fault as SyncFault {
            try replica.stateMachine.conclude(interruptedBy: fault)
            replica.isInRound = false
            replica.poll = nil
            return false
        }
    }

    /// Has the hub answer the long poll of a device that is between rounds. Its next round begins with that answer.
    func answerPoll(of replica: Replica) throws {
        guard let poll = replica.poll, poll.answer == nil, !replica.isInRound, !replica.isPartitioned else { return }
        world.note("long poll", "\(replica.name) from \(poll.message.request.cursor)")
        replica.poll?.answer = .success(try answer(poll.message, from: replica))
    }

    /// Begins a round without a pull, if the device's long poll has told it of nothing.
    func beginWithPush(on replica: Replica) throws {
        guard let poll = replica.poll, poll.answer == nil, !replica.isInRound else { return }
        world.note("push first", replica.name)
        try replica.stateMachine.begin(pullingFirst: false)
        replica.isInRound = true
    }

    /// Ends the round that it is in, or that its long poll has called for, and runs a whole new one.
    func finishRound(of replica: Replica) throws {
        let hasBegun = replica.isInRound || replica.poll?.answer != nil
        for _ in 0..<(hasBegun ? 2 : 1) {
            var steps = 0
            while try step(replica, faultPercent: 0) {
                steps += 1
                try require(steps < Self.maxStepsInARound, "\(replica.name)'s round does not end")
            }
        }
    }

    /// The objects of the push that is on its way from this device, if one is.
    func objectsInFlight(from replica: Replica) throws -> [Ref] {
        try replica.flight.map { try Self.objects(in: $0.message) } ?? []
    }

    private static func objects(in message: Message) throws -> [Ref] {
        try WireObject.all(in: message.request.objects).map { Ref($0.key) }
    }

    private func send(from replica: Replica) throws -> Bool {
        if !replica.isInRound { try replica.stateMachine.begin() }
        replica.flight = try replica.stateMachine.nextMessage().map { Replica.Flight(message: $0) }
        replica.isInRound = replica.flight != nil
        if replica.poll?.answer != nil { try usePolledPage(on: replica) }
        if !replica.isInRound { try concludeRound(of: replica) }
        return replica.isInRound
    }

    private func usePolledPage(on replica: Replica) throws {
        guard let poll = replica.poll.take(), let response = try poll.answer?.get(), response.status == 200 else {
            return
        }
        guard let page = PolledPage(try response.reply(), in: response, to: poll.message) else { return }
        guard let message = replica.flight?.message else { return }
        let answer = try page.response(to: message, of: replica.store)
        world.note(answer == nil ? "polled page dropped" : "polled page used", replica.name)
        replica.flight?.answer = answer.map { .success($0) }
    }

    private func concludeRound(of replica: Replica) throws {
        try replica.stateMachine.conclude()
        guard world.hasDaemons, replica.poll == nil else { return }
        replica.poll = Replica.Flight(message: try replica.stateMachine.longPoll())
    }

    private func receive(
        _ answer: Result<HubResponse, SyncFault>, to message: Message, on replica: Replica, faultPercent: Int
    ) throws {
        world.note("reply", replica.name)
        let receipt = try replica.stateMachine.receive(answer, for: message)
        if let successor = receipt.successor, world.random.chance(faultPercent) {
            world.note("reply not stored", replica.name)
            witness.noteUnansweredPush(of: try Self.objects(in: message) + Self.objects(in: successor))
            _ = try deliver(successor, from: replica, faultPercent: 0)
            throw SyncFault(.passing, "the disk is full")
        }
        let sent = try? answer.get().reply()
        let whole = try sent?.completed(from: replica.store)
        if sent?.abridged.isEmpty == false { world.count(whole == nil ? "abridged in vain" : "abridged") }
        let incoming = try WireObject.all(in: whole?.objects ?? "")
        try witness.store(receipt, bringing: incoming, on: replica)
    }

    private func deliver(_ message: Message, from replica: Replica, faultPercent: Int) throws -> Result<
        HubResponse, SyncFault
    > {
        let objects = try Self.objects(in: message)
        let label = "\(replica.name) \(message.request.operation) from \(message.request.cursor) \(objects.prefix(9))"
        if !stuck.isEmpty, world.random.chance(faultPercent / 3) {
            world.note("late request")
            let late = stuck.remove(at: world.random.below(stuck.count))
            _ = try answer(late.message, from: late.sender)
        }
        guard replica.isPartitioned || world.random.chance(faultPercent) else {
            world.note("request", label)
            return .success(try answer(message, from: replica))
        }
        let mishap = replica.isPartitioned ? .lostRequest : world.random.pick(Mishap.weighted)
        world.note(mishap.rawValue, label)
        if mishap != .lostRequest, mishap != .errorPage { witness.noteUnansweredPush(of: objects) }
        switch mishap {
        case .lostRequest:
            return .failure(SyncFault(.passing, "lost"))
        case .lostReply:
            _ = try answer(message, from: replica)
            return .failure(SyncFault(.cut, "lost"))
        case .repeatedRequest:
            _ = try answer(message, from: replica)
            return .success(try answer(message, from: replica))
        case .stuckRequest:
            stuck.append((message, replica))
            return .failure(SyncFault(.cut, "silent"))
        case .errorPage:
            return .success(HubResponse(status: world.random.pick([200, 413, 429, 503]), body: "<html>"))
        case .cutReply:
            let body = try answer(message, from: replica).body
            return .success(HubResponse(status: 200, body: body.slice(0..<world.random.below(body.count))))
        }
    }
}

import TestSupport
import Tidemark
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

extension History {
    func answer(_ message: Message) throws -> HubResponse {
        guard let storage else { return HubResponse(status: 503, body: "") }
        let hub = Hub(storage: storage, surroundings: world.surroundings(offset: hubClockOffset))
        let request = try HubRequest(message.request.operation, decoding: message.body)
        if request.isForced { note("forced push") }
        return HubResponse(status: 200, body: try hub.answer(request, space: "default").encoded())
    }

    /// Sends a message, delivers it, or hands back its answer; anything may happen between the three. Returns whether the
    /// round goes on.
    @discardableResult
    func step(_ replica: Replica, faultPercent: Int) throws -> Bool {
        do {
            guard let (message, answer) = replica.flight else {
                if !replica.isInRound { try replica.exchange.begin() }
                replica.flight = try replica.exchange.nextMessage().map { ($0, nil) }
                replica.isInRound = replica.flight != nil
                if !replica.isInRound { try replica.exchange.conclude() }
                return replica.isInRound
            }
            guard let answer else {
                if random.chance(70) { try replica.exchange.prepareSequel(of: message) }
                replica.flight?.answer = try deliver(message, from: replica, faultPercent: faultPercent)
                return true
            }
            replica.flight = nil
            note("reply", replica.name)
            let receipt = try replica.exchange.receive(answer, for: message)
            if let successor = receipt.successor, random.chance(faultPercent) {
                note("reply not stored", replica.name)
                _ = try deliver(successor, from: replica, faultPercent: 0)
                throw SyncFault(.passing, "the disk is full")
            }
            try receipt.store()
            return true
        } catch let fault as SyncFault {
            try replica.exchange.conclude(interruptedBy: fault)
            replica.isInRound = false
            return false
        }
    }

    /// Ends the round that it is in, and runs a whole new one.
    func finishRound(of replica: Replica) throws {
        for _ in 0..<(replica.isInRound ? 2 : 1) {
            var steps = 0
            while try step(replica, faultPercent: 0) {
                steps += 1
                try require(steps < 5000, "\(replica.name)'s round does not end")
            }
        }
    }

    /// Just before a push arrives, another device edits one of its objects and syncs.
    func crowd(_ replica: Replica) throws {
        guard let (message, answer) = replica.flight, answer == nil,
            let rival = replicas.first(where: { $0 !== replica }),
            let key = try WireObject.all(in: message.request.objects).first?.key
        else { return }
        try act(on: rival, editing: ObjectID(shown: key))
        try finishRound(of: rival)
    }

    private func deliver(_ message: Message, from replica: Replica, faultPercent: Int) throws -> Result<
        HubResponse, SyncFault
    > {
        let label =
            "\(replica.name) \(message.request.operation) from \(message.request.cursor) \(try WireObject.all(in: message.request.objects).map(\.key))"
        if !echoes.isEmpty, random.chance(faultPercent / 3) {
            note("late request")
            _ = try answer(echoes.remove(at: random.below(echoes.count)))
        }
        switch replica.isPartitioned ? 0 : random.chance(faultPercent) ? random.below(8) : nil {
        case 0:
            note("lost request", label)
            return .failure(SyncFault(.passing, "lost"))
        case 1, 2, 3:
            note("lost reply", label)
            _ = try answer(message)
            return .failure(SyncFault(.cut, "lost"))
        case 4:
            note("repeated request", label)
            _ = try answer(message)
        case 5:
            note("stuck request", label)
            echoes.append(message)
            return .failure(SyncFault(.cut, "silent"))
        case 6:
            note("error page", label)
            return .success(HubResponse(status: random.pick([200, 413, 429, 503]), body: "<html>"))
        case 7:
            note("cut reply", label)
            let body = try answer(message).body
            return .success(HubResponse(status: 200, body: body.slice(0..<random.below(body.count))))
        default:
            note("request", label)
        }
        return .success(try answer(message))
    }
}

import Dispatch
import TidemarkCore
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The long polls that wait for news. Each has a deadline, since libmicrohttpd does not notice a sleeping client leave.
final class WaitingRoom: Sendable {
    private struct Waiter {
        let cursor: Int
        let responder: HTTPResponder
    }

    private let storage: any HubStorage
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.waiting")
    private let spaces: Locked<[String: [ObjectIdentifier: Waiter]]> = Locked([:])

    init(storage: any HubStorage) {
        self.storage = storage
        storage.observe { [weak self] space in
            guard let self else { return }
            for name in space.map({ [$0] }) ?? Array(spaces.current.keys) { answerWaiters(in: name) }
        }
    }

    func hold(_ responder: HTTPResponder, for request: HubRequest, space: String) {
        let id = ObjectIdentifier(responder)
        spaces.with { $0[space, default: [:]][id] = Waiter(cursor: request.cursor, responder: responder) }
        queue.asyncAfter(deadline: .now() + .seconds(request.waitSeconds)) { [weak self, weak responder] in
            if responder != nil { self?.answerWaiters(in: space, expiring: id) }
        }
        // A commit may have come since the request was first looked at.
        answerWaiters(in: space)
    }

    func dismissAll() {
        for waiter in spaces.current.values.flatMap(\.values) { waiter.responder.send(HTTPServer.stopping) }
    }

    private func answerWaiters(in space: String, expiring: ObjectIdentifier? = nil) {
        let head = Result { try storage.read(space: space) { $0.head } }
        let position = (try? head.get().position) ?? .max
        let due = spaces.with { spaces in
            let due = spaces[space, default: [:]].filter { $0.value.cursor < position || $0.key == expiring }
            for id in due.keys { spaces[space]?[id] = nil }
            if spaces[space]?.isEmpty == true { spaces[space] = nil }
            return due.values
        }
        guard !due.isEmpty else { return }
        let response = HubServer.response { HubReply(time: Surroundings.system.now(), head: try head.get()) }
        for waiter in due { waiter.responder.send(response) }
    }
}

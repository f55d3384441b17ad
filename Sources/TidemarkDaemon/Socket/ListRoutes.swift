import Tidemark
import TidemarkBase
import TidemarkService
import TidemarkStore
import TidemarkSync

/// The routes of what a person may need to look through: unsent changes, conflicts, and an object's history.
struct ListRoutes: Sendable {
    /// Ends a scan that has reached its limit.
    private struct Enough: Error {}

    let container: PersistentContainer
    let hub: HubContact
    let pools: SocketPools

    func pending(_ parameters: QueryParameters) throws -> HTTPRoute {
        let limit = try parameters.number("limit", in: 0...Int.max)
        return .answering(on: pools.queries) { _ in
            try array(upTo: limit) { add in
                try container.store.read { snapshot in
                    try snapshot.scanPendingChanges { change in
                        try add(change.json)
                        return true
                    }
                }
            }
        }
    }

    /// The routes under `/v1/conflicts`.
    func conflicts(at path: [String], _ request: HTTPRequest) throws -> HTTPRoute {
        guard let first = path.first else {
            guard request.method == "GET" else { throw HTTPResponse.notAllowed("GET") }
            let limit = try QueryParameters(request, known: ["limit"]).number("limit", in: 0...Int.max)
            return .answering(on: pools.queries) { _ in
                try array(upTo: limit) { add in
                    try container.store.read { snapshot in try snapshot.scanConflicts { try add(Conflict($0).json) } }
                }
            }
        }
        guard let number = Int(first), path.count == 2, ["restore", "dismiss"].contains(path[1]) else {
            throw HTTPResponse.problem(404, "There is no such route. Post to /v1/conflicts/NUMBER/restore or /dismiss.")
        }
        guard request.method == "POST" else { throw HTTPResponse.notAllowed("POST") }
        _ = try QueryParameters(request, known: [])
        return .answering(on: pools.writers) { _ in
            try container.newBackgroundContext().performAndWait { context in
                try path[1] == "restore" ? context.restoreConflict(number) : context.dismissConflict(number)
            }
            return HTTPResponse(status: 204)
        }
    }

    func history(of id: ObjectID, _ parameters: QueryParameters) throws -> HTTPRoute {
        let limit = try parameters.number("limit", in: 0...Int.max)
        return HTTPRoute(on: pools.syncs) { _, responder in
            guard try container.store.read({ try $0.syncRecord().hub }) != nil else {
                throw HTTPResponse.problem(409, "The store has no hub, and only a hub keeps a history.")
            }
            var configuration = hub.configuration()
            configuration.rebinds = false
            let sync = try SingleSync(store: container.store, configuration: configuration)
            let response = try responder.run(cancelledBy: sync.cancel) {
                try array(upTo: limit) { add in try sync.history().changes(of: id) { try add($0.json) } }
            }
            responder.send(response)
        }
    }

    /// A response with the first elements that `scan` adds.
    private func array(upTo limit: Int?, _ scan: (_ add: (JSONValue) throws -> Void) throws -> Void) throws
        -> HTTPResponse
    {
        var body = SpooledBody(folder: container.store.spoolFolder)
        var count = 0
        try body.append("[")
        do {
            try scan { element in
                guard count != limit else { throw Enough() }
                if count > 0 { try body.append(",") }
                try body.append(element.json)
                count += 1
            }
        } catch is Enough {}
        try body.append("]")
        return body.response(type: "application/json")
    }
}

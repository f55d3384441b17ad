import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkOS
import TidemarkService
import TidemarkSync

/// What the daemon's socket answers. `docs/openapi.yaml` describes it.
///
/// A request's method and parameters are checked before its body is read. A write is carried out even if its client goes.
struct SocketRoutes: Sendable {
    /// An import is spooled to the disk, so this only stops a client that never ends.
    private static let maxImportBytes: Int = 16 << 30
    private static let importParameters: [String] = [
        "entity", "at", "keyed", "key", "hash-id", "seed", "prune", "force", "unknown",
        "skip-invalid", "dry-run", "format", "encoding", "unwrap", "columns",
    ]
    private static let queryParameters: [String] = QueryText.parameters + ["count", "ids", "csv", "bom"]

    /// How many responses of each status the socket has sent, for `/metrics`.
    let responses: ResponseCounts = ResponseCounts()
    private let container: PersistentContainer
    private let hub: HubContact
    private let pools: SocketPools = SocketPools()
    private let objects: ObjectRoutes
    private let files: FileRoutes
    private let lists: ListRoutes
    private let streams: ChangeStreams

    init(container: PersistentContainer, hub: HubContact) {
        self.container = container
        self.hub = hub
        let service = ObjectService(container)
        let view = LiveView(container)
        let folder = container.store.spoolFolder
        objects = ObjectRoutes(service: service, view: view, pools: pools, spoolFolder: folder)
        files = FileRoutes(service: FileService(container), hub: hub, pools: pools, spoolFolder: folder)
        lists = ListRoutes(container: container, hub: hub, pools: pools)
        streams = ChangeStreams(service: service, view: view, pool: pools.changes, spoolFolder: folder)
    }

    private var spoolFolder: String? { objects.spoolFolder }

    /// Chooses what to do with a request, or throws the response that refuses it.
    func route(_ request: HTTPRequest) throws -> HTTPRoute {
        var route = try chooseRoute(request)
        route.spoolFolder = spoolFolder
        route.outlivesClient = request.method != "GET"
        return route
    }

    private func chooseRoute(_ request: HTTPRequest) throws -> HTTPRoute {
        @discardableResult
        func expect(_ method: String, parameters: [String] = []) throws -> QueryParameters {
            guard request.method == method else { throw HTTPResponse.notAllowed(method) }
            return try QueryParameters(request, known: parameters)
        }
        switch request.path {
        case ["v1", "status"]:
            try expect("GET")
            return .answering(on: pools.readers) { _ in .json(try container.status().json) }
        case ["v1", "pending"]:
            return try lists.pending(expect("GET", parameters: ["limit"]))
        case ["v1", "model"]:
            try expect("GET")
            return .answering(on: pools.readers) { _ in try model() }
        case let path where path.starts(with: ["v1", "conflicts"]):
            return try lists.conflicts(at: Array(path[2...]), request)
        case let path where path.count == 4 && path.starts(with: ["v1", "history"]):
            return try lists.history(of: ObjectID(entity: path[2], id: path[3]), expect("GET", parameters: ["limit"]))
        case ["metrics"]:
            try expect("GET")
            return .answering(on: pools.readers) { _ in
                try Metrics(of: container.store, responses: responses).response
            }
        case ["v1", "import"]:
            return try importing(
                expect("POST", parameters: Self.importParameters), type: request.headers["content-type"] ?? "")
        case ["v1", "sync"]:
            return try syncing(expect("POST", parameters: ["timeout"]))
        case ["v1", "batch"]:
            try expect("POST")
            return objects.batch()
        case ["v1", "changes"]:
            return try changes(request, expect("GET", parameters: ["entity", "since", "where"]))
        case let path where path.count == 3 && path.starts(with: ["v1", "objects"]):
            return try objects.query(path[2], expect("GET", parameters: Self.queryParameters))
        case let path where path.count == 4 && path.starts(with: ["v1", "objects"]):
            return try objects.object(ObjectID(entity: path[2], id: path[3]), request)
        case let path where path.count == 5 && path.starts(with: ["v1", "objects"]):
            return try files.route(
                FileService.Place(ObjectID(entity: path[2], id: path[3]), property: path[4]), request)
        default:
            let message = """
                There is no such route. They are /v1/status, /v1/objects/ENTITY[/ID[/PROPERTY]], /v1/import, \
                /v1/batch, /v1/sync, /v1/pending, /v1/conflicts, /v1/history/ENTITY/ID, /v1/model, /v1/changes and /metrics.
                """
            throw HTTPResponse.problem(404, message)
        }
    }

    /// A client that reconnects by itself repeats its first URL, so its header overrides `since`.
    private func changes(_ request: HTTPRequest, _ parameters: QueryParameters) -> HTTPRoute {
        let lastEventID = request.headers["last-event-id"] ?? ""
        let since = lastEventID.isEmpty ? parameters["since"] : lastEventID
        return .answering(on: parameters.text("where") == nil ? pools.readers : pools.queries) { _ in
            try streams.open(since: since, entities: parameters.all("entity"), where: parameters.text("where"))
        }
    }

    private func model() throws -> HTTPResponse {
        guard let model = try container.model else {
            throw HTTPResponse.problem(404, "The store has no model. Give it one with 'tidemark model apply FILE'.")
        }
        return HTTPResponse(type: "application/json", body: Bytes(model.json + "\n"))
    }

    private func importing(_ parameters: QueryParameters, type: String) throws -> HTTPRoute {
        let formats = ["text/csv": "csv", "text/tab-separated-values": "tsv"]
        let format = formats.first { type.lowercased().hasPrefix($0.key) }?.value
        let options = try ImportOptions(
            value: { parameters[$0] ?? ($0 == "format" ? format : nil) }, isSet: parameters.flag)
        let limit = Self.maxImportBytes
        return .answering(on: pools.writers, bodyLimit: limit, spoolFolder: spoolFolder) { body in
            let source = try body.source(spoolFolder: spoolFolder)
            let report = try container.newBackgroundContext().performAndWait { context in
                try context.importJSON([source], options: options)
            }
            return .json(report.json)
        }
    }

    private func syncing(_ parameters: QueryParameters) throws -> HTTPRoute {
        let timeout = try parameters.number("timeout", in: 1...3600)
        return HTTPRoute(on: pools.syncs) { _, responder in
            guard try container.status().hub != nil else {
                throw HTTPResponse.problem(
                    409, "The store has no hub. Set one in the daemon's config, and reload it.")
            }
            var configuration = hub.configuration()
            configuration.rebinds = false
            if let timeout { configuration.timeoutSeconds = Double(timeout) }
            let sync = try SingleSync(store: container.store, configuration: configuration)
            // The daemon's own sync does the rest for a client that has gone.
            defer { hub.retryNow() }
            let report = try responder.run(cancelledBy: sync.cancel) {
                try sync.run { Log.write(.info, $0) }
            }
            responder.send(.json(report.json))
        }
    }
}

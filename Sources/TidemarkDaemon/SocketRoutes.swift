import Tidemark
import TidemarkImport
import TidemarkService

/// What the daemon's socket answers.
struct SocketRoutes: Sendable {
    /// An import is spooled to the disk, so this only stops a client that never ends.
    private static let importBytes: Int = 16 << 30

    let container: PersistentContainer
    /// Apart, so that writes that wait for their turn hold up no read.
    private let readers: WorkerPool = WorkerPool(name: "tidemark.socket.read", width: 4)
    private let writers: WorkerPool = WorkerPool(name: "tidemark.socket.write", width: 1)

    init(container: PersistentContainer) { self.container = container }

    func route(_ request: HTTPRequest) throws -> HTTPRoute {
        let path = request.path
        func require(_ method: String) throws {
            guard request.method == method else { throw HTTPResponse.notAllowed(method) }
        }
        if path == ["v1", "status"] {
            try require("GET")
            return HTTPRoute(on: readers) { _, responder in responder.send(.json(try container.status().json)) }
        }
        if path == ["v1", "import"] {
            try require("POST")
            return try importing(
                QueryParameters(
                    request,
                    known: [
                        "entity", "at", "keyed", "key", "hash-id", "seed", "prune", "force", "unknown", "skip-invalid",
                        "dry-run",
                    ]))
        }
        if path.count == 4, path.starts(with: ["v1", "objects"]) {
            try require("GET")
            return reading(ObjectID(entity: path[2], id: path[3]))
        }
        throw HTTPResponse.problem(
            404, "There is no such route. Try GET /v1/status, POST /v1/import or GET /v1/objects/ENTITY/ID.")
    }

    private func reading(_ id: ObjectID) -> HTTPRoute {
        HTTPRoute(on: readers) { _, responder in
            Task { @MainActor in
                do {
                    responder.send(.json(try container.viewContext.requiredObject(with: id).jsonValues()))
                } catch {
                    responder.send(HTTPResponse(error: error))
                }
            }
        }
    }

    private func importing(_ parameters: QueryParameters) throws -> HTTPRoute {
        let options = try ImportOptions(value: { parameters[$0] }, isSet: parameters.flag)
        let context = container.newBackgroundContext()
        let spoolFolder = context.performAndWait { $0.spoolFolder }
        return HTTPRoute(on: writers, bodyLimit: Self.importBytes, spoolFolder: spoolFolder) { body, responder in
            let source =
                switch body {
                case .memory(let bytes): ByteSource(bytes: bytes, name: "the request")
                case .spooled(let file): try ByteSource(file: file, name: "the request", spoolFolder: spoolFolder)
                }
            responder.send(.json(try context.performAndWait { try $0.importJSON([source], options: options) }.json))
        }
    }
}

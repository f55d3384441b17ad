import TidemarkBase
import TidemarkProtocol
import TidemarkService

/// The routes of the sync protocol for files. They have threads of their own, so objects never wait for them.
struct FileRoutes: Sendable {
    let files: FileHub
    let database: StorageGuard
    let tokens: TokenGate
    private let uploaders: WorkerPool = WorkerPool(name: "tidemark.hub.upload", width: 3, widthOfGroup: 1)
    private let downloaders: WorkerPool = WorkerPool(name: "tidemark.hub.download", width: 2)

    /// The route for `/v1/spaces/SPACE/upload` and `download`, or nil for any other path.
    func route(_ request: HTTPRequest) throws -> HTTPRoute? {
        guard let operation = request.path.last.flatMap(FileRequest.Operation.init(rawValue:)) else { return nil }
        guard let space = try request.postedSpace() else { return nil }
        return try tokens.route(request, to: space, isPush: false) { grant in
            let pool = operation == .upload ? uploaders : downloaders
            var route = HTTPRoute.answering(on: pool, bodyLimit: FileRequest.bodyBytes) { body in
                HTTPResponse(maxInMemory: FileRequest.bodyBytes) {
                    let request = try FileRequest(operation, decoding: body.bytes)
                    return try database.run { try files.answer(request, space: space, grant: grant) }.encoded()
                }
            }
            route.owner = WorkerPool.Owner(client: grant?.name ?? "", group: space)
            return route
        }
    }
}

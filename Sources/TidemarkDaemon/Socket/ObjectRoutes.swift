import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkOS
import TidemarkSQLite
import TidemarkService

/// The routes that read and write objects. Each turns a request into a call of the service, and its result into a response.
struct ObjectRoutes: Sendable {
    private static let maxBatchBytes: Int = 64 << 20
    private static let maxSmallPutBytes: Int = 16 << 10

    let service: ObjectService
    let view: LiveView
    let pools: SocketPools
    /// Where bodies wait that are too large for memory.
    let spoolFolder: String?

    /// The route for `/v1/objects/ENTITY/ID`.
    func object(_ id: ObjectID, _ request: HTTPRequest) throws -> HTTPRoute {
        let tags = EntityTags(of: request)
        switch request.method {
        case "GET":
            _ = try QueryParameters(request, known: [])
            return get(id, if: tags)
        case "PATCH":
            _ = try QueryParameters(request, known: [])
            let bytes = request.headers["content-length"].flatMap { Int($0) } ?? .max
            return put(id, if: tags.precondition, isSmall: bytes <= Self.maxSmallPutBytes)
        case "DELETE":
            return delete(
                id, erasing: try QueryParameters(request, known: ["erase"]).flag("erase"), if: tags.precondition)
        default:
            throw HTTPResponse.notAllowed("GET, PATCH, DELETE")
        }
    }

    /// The route for `/v1/batch`.
    func batch() -> HTTPRoute {
        writing(bodyLimit: Self.maxBatchBytes) { body in
            let operations = try Self.parsing { try BatchOperation.all(in: body) }
            try service.apply(operations)
            return .json(BatchOperation.counts(of: operations))
        }
    }

    /// The route for `/v1/objects/ENTITY`. It answers from one commit, and stops once nobody waits for the answer.
    func query(_ entity: String, _ parameters: QueryParameters) throws -> HTTPRoute {
        let text = try QueryText(entity: entity, text: parameters.text) { try parameters.number($0, in: 0...Int.max) }
        return HTTPRoute(on: pools.queries) { _, responder in
            let response = try service.query(text) { query in
                try query.withInterrupter { interrupter in
                    try responder.run(cancelledBy: interrupter.interrupt) {
                        try answer(query, as: parameters)
                    }
                }
            }
            responder.send(response)
        }
    }

    private func answer(_ query: QueryRunner, as parameters: QueryParameters) throws -> HTTPResponse {
        let withIDs = try parameters.flag("ids")
        let isCSV = try parameters.flag("csv")
        let hasByteOrderMark = try parameters.flag("bom")
        if try parameters.flag("count") { return .json(["count": JSONValue(try query.count())]) }
        var body = SpooledBody(folder: spoolFolder)
        guard isCSV else {
            try query.writeLines(withIDs: withIDs) { try body.append($0) }
            return body.response(type: "application/x-ndjson")
        }
        if hasByteOrderMark { try body.append(.byteOrderMark) }
        try query.writeCSV(withIDs: withIDs) { try body.append($0) }
        return body.response(type: "text/csv; charset=utf-8").adding("X-Content-Type-Options", "nosniff")
    }

    private func get(_ id: ObjectID, if tags: EntityTags) -> HTTPRoute {
        HTTPRoute(on: pools.readers) { _, responder in
            Task { @MainActor in
                do {
                    responder.send(try response(toReading: view.values(of: id), of: id, if: tags))
                } catch {
                    responder.send(HTTPResponse(error: error))
                }
            }
        }
    }

    private func response(toReading values: JSONValue, of id: ObjectID, if tags: EntityTags) throws -> HTTPResponse {
        let tag = EntityTags.tag(of: values)
        guard tags.meetsIfMatch(tag) else { throw TidemarkError(.precondition, "\(id) has changed since it was read.") }
        guard tags.meetsIfNoneMatch(tag) else { return HTTPResponse(status: 304).adding("ETag", tag) }
        return try response(holding: values, tagged: tag)
    }

    private func put(_ id: ObjectID, if precondition: Precondition?, isSmall: Bool) -> HTTPRoute {
        writing(on: isSmall ? pools.smallPuts : pools.writers, bodyLimit: Limits.recordBytes) { body in
            let fields = try Self.parsing { try body.singleObject().fields }
            let outcome = try service.put(id, fields: fields, if: precondition, sharingCommit: isSmall)
            return try response(
                holding: outcome.values, tagged: EntityTags.tag(of: outcome.values), status: outcome.isNew ? 201 : 200)
        }
    }

    private func delete(_ id: ObjectID, erasing: Bool, if precondition: Precondition?) -> HTTPRoute {
        writing(bodyLimit: 0) { _ in
            try service.delete([id], erasing: erasing, if: precondition)
            return HTTPResponse(status: 204)
        }
    }

    /// A route that waits for its whole body, and then for its turn among the writes.
    private func writing(
        on pool: WorkerPool? = nil, bodyLimit: Int, _ write: @escaping @Sendable (ByteSource) throws -> HTTPResponse
    ) -> HTTPRoute {
        .answering(on: pool ?? pools.writers, bodyLimit: bodyLimit, spoolFolder: spoolFolder) { body in
            try write(body.source(spoolFolder: spoolFolder))
        }
    }

    private func response(holding values: JSONValue, tagged tag: String, status: Int = 200) throws -> HTTPResponse {
        var body = SpooledBody(folder: spoolFolder)
        try body.append(values.json)
        try body.append("\n")
        return body.response(status: status, type: "application/json").adding("ETag", tag)
    }

    /// A body that cannot be read is a bad request, where one that the store refuses is unprocessable.
    private static func parsing<Result>(_ read: () throws -> Result) throws -> Result {
        do {
            return try read()
        } catch let error as TidemarkError where error.code == .invalidData {
            throw HTTPResponse.problem(400, error.message)
        }
    }
}

import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkService
import TidemarkStore
import TidemarkSync

/// The routes for `/v1/objects/ENTITY/ID/PROPERTY`, which attach a file and read it.
struct FileRoutes: Sendable {
    /// curl sends this for any data, unless it is told otherwise.
    private static let formType: String = "application/x-www-form-urlencoded"

    let service: FileService
    let hub: HubContact
    let pools: SocketPools
    let spoolFolder: String?

    func route(_ place: FileService.Place, _ request: HTTPRequest) throws -> HTTPRoute {
        switch request.method {
        case "GET":
            _ = try QueryParameters(request, known: [])
            return HTTPRoute(decidedOn: pools.fileReads) {
                try get(FileResponse(of: service.file(at: place), to: request))
            }
        case "PUT":
            let type = request.headers["content-type"].flatMap { FileLabel.essence(of: $0) == Self.formType ? nil : $0 }
            let label = try FileLabel(type: type, name: QueryParameters(request, known: ["name"]).text("name"))
            let precondition = EntityTags(of: request).precondition { values in
                values[place.property].flatMap { FileReference($0) }.map(EntityTags.tag)
            }
            return HTTPRoute(decidedOn: pools.attaches) { try put(at: place, label: label, if: precondition) }
        default:
            throw HTTPResponse.notAllowed("GET, PUT")
        }
    }

    /// Refuses what it can before the body is read.
    private func put(at place: FileService.Place, label: FileLabel, if precondition: Precondition?) throws -> HTTPRoute
    {
        try service.checkAttaching(to: place, label: label, if: precondition)
        let limit = try service.sizeLimit()
        var route = HTTPRoute.answering(on: pools.attaches, bodyLimit: limit, spoolFolder: spoolFolder) { body in
            let name = "the request's body"
            let source =
                switch body {
                case .memory(let bytes): FileSource(bytes, named: name)
                case .spooled(let file): FileSource(file, named: name)
                }
            let outcome = try service.attach(source, to: place, label: label, if: precondition)
            return .json(outcome.reference.json, status: outcome.isNew ? 201 : 200)
                .adding("ETag", EntityTags.tag(of: outcome.reference))
        }
        route.outlivesClient = true
        return route
    }

    /// A file that must be fetched first waits on a pool of its own, so that a dead hub holds up no other read.
    private func get(_ response: FileResponse) throws -> HTTPRoute {
        guard try !response.isReadable() else {
            return .answering(on: pools.fileReads) { _ in
                response.streamed(on: pools.fileReads, spoolFolder: spoolFolder)
            }
        }
        var route = HTTPRoute(on: pools.fetches) { _, responder in
            let fetch = try FileFetch(response.file, configuration: hub.configuration())
            try responder.run(cancelledBy: fetch.cancel) { _ = try fetch.run() }
            responder.send(response.streamed(on: pools.fileReads, spoolFolder: spoolFolder))
        }
        // A video player asks for many ranges at once, and those wait for one fetch without taking a thread each.
        route.owner = WorkerPool.Owner(client: "", group: response.file.reference.hash)
        return route
    }
}

import TidemarkCore
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The hub's HTTP routes, and who may use them.
package final class HubServer: Sendable {
    private let hub: Hub
    private let requiresTokens: Bool
    private let waitingRoom: WaitingRoom
    /// Apart, so that pushes that wait for their turn hold up no pull.
    private let readers: WorkerPool = WorkerPool(name: "tidemark.hub.read", width: 4)
    private let writers: WorkerPool = WorkerPool(name: "tidemark.hub.write", width: 2)
    private let server: Locked<HTTPServer?> = Locked(nil)

    /// Serves until `stop()`.
    package init(storage: any HubStorage, on listener: Listener, requiresTokens: Bool) throws {
        hub = Hub(storage: storage)
        self.requiresTokens = requiresTokens
        waitingRoom = WaitingRoom(storage: storage)
        let started = try HTTPServer(on: listener, counting: ResponseCounts(), router: route)
        server.with { $0 = started }
    }

    package func stop() {
        waitingRoom.dismissAll()
        server.with { $0.take() }?.stop()
    }

    private func route(_ request: HTTPRequest) throws -> HTTPRoute {
        if request.path == ["healthz"] {
            guard ["GET", "HEAD"].contains(request.method) else { throw HTTPResponse.notAllowed("GET, HEAD") }
            return HTTPRoute(on: readers) { [hub] _, responder in
                _ = try Self.hidingStorageErrors { try hub.storage.read(space: "default") { $0.head } }
                responder.send(.json(["status": "ok", "protocol": JSONValue(Wire.version)]))
            }
        }
        let path = request.path
        guard path.count == 4, path[1] == "spaces", let operation = HubRequest.Operation(rawValue: path[3]) else {
            throw HTTPResponse.problem(404, "This Tidemark hub has no such route. Check the hub's address.")
        }
        guard path[0] == "v\(Wire.version)" else { throw Self.otherVersion }
        guard request.method == "POST" else { throw HTTPResponse.notAllowed("POST") }
        let space = path[2]
        guard Wire.isValidSpaceName(space) else { throw HTTPResponse.problem(400, Wire.spaceNameRule) }
        if requiresTokens { try authorise(request, operation, space: space) }
        return HTTPRoute(on: operation == .push ? writers : readers, bodyLimit: Wire.bodyBytes) {
            [self] body, responder in
            do {
                let request = try HubRequest(operation, decoding: body.bytes)
                let reply = try hub.answer(request, space: space)
                if operation == .wait, reply.knownPosition == nil, reply.head.position <= request.cursor {
                    return waitingRoom.hold(responder, for: request, space: space)
                }
                responder.send(Self.response { reply })
            } catch {
                responder.send(Self.response { throw error })
            }
        }
    }

    private func authorise(_ request: HTTPRequest, _ operation: HubRequest.Operation, space: String) throws {
        let token = request.bearerToken
        guard let grant = try Self.hidingStorageErrors({ try token.flatMap(hub.storage.grant(for:)) }) else {
            let cause = token == nil ? "This hub needs a token." : "This hub does not know the token."
            throw HTTPResponse.problem(401, cause).adding("WWW-Authenticate", "Bearer")
        }
        guard grant.space == space else {
            throw HTTPResponse.problem(403, "The token is for the space \(grant.space.quoted), not \(space.quoted).")
        }
        guard operation != .push || grant.role == .readWrite else {
            throw HTTPResponse.problem(403, "The token is read-only, so local writes cannot be sent.")
        }
    }

    /// The HTTP form of a reply, or of the failure to make one.
    static func response(_ reply: () throws -> HubReply) -> HTTPResponse {
        do {
            return HTTPResponse(type: Wire.mediaType, body: try hidingStorageErrors(reply).encoded())
        } catch let fault as Wire.Fault {
            return switch fault {
            case .foreign: .problem(400, "The body is no Tidemark message.")
            case .otherVersion: otherVersion
            case .tooLarge: .problem(413, "A message may inflate to \(Wire.bodyBytes >> 20) MiB. Send or ask for less.")
            case .malformed(let reason): .problem(400, "The message is malformed: \(reason).")
            }
        } catch {
            return HTTPResponse(error: error)
        }
    }

    /// The operator gets the details, which name the hub's files; a client gets only what it can act on.
    private static func hidingStorageErrors<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch let error as TidemarkError {
            Log.write(.error, error.message)
            throw error.code == .diskFull
                ? HTTPResponse.problem(507, "The hub's disk is full. Its operator must free some space.")
                : HTTPResponse.problem(503, "The hub cannot use its database. Its log says why.")
        }
    }

    private static var otherVersion: HTTPResponse {
        .problem(400, "This hub speaks version \(Wire.version) of the protocol. Upgrade the hub.")
    }
}

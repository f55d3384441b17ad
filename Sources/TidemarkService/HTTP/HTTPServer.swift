import CMicroHTTPD
import Glibc
import TidemarkBase
import TidemarkOS

/// An HTTP server on libmicrohttpd. One thread moves all bytes; handlers run on pools while their connection sleeps.
///
/// A request goes through `begin` (its headers), `admit` (its route or refusal), `receive` (each chunk
/// of its body) and `finish`, which hands it to its handler and later queues the response.
///
/// It is `Sendable` because its shared state is behind locks, and each `Call`, like the count of connections, is touched
/// only by the server's thread.
package final class HTTPServer: @unchecked Sendable {
    /// How many connections a server holds, and how much memory each may take.
    package struct Capacity: Sendable {
        /// For the programs of one machine, whose addresses may hold long conditions.
        package static let local: Capacity = Capacity(connections: 4096, bytesForEach: 32 << 10)
        /// For a hub, whose devices each keep a long poll open.
        package static let fleet: Capacity = Capacity(connections: 16_384, bytesForEach: 20 << 10)

        /// A request on a connection beyond these is answered with status 503.
        let connections: Int
        /// What libmicrohttpd may use for a connection's headers and buffers.
        let bytesForEach: Int
    }

    /// This many more connections are accepted, only to be told that the server is full.
    private static let spareConnections: Int = 1024
    private static let idleSeconds: UInt32 = 75
    /// A refused body up to this size is read and dropped, since a client that is cut off may never see the refusal.
    private static let maxDrainedBytes: Int = 64 << 20
    /// How long a stopping server waits for its last refusals to be sent.
    private static let farewellSeconds: Double = 0.1

    /// One request, from its headers to the end of its response.
    private final class Call {
        var isHead: Bool = false
        /// The size of the body according to `Content-Length`, or 0 without that header.
        var declaredBytes: Int = 0
        /// Whether the client sends its body only after a "100 Continue".
        var expectsContinue: Bool = false
        /// The body so far. It is nil until the request has a route, and after a refusal.
        var upload: Upload?
        /// The response that is sent once the rest of the body has been drained.
        var refusal: HTTPResponse?
        var drainedBytes: Int = 0
        /// Whether `finish` has been called before.
        var hasStoppedReading: Bool = false
        var responder: HTTPResponder?
    }

    /// The calls that have gone to a handler and not yet ended.
    private struct HandledCalls {
        var responders: [ObjectIdentifier: HTTPResponder] = [:]
        /// It turns false when the server stops, after which no connection may be suspended.
        var takesMore: Bool = true
    }

    private let router: @Sendable (HTTPRequest) throws -> HTTPRoute
    private let responses: ResponseCounts
    private let isOverTCP: Bool
    private let capacity: Capacity
    private let allowances: Allowances = Allowances()
    private var connections: Int = 0
    private let handled: Locked<HandledCalls> = Locked(HandledCalls())
    private let daemon: Locked<OpaquePointer?> = Locked(nil)

    /// Serves until `stop()`. `router` runs on the server's thread, so it must be quick; it refuses by throwing.
    /// `usesTLS` serves the certificate that `TLSIdentity` has loaded.
    package init(
        on listener: Listener, usesTLS: Bool = false, capacity: Capacity = .local, counting responses: ResponseCounts,
        router: @escaping @Sendable (HTTPRequest) throws -> HTTPRoute
    ) throws {
        self.router = router
        self.capacity = capacity
        self.responses = responses
        isOverTCP = listener.isTCP
        let socket = try listener.duplicate()
        let context = Unmanaged.passRetained(self)
        let started = tidemark_http_start(
            socket,
            { context, connection, path, method, _, data, size, slot in
                guard let context, let path, let method, let size, let slot else { return .NO }
                let server = HTTPServer.from(context)
                guard let known = slot.pointee else {
                    let call = Call()
                    slot.pointee = Unmanaged.passRetained(call).toOpaque()
                    return server.begin(call, String(cString: method), String(cString: path), on: connection)
                }
                let call = Unmanaged<Call>.fromOpaque(known).takeUnretainedValue()
                return server.advance(call, data: data, size: size, on: connection)
            },
            { context, _, slot, _ in
                guard let context, let known = slot?.pointee else { return }
                let call = Unmanaged<Call>.fromOpaque(known).takeRetainedValue()
                HTTPServer.from(context).handled.with { $0.responders[ObjectIdentifier(call)] = nil }
            },
            { context, _, _, change in
                guard let context else { return }
                let hasOpened = change == .CONNECTION_NOTIFY_STARTED
                HTTPServer.from(context).connections += hasOpened ? 1 : -1
            },
            usesTLS ? TLSIdentity.callback : nil, context.toOpaque(),
            UInt32(capacity.connections + Self.spareConnections), Self.idleSeconds, capacity.bytesForEach)
        guard let started else {
            context.release()
            throw TidemarkError(
                .unavailable, "The HTTP server did not start. Check the limits on open files and threads.")
        }
        daemon.with { $0 = started }
    }

    /// Gives handlers `graceSeconds` to answer. Then it answers the rest with 503, cancels their work, drops what is still
    /// queued, and closes every connection.
    package func stop(graceSeconds: Double = 1) {
        guard let started = daemon.with({ $0.take() }) else { return }
        for responder in handled.current.responders.values { responder.endStream() }
        waitForHandledCalls(seconds: graceSeconds)
        // libmicrohttpd aborts if it is stopped while a connection is suspended.
        handled.with { $0.takesMore = false }
        for responder in handled.current.responders.values {
            responder.send(Self.stopping)
            responder.endStream()
        }
        waitForHandledCalls(seconds: Self.farewellSeconds)
        MHD_stop_daemon(started)
        Unmanaged.passUnretained(self).release()
    }

    /// The answer to a request that a stopping server will not handle.
    package static var stopping: HTTPResponse {
        .problem(503, "The server is stopping. Try again shortly.")
    }

    /// The server that libmicrohttpd passes to each callback as its context.
    private static func from(_ context: UnsafeMutableRawPointer) -> HTTPServer {
        Unmanaged<HTTPServer>.fromOpaque(context).takeUnretainedValue()
    }

    private func waitForHandledCalls(seconds: Double) {
        let deadline = monotonicSeconds() + seconds
        while handled.with({ !$0.responders.isEmpty }), monotonicSeconds() < deadline {
            pause(seconds: 0.005)
        }
    }

    /// Routes a request whose headers have arrived.
    private func begin(
        _ call: Call, _ method: String, _ path: String, on connection: OpaquePointer?
    ) -> MHD_Result {
        call.isHead = method == "HEAD"
        guard connections <= capacity.connections else {
            let full = HTTPResponse.problem(
                503, "The server has its \(capacity.connections.grouped) connections. Try again shortly.")
            let refusal = full.adding("Retry-After", "5").adding("Connection", "close")
            return queue(refusal, for: call, on: connection)
        }
        do {
            let request = try HTTPRequest(method: method, escapedPath: path, connection: connection)
            if let length = request.headers["content-length"] {
                call.declaredBytes = Int(length) ?? .max
            }
            call.expectsContinue = request.headers["expect"] != nil
            return admit(call, .route(try router(request)), on: connection)
        } catch {
            return admit(call, .response(HTTPResponse(error: error)), on: connection)
        }
    }

    /// Handles each callback for a request after the first. It sets `size` to 0 to say that the data is taken.
    private func advance(
        _ call: Call, data: UnsafePointer<CChar>?, size: UnsafeMutablePointer<Int>,
        on connection: OpaquePointer?
    ) -> MHD_Result {
        // After a suspension at the headers, libmicrohttpd repeats that call.
        if call.upload == nil, let outcome = call.responder.take()?.outcome {
            return admit(call, outcome, on: connection)
        }
        guard size.pointee > 0 else { return finish(call, on: connection) }
        defer { size.pointee = 0 }
        return receive(UnsafeRawBufferPointer(start: data, count: size.pointee), for: call)
    }

    /// Prepares for the body: to collect it for a route, or to drain it before a refusal.
    private func admit(
        _ call: Call, _ outcome: HTTPResponder.Outcome, on connection: OpaquePointer?
    ) -> MHD_Result {
        switch outcome {
        case .response(let refusal):
            let isTooLargeToDrain = call.declaredBytes > Self.maxDrainedBytes
            if call.expectsContinue || isTooLargeToDrain {
                return queue(refusal, for: call, on: connection)
            }
            call.refusal = refusal
        case .route(let route):
            if case .decide(let decide) = route.action {
                return hand(call, to: route, on: connection) { responder in
                    responder.resume(with: .route(try decide()))
                }
            }
            do {
                call.upload = try Upload(for: route, declaredBytes: call.declaredBytes, allowances: allowances)
            } catch {
                return admit(call, .response(HTTPResponse(error: error)), on: connection)
            }
        }
        return .YES
    }

    /// Takes one chunk of the body. Returning `.NO` closes the connection.
    private func receive(_ chunk: UnsafeRawBufferPointer, for call: Call) -> MHD_Result {
        guard let upload = call.upload else {
            call.drainedBytes += chunk.count
            return call.drainedBytes > Self.maxDrainedBytes ? .NO : .YES
        }
        do {
            try upload.append(chunk)
        } catch {
            call.upload = nil
            call.refusal = HTTPResponse(error: error)
        }
        return .YES
    }

    /// Called once the body is whole, and again and again until a response is queued or the connection is suspended.
    private func finish(_ call: Call, on connection: OpaquePointer?) -> MHD_Result {
        if let refusal = call.refusal { return queue(refusal, for: call, on: connection) }
        if case .response(let response) = call.responder?.outcome {
            return queue(response, for: call, on: connection)
        }
        // Suspended at the first call, libmicrohttpd would read once more on waking, and drop a client that has ended its
        // own sending, as `nc -N` does.
        guard call.hasStoppedReading else {
            call.hasStoppedReading = true
            return .YES
        }
        guard let route = call.upload?.route, case .handle(let handle) = route.action,
            let body = call.upload?.takeBody()
        else { return .NO }
        return hand(call, to: route, on: connection) { responder in
            try Upload.lend(body, for: route) { try handle($0, responder) }
        }
    }

    /// Suspends the connection while `work` runs on the route's pool, unless nobody wants it when its turn comes.
    private func hand(
        _ call: Call, to route: HTTPRoute, on connection: OpaquePointer?,
        _ work: @escaping @Sendable (HTTPResponder) throws -> Void
    ) -> MHD_Result {
        let responder = handled.with { handled -> HTTPResponder? in
            guard handled.takesMore else { return nil }
            let responder = HTTPResponder(
                suspending: connection, isOverTCP: isOverTCP, spoolFolder: route.spoolFolder)
            handled.responders[ObjectIdentifier(call)] = responder
            return responder
        }
        guard let responder else { return queue(Self.stopping, for: call, on: connection) }
        call.responder = responder
        route.pool.run(for: route.owner) {
            let isWanted = route.outlivesClient ? responder.outcome == nil : !responder.isAbandoned
            guard isWanted else {
                let detail = "The connection was closed before its turn came. Try again."
                return responder.send(.problem(503, detail))
            }
            do {
                try work(responder)
            } catch {
                responder.send(HTTPResponse(error: error))
            }
        }
        return .YES
    }

    private func queue(
        _ response: HTTPResponse, for call: Call, on connection: OpaquePointer?
    ) -> MHD_Result {
        responses.note(status: response.status)
        return response.queue(on: connection, isHead: call.isHead)
    }
}

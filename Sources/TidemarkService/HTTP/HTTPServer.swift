import CMicroHTTPD
import Glibc
import TidemarkCore
import TidemarkOS

/// An HTTP server on libmicrohttpd. One thread moves all bytes; handlers run on pools while their connection sleeps.
///
/// It is `Sendable` because its shared state is behind locks, and each `Call`, like the count of connections, is touched
/// only by the server's thread.
package final class HTTPServer: @unchecked Sendable {
    package static let mostConnections: Int = 4096
    /// Taken only to be told that the server is full.
    private static let spareConnections: Int = 1024
    private static let idleSeconds: UInt32 = 75
    /// What libmicrohttpd may use for a connection's headers and buffers.
    private static let connectionBytes: Int = 32 << 10
    /// A refused body up to this size is read and dropped, since a client that is cut off may never see the refusal.
    private static let mostDrainedBytes: Int = 64 << 20

    private final class Call {
        var declaredBytes: Int = 0
        var awaitsConsent: Bool = false
        var upload: Upload?
        var refusal: HTTPResponse?
        var drained: Int = 0
        var responder: HTTPResponder?
    }

    private let router: @Sendable (HTTPRequest) throws -> HTTPRoute
    private let responses: ResponseCounts
    private let allowances: Allowances = Allowances()
    private var connections: Int = 0
    /// The calls that have gone to a handler and not yet ended, or nil once the server is stopping.
    private let suspended: Locked<[ObjectIdentifier: HTTPResponder]?> = Locked([:])
    private let daemon: Locked<OpaquePointer?> = Locked(nil)

    /// Serves until `stop()`. `router` runs on the server's thread, so it must be quick; it refuses by throwing.
    /// `usesTLS` serves the certificate that `TLSIdentity` has loaded.
    package init(
        on listener: Listener, usesTLS: Bool = false, counting responses: ResponseCounts,
        router: @escaping @Sendable (HTTPRequest) throws -> HTTPRoute
    ) throws {
        (self.router, self.responses) = (router, responses)
        let socket = try listener.duplicate()
        let context = Unmanaged.passRetained(self)
        let started = tidemark_http_start(
            socket,
            { context, connection, path, method, _, data, size, slot in
                guard let context, let path, let method, let size, let slot else { return .NO }
                let server = Unmanaged<HTTPServer>.fromOpaque(context).takeUnretainedValue()
                guard let known = slot.pointee else {
                    let call = Call()
                    slot.pointee = Unmanaged.passRetained(call).toOpaque()
                    return server.begin(call, String(cString: method), String(cString: path), on: connection)
                }
                let call = Unmanaged<Call>.fromOpaque(known).takeUnretainedValue()
                // After a suspension at the headers, libmicrohttpd repeats that call.
                if call.upload == nil, let outcome = call.responder.take()?.outcome {
                    return server.admit(call, outcome, on: connection)
                }
                guard size.pointee > 0 else { return server.finish(call, on: connection) }
                defer { size.pointee = 0 }
                return server.receive(UnsafeRawBufferPointer(start: data, count: size.pointee), for: call)
            },
            { context, _, slot, _ in
                guard let context, let known = slot?.pointee else { return }
                let call = Unmanaged<Call>.fromOpaque(known).takeRetainedValue()
                Unmanaged<HTTPServer>.fromOpaque(context).takeUnretainedValue().suspended.with {
                    $0?[ObjectIdentifier(call)] = nil
                }
            },
            { context, _, _, change in
                guard let context else { return }
                Unmanaged<HTTPServer>.fromOpaque(context).takeUnretainedValue().connections +=
                    change == .CONNECTION_NOTIFY_STARTED ? 1 : -1
            },
            usesTLS ? TLSIdentity.callback : nil, context.toOpaque(),
            UInt32(Self.mostConnections + Self.spareConnections), Self.idleSeconds, Self.connectionBytes)
        guard let started else {
            context.release()
            throw TidemarkError(.usage, "The HTTP server did not start. Check the limits on open files and threads.")
        }
        daemon.with { $0 = started }
    }

    /// Gives running handlers `graceSeconds` to answer, answers the rest with 503, and closes every connection.
    package func stop(graceSeconds: Double = 1) {
        guard let started = daemon.with({ $0.take() }) else { return }
        for responder in (suspended.current ?? [:]).values { responder.endStream() }
        let deadline = monotonicSeconds() + graceSeconds
        while suspended.current?.isEmpty == false, monotonicSeconds() < deadline { pause(seconds: 0.005) }
        // libmicrohttpd aborts if it is stopped while a connection is suspended.
        for responder in (suspended.with { $0.take() } ?? [:]).values {
            responder.send(Self.stopping)
            responder.endStream()
        }
        MHD_stop_daemon(started)
        Unmanaged.passUnretained(self).release()
    }

    package static var stopping: HTTPResponse { .problem(503, "The server is stopping. Try again shortly.") }

    private func begin(_ call: Call, _ method: String, _ path: String, on connection: OpaquePointer?) -> MHD_Result {
        guard connections <= Self.mostConnections else {
            let full = HTTPResponse.problem(
                503, "The server has its \(Self.mostConnections.grouped) connections. Try again shortly.")
            return queue(full.adding("Retry-After", "5").adding("Connection", "close"), on: connection)
        }
        do {
            let request = try HTTPRequest(method: method, escapedPath: path, connection: connection)
            call.declaredBytes = request.headers["content-length"].map { Int($0) ?? .max } ?? 0
            call.awaitsConsent = request.headers["expect"] != nil
            return admit(call, .route(try router(request)), on: connection)
        } catch {
            return admit(call, .response(HTTPResponse(error: error)), on: connection)
        }
    }

    private func admit(_ call: Call, _ outcome: HTTPResponder.Outcome, on connection: OpaquePointer?) -> MHD_Result {
        switch outcome {
        case .response(let refusal):
            if call.awaitsConsent || call.declaredBytes > Self.mostDrainedBytes {
                return queue(refusal, on: connection)
            }
            call.refusal = refusal
        case .route(let route):
            if case .decide(let decide) = route.action {
                return hand(call, to: route, on: connection) { $0.resume(with: .route(try decide())) }
            }
            do {
                call.upload = try Upload(for: route, declaredBytes: call.declaredBytes, allowances: allowances)
            } catch {
                return admit(call, .response(HTTPResponse(error: error)), on: connection)
            }
        }
        return .YES
    }

    private func receive(_ chunk: UnsafeRawBufferPointer, for call: Call) -> MHD_Result {
        guard let upload = call.upload else {
            call.drained += chunk.count
            return call.drained > Self.mostDrainedBytes ? .NO : .YES
        }
        do {
            try upload.append(chunk)
        } catch {
            (call.upload, call.refusal) = (nil, HTTPResponse(error: error))
        }
        return .YES
    }

    /// Called once the body is whole, and again when the handler has answered.
    private func finish(_ call: Call, on connection: OpaquePointer?) -> MHD_Result {
        if let refusal = call.refusal { return queue(refusal, on: connection) }
        if case .response(let response) = call.responder?.outcome { return queue(response, on: connection) }
        guard let upload = call.upload, case .handle(let handle) = upload.route.action else { return .NO }
        let body = upload.takeBody()
        return hand(call, to: upload.route, on: connection) { try handle(body, $0) }
    }

    /// Suspends the connection while `work` runs on the route's pool.
    private func hand(
        _ call: Call, to route: HTTPRoute, on connection: OpaquePointer?,
        _ work: @escaping @Sendable (HTTPResponder) throws -> Void
    ) -> MHD_Result {
        let responder = suspended.with { suspended -> HTTPResponder? in
            guard suspended != nil else { return nil }
            suspended?[ObjectIdentifier(call)] = HTTPResponder(suspending: connection)
            return suspended?[ObjectIdentifier(call)]
        }
        guard let responder else { return queue(Self.stopping, on: connection) }
        call.responder = responder
        route.pool.run(for: route.owner) {
            do { try work(responder) } catch { responder.send(HTTPResponse(error: error)) }
        }
        return .YES
    }

    private func queue(_ response: HTTPResponse, on connection: OpaquePointer?) -> MHD_Result {
        responses.note(status: response.status)
        let made: OpaquePointer?
        switch response.content {
        case .bytes(let body):
            made = body.withBuffer {
                MHD_create_response_from_buffer(
                    $0.count, UnsafeMutableRawPointer(mutating: $0.baseAddress), .RESPMEM_MUST_COPY)
            }
        case .file(let file):
            // libmicrohttpd closes the descriptor that it is given.
            let copy = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0)
            made = copy < 0 ? nil : MHD_create_response_from_fd64(UInt64(file.size ?? 0), copy)
        case .stream(let stream):
            made = stream.response(on: connection)
        }
        guard let made else { return .NO }
        defer { MHD_destroy_response(made) }
        for header in response.headers { MHD_add_response_header(made, header.name, header.value) }
        return MHD_queue_response(connection, UInt32(response.status), made)
    }
}

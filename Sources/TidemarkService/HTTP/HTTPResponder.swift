import CMicroHTTPD
import TidemarkOS

/// The way back to a client whose connection is suspended. Only the first outcome counts.
///
/// It is `Sendable` because the connection is touched once, under the lock, and libmicrohttpd lets any thread resume it.
package final class HTTPResponder: @unchecked Sendable {
    enum Outcome {
        case response(HTTPResponse)
        /// The request may go on to its body.
        case route(HTTPRoute)
    }

    private let connection: OpaquePointer?
    private let settled: Locked<Outcome?> = Locked(nil)

    init(suspending connection: OpaquePointer?) {
        self.connection = connection
        MHD_suspend_connection(connection)
    }

    var outcome: Outcome? { settled.current }

    package func send(_ response: HTTPResponse) { resume(with: .response(response)) }

    func resume(with outcome: Outcome) {
        settled.with { settled in
            guard settled == nil else { return }
            settled = outcome
            MHD_resume_connection(connection)
        }
    }

    func endStream() {
        if case .response(let response) = outcome, case .stream(let stream) = response.content { stream.end() }
    }
}

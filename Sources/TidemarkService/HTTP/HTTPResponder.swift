import CMicroHTTPD
import TidemarkOS

/// The way back to a client whose connection is suspended. Only the first response counts.
///
/// It is `Sendable` because the connection is touched once, under the lock, and libmicrohttpd lets any thread resume it.
package final class HTTPResponder: @unchecked Sendable {
    private let connection: OpaquePointer?
    private let sent: Locked<HTTPResponse?> = Locked(nil)

    init(suspending connection: OpaquePointer?) {
        self.connection = connection
        MHD_suspend_connection(connection)
    }

    var response: HTTPResponse? { sent.current }

    /// Answers with this if it has not answered, and ends its stream if it has one.
    func cutShort(with response: HTTPResponse) {
        send(response)
        endStream()
    }

    func endStream() { if case .stream(let stream) = response?.content { stream.end() } }

    package func send(_ response: HTTPResponse) {
        sent.with { sent in
            guard sent == nil else { return }
            sent = response
            MHD_resume_connection(connection)
        }
    }
}

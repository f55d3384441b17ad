import CMicroHTTPD
import Glibc
import TidemarkBase

extension HTTPResponse {
    /// The same response with its body within the limits of `SpooledBody`, or the error if there is no room for it.
    func waiting(in folder: String?) -> HTTPResponse {
        guard case .bytes(let body) = content else { return self }
        guard body.count > SpooledBody.uncountedBytes else { return self }
        do {
            let held = try SpooledBody.holding(body, folder: folder)
            var response = HTTPResponse(status: status, type: nil, content: .held(held))
            response.headers = headers
            return response
        } catch {
            return HTTPResponse(error: error)
        }
    }

    /// Hands the response to libmicrohttpd, which leaves out the body if the request's method is HEAD.
    func queue(on connection: OpaquePointer?, isHead: Bool) -> MHD_Result {
        guard let made = makeBody(on: connection) else { return .NO }
        defer { MHD_destroy_response(made) }
        // Even after HEAD it would send the last chunk of a body of unknown size, which the client takes for a response.
        if isHead, case .stream(let stream) = content, stream.length == nil { tidemark_http_avoid_chunks(made) }
        for header in headers { MHD_add_response_header(made, header.name, header.value) }
        return MHD_queue_response(connection, UInt32(status), made)
    }

    private func makeBody(on connection: OpaquePointer?) -> OpaquePointer? {
        switch content {
        case .bytes(let body):
            return body.withBuffer {
                MHD_create_response_from_buffer(
                    $0.count, UnsafeMutableRawPointer(mutating: $0.baseAddress), .RESPMEM_MUST_COPY)
            }
        case .held(let held):
            return Self.makeBody(of: held)
        case .stream(let stream):
            return stream.response(on: connection)
        }
    }

    /// Sends held bytes without copying them. They live until libmicrohttpd has done with them.
    private static func makeBody(of held: HeldBytes) -> OpaquePointer? {
        switch held.storage {
        case .memory(let bytes):
            let owner = Unmanaged.passRetained(held)
            let made = MHD_create_response_from_buffer_with_free_callback_cls(
                bytes.count, UnsafeMutableRawPointer(mutating: bytes.unsafeStart),
                { context in
                    if let context { Unmanaged<HeldBytes>.fromOpaque(context).release() }
                }, owner.toOpaque())
            if made == nil { owner.release() }
            return made
        case .spooled(let file):
            // libmicrohttpd closes the descriptor that it is given.
            let copy = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0)
            guard copy >= 0 else { return nil }
            let made = MHD_create_response_from_fd64(UInt64(held.count), copy)
            if made == nil { close(copy) }
            return made
        }
    }
}

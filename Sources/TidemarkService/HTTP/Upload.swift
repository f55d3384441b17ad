import TidemarkCore
import TidemarkOS

/// The body of one request as it arrives, within its route's limit and the server's memory.
final class Upload {
    /// Past this, a route that can spool does.
    private static let spoolAfterBytes: Int = 1 << 20

    let route: HTTPRoute
    private let freeBytes: Locked<Int>
    private var memory: [UInt8] = []
    private var reserved: Int = 0
    private var spool: File?
    private var received: Int = 0

    init(for route: HTTPRoute, declaredBytes: Int, freeBytes: Locked<Int>) throws {
        self.route = route
        self.freeBytes = freeBytes
        try check(size: declaredBytes)
    }

    deinit { freeBytes.with { $0 += reserved } }

    func append(_ chunk: UnsafeRawBufferPointer) throws {
        received += chunk.count
        try check(size: received)
        if let folder = route.spoolFolder, received > Self.spoolAfterBytes {
            do throws(SystemError) {
                if spool == nil { spool = try File.scratch(in: folder) }
                try spool?.write(Bytes(memory + chunk))
                memory = []
            } catch {
                throw error.explained(.store, "The request cannot be kept in \(folder)", remedy: "Check that folder.")
            }
            return
        }
        try freeBytes.with { free in
            guard free >= chunk.count else {
                throw HTTPResponse.problem(503, "The server is receiving too much at once. Try again shortly.")
                    .adding("Retry-After", "1")
            }
            free -= chunk.count
        }
        reserved += chunk.count
        memory.append(contentsOf: chunk)
    }

    func takeBody() -> HTTPBody {
        defer { memory = [] }
        spool?.rewind()
        return spool.map(HTTPBody.spooled) ?? .memory(Bytes(memory))
    }

    private func check(size: Int) throws {
        guard size > route.bodyLimit else { return }
        throw HTTPResponse.problem(
            413, "This route takes a body of at most \(route.bodyLimit.counting("byte")). Send less.")
    }
}

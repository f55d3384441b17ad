import TidemarkCore
import TidemarkOS

/// The body of one request as it arrives, within its route's limit and the server's memory.
final class Upload {
    /// Past this, a route that can spool does.
    private static let spoolAfterBytes: Int = 1 << 20

    let route: HTTPRoute
    private let allowances: Allowances
    private var memory: [UInt8] = []
    private var reserved: Int = 0
    private var spool: File?
    private var received: Int = 0

    init(for route: HTTPRoute, declaredBytes: Int, allowances: Allowances) throws {
        try allowances.take(requests: 1, for: route.owner.client)
        (self.route, self.allowances) = (route, allowances)
        try check(size: declaredBytes)
    }

    deinit { allowances.release(bytes: reserved, for: route.owner.client) }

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
        try allowances.take(bytes: chunk.count, for: route.owner.client)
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

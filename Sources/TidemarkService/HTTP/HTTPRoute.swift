/// What to do with a request, once its body has come.
package struct HTTPRoute: Sendable {
    enum Action: Sendable {
        case handle(@Sendable (HTTPBody, HTTPResponder) throws -> Void)
        case decide(@Sendable () throws -> HTTPRoute)
    }

    let pool: WorkerPool
    /// A named client gets a share of the pool, the connections and the memory for bodies.
    package var owner: WorkerPool.Owner = WorkerPool.Owner()
    private(set) var bodyLimit: Int = 0
    private(set) var spoolFolder: String?
    let action: Action

    /// `handle` runs on `pool`, and answers through the responder, at once or later. With `spoolFolder`, a large body
    /// goes to a scratch file there.
    package init(
        on pool: WorkerPool, bodyLimit: Int = 0, spoolFolder: String? = nil,
        handle: @escaping @Sendable (HTTPBody, HTTPResponder) throws -> Void
    ) {
        (self.pool, self.bodyLimit, self.spoolFolder, action) = (pool, bodyLimit, spoolFolder, .handle(handle))
    }

    /// A route that is chosen on `pool` before the body is read, as when that takes a look at a database.
    package init(decidedOn pool: WorkerPool, _ decide: @escaping @Sendable () throws -> HTTPRoute) {
        (self.pool, action) = (pool, .decide(decide))
    }

    /// A route whose handler returns its response.
    package static func answering(
        on pool: WorkerPool, bodyLimit: Int = 0, spoolFolder: String? = nil,
        _ answer: @escaping @Sendable (HTTPBody) throws -> HTTPResponse
    ) -> HTTPRoute {
        HTTPRoute(on: pool, bodyLimit: bodyLimit, spoolFolder: spoolFolder) { $1.send(try answer($0)) }
    }
}

import TidemarkOS

/// A handle that lends a private context to one closure at a time.
///
/// Managed objects are not `Sendable`, so the compiler keeps them inside the closure. The handle is `Sendable` because
/// its context is reached only under its lock.
public final class BackgroundContext: @unchecked Sendable {
    private var context: Context
    /// A child shares the lock and the queue with its parent, since it reads the parent's objects.
    private let lock: Lock
    private let queue: Turnstile
    /// The container's limit on threads.
    private let threads: Turnstile

    init(
        _ context: Context, threads: Turnstile, lock: Lock = Lock(recursive: true),
        queue: Turnstile = Turnstile(places: 1)
    ) {
        self.context = context
        self.threads = threads
        self.lock = lock
        self.queue = queue
    }

    /// A child's objects go with it, and that must not happen while its parent is in use on another thread.
    deinit {
        guard let parent = context.parent else { return }
        // Overwriting the reference releases the child under the lock.
        lock.holding { context = parent }
    }

    /// A handle for a child of this context, on the same queue.
    public func newChildContext() -> BackgroundContext {
        lock.holding { BackgroundContext(context.newChildContext(), threads: threads, lock: lock, queue: queue) }
    }

    /// Runs `body` on the context's private queue, after the closures that were given before it.
    ///
    /// If the task is cancelled, a wait for the queue or for the store's lock throws `CancellationError`, and so do fetches,
    /// imports and batch operations. A save that need not wait is made all the same.
    @discardableResult
    public func perform<Result: Sendable>(_ body: @escaping @Sendable (Context) throws -> Result) async throws -> Result
    {
        try await queue.run(thenPassing: threads) { try self.performAndWait(body) }
    }

    /// Runs `body` on this thread once the context is free. It may be called from inside another call.
    @discardableResult
    public func performAndWait<Result: Sendable>(_ body: @Sendable (Context) throws -> Result) rethrows -> Result {
        try lock.holding { try body(context) }
    }
}

import Glibc
import TidemarkBase

/// A pthread mutex, because Thread Sanitizer reports false races on `Synchronization.Mutex`. It is `Sendable` because
/// its only state is the mutex.
package final class Lock: @unchecked Sendable {
    private let mutex: UnsafeMutablePointer<pthread_mutex_t> = .allocate(capacity: 1)

    /// A recursive lock may be taken again by the thread that holds it.
    package init(recursive: Bool = false) {
        var attributes = pthread_mutexattr_t()
        pthread_mutexattr_init(&attributes)
        let kind = recursive ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_NORMAL
        pthread_mutexattr_settype(&attributes, Int32(kind))
        pthread_mutex_init(mutex, &attributes)
        pthread_mutexattr_destroy(&attributes)
    }

    deinit {
        pthread_mutex_destroy(mutex)
        mutex.deallocate()
    }

    /// Waits for the lock, and holds it while `body` runs.
    package func holding<Result, Failure>(
        _ body: () throws(Failure) -> Result
    ) throws(Failure) -> Result {
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        return try body()
    }

    /// The same, but the wait ends with `CancellationError` if this thread's task is cancelled.
    package func holdingUnlessCancelled<Result>(_ body: () throws -> Result) throws -> Result {
        guard let cancellation = Cancellation.current else { return try holding(body) }
        while !take(withinSeconds: Cancellation.secondsBetweenLooks) { try cancellation.check() }
        defer { pthread_mutex_unlock(mutex) }
        return try body()
    }

    private func take(withinSeconds seconds: Double) -> Bool {
        var deadline = timespec()
        clock_gettime(CLOCK_REALTIME, &deadline)
        let nanoseconds = deadline.tv_nsec + Int(seconds * 1e9)
        deadline.tv_sec += nanoseconds / 1_000_000_000
        deadline.tv_nsec = nanoseconds % 1_000_000_000
        return pthread_mutex_timedlock(mutex, &deadline) == 0
    }
}

/// A value that threads share. It is `Sendable` because the value is reached only while the lock is held.
package final class Locked<Value>: @unchecked Sendable {
    private let lock: Lock = Lock()
    private var value: Value

    package init(_ value: Value) { self.value = value }

    /// Runs `body` with the value to itself. It must not use this `Locked` again, which would deadlock.
    package func with<Result, Failure>(
        _ body: (inout Value) throws(Failure) -> Result
    ) throws(Failure) -> Result {
        try lock.holding { () throws(Failure) in try body(&value) }
    }

    /// A copy of the value, which another thread may change straight afterwards.
    package var current: Value { with { $0 } }
}

import Dispatch
import TidemarkBase
import TidemarkOS

/// Lets small writes that come at once share one commit, and so one wait for the disk.
///
/// One of the waiting threads leads: it runs every waiting write in a `WriteSession`, in the order in which they came. Each is
/// still all or nothing by itself, and none returns before the commit is on the disk.
package final class SharedCommits: Sendable {
    /// Only the leader touches a write while that write's own thread waits for `signal`.
    private final class Write: @unchecked Sendable {
        /// Nil once it is done.
        var body: ((Transaction) throws -> Void)?
        var error: (any Error)?
        let signal: DispatchSemaphore = DispatchSemaphore(value: 0)

        init(_ body: @escaping (Transaction) throws -> Void) { self.body = body }
    }

    private let store: Store
    /// The first is the leader's. Each has a thread, so the callers' threads bound the list.
    private let waiting: Locked<[Write]> = Locked([])

    package init(in store: Store) { self.store = store }

    /// Commits all that `body` writes, or nothing of it if it throws. It may run on another thread.
    package func write<Result>(_ body: @escaping @Sendable (Transaction) throws -> Result) throws -> Result {
        var result: Result?
        let write = Write { result = try body($0) }
        let isFirst = waiting.with { writes in
            writes.append(write)
            return writes.count == 1
        }
        if !isFirst { write.signal.wait() }
        if write.body != nil { lead(with: write) }
        if let error = write.error { throw error }
        guard let result else { preconditionFailure("a write ends with a result or an error") }
        return result
    }

    private func lead(with own: Write) {
        var group = [own]
        do {
            try store.commit { session in
                // More may have come during the wait for the lock.
                group = waiting.current
                for write in group {
                    do { try session.write { try write.body?($0) } } catch { write.error = error }
                }
                // A full disk ends the whole session, and says more than that it has ended.
                if !session.isOpen, let cause = group.compactMap(\.error).first(where: Self.isOfStore) { throw cause }
            }
        } catch {
            // Even a refusal may rest on an earlier write of the group, which has now been taken back.
            for write in group { write.error = error }
        }
        for write in group { write.body = nil }
        let nextLeader = waiting.with { writes in
            writes.removeFirst(group.count)
            return writes.first
        }
        nextLeader?.signal.signal()
        for write in group.dropFirst() { write.signal.signal() }
    }

    private static func isOfStore(_ error: any Error) -> Bool {
        [.store, .diskFull].contains((error as? TidemarkError)?.code)
    }
}

import CMicroHTTPD
import TidemarkCore
import TidemarkOS

/// A response body without an end. The next piece is made only once the client has taken the last, so a slow client costs
/// one piece of memory and no thread.
///
/// It is `Sendable` because its state is behind a lock, and libmicrohttpd lets any thread resume a connection.
package final class HTTPStream: @unchecked Sendable {
    private struct State {
        var unread: Bytes = ""
        var connection: OpaquePointer?
        var isSuspended: Bool = false
        var isProducing: Bool = false
        /// Whether there may be a piece that no run of `produce` has looked for.
        var isDue: Bool = true
        var isEnded: Bool = false
    }

    private let pool: WorkerPool
    private let produce: @Sendable () throws -> Bytes?
    private let state: Locked<State> = Locked(State())

    /// `produce` runs on `pool`, one call at a time. It returns a piece, which may be empty, or nil to sleep until `wake()`.
    package init(on pool: WorkerPool, produce: @escaping @Sendable () throws -> Bytes?) {
        (self.pool, self.produce) = (pool, produce)
    }

    package func wake() { update { $0.isDue = true } }

    func end() { update { $0.isEnded = true } }

    func response(on connection: OpaquePointer?) -> OpaquePointer? {
        state.with { $0.connection = connection }
        let context = Unmanaged.passRetained(self)
        let response = MHD_create_response_from_callback(
            .max, 16 << 10,
            { context, _, buffer, capacity in
                context.map {
                    Unmanaged<HTTPStream>.fromOpaque($0).takeUnretainedValue().fill(
                        UnsafeMutableRawBufferPointer(start: buffer, count: capacity))
                } ?? -1
            }, context.toOpaque(), { $0.map { Unmanaged<HTTPStream>.fromOpaque($0).release() } })
        if response == nil { context.release() }
        return response
    }

    /// Returns how many bytes it gave, 0 after suspending the connection, or libmicrohttpd's -1 for the end.
    private func fill(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
        var count = 0
        update { state in
            count = min(buffer.count, state.unread.count)
            state.unread.slice(0..<count).withBuffer(buffer.copyMemory)
            state.unread = count == state.unread.count ? "" : state.unread.slice(from: count)
            guard count == 0 else { return }
            guard !state.isEnded else { return count = -1 }
            MHD_suspend_connection(state.connection)
            state.isSuspended = true
        }
        return count
    }

    /// Changes the state, and then resumes the connection or asks for a piece if it waits for one.
    private func update(_ change: (inout State) -> Void) {
        let produces = state.with { state in
            change(&state)
            guard state.isSuspended else { return false }
            guard state.unread.isEmpty, !state.isEnded else {
                state.isSuspended = false
                MHD_resume_connection(state.connection)
                return false
            }
            guard state.isDue, !state.isProducing else { return false }
            (state.isDue, state.isProducing) = (false, true)
            return true
        }
        guard produces else { return }
        pool.run { [self] in
            let piece = Result(catching: produce)
            if case .failure(let error) = piece { Log.write(.warning, "A stream was ended: \(error)") }
            update { state in
                state.isProducing = false
                switch piece {
                case .success(let bytes?): (state.unread, state.isDue) = (bytes, true)
                case .success(nil): break
                case .failure: state.isEnded = true
                }
            }
        }
    }
}

import CMicroHTTPD
import TidemarkBase
import TidemarkOS

/// A response body that is long or has no end. The next piece is made only once the client has taken the last, so a slow client costs
/// one piece, within the limits of `SpooledBody`, and no thread.
///
/// It is `Sendable` because its state is behind a lock, and libmicrohttpd lets any thread resume a connection.
package final class HTTPStream: @unchecked Sendable {
    private struct State {
        /// The parts of the piece that are left, of which none is empty.
        var unread: [HeldBytes] = []
        var offsetInFirstPart: Int = 0
        var connection: OpaquePointer?
        var isSuspended: Bool = false
        var isProducing: Bool = false
        /// Whether there may be a piece that no run of `produce` has looked for.
        var isDue: Bool = true
        var isEnded: Bool = false
    }

    /// libmicrohttpd's MHD_CONTENT_READER_END_OF_STREAM and MHD_CONTENT_READER_END_WITH_ERROR, which Swift does not import.
    private static let ending: Int = -1
    private static let failure: Int = -2

    /// Nil if it has no end. A client notices if a body ends short of its length.
    let length: Int?
    private let pool: WorkerPool
    private let produce: @Sendable () throws -> [HeldBytes]?
    private let state: Locked<State> = Locked(State())

    /// `produce` runs on `pool`, one call at a time. It returns the parts of a piece, which may be none, or nil to sleep
    /// until `wake()`.
    package init(on pool: WorkerPool, length: Int? = nil, produce: @escaping @Sendable () throws -> [HeldBytes]?) {
        self.length = length
        self.pool = pool
        self.produce = produce
    }

    /// Says that there may be something new to send. Any thread may call it.
    package func wake() { update { $0.isDue = true } }

    /// Ends the body once the client has taken the current piece.
    func end() { update { $0.isEnded = true } }

    /// Makes libmicrohttpd's response, which keeps this stream alive.
    func response(on connection: OpaquePointer?) -> OpaquePointer? {
        state.with { $0.connection = connection }
        let context = Unmanaged.passRetained(self)
        let response = MHD_create_response_from_callback(
            length.map(UInt64.init) ?? .max, length == nil ? 16 << 10 : 64 << 10,
            { context, _, buffer, capacity in
                guard let context else { return HTTPStream.failure }
                let stream = Unmanaged<HTTPStream>.fromOpaque(context).takeUnretainedValue()
                return stream.fill(UnsafeMutableRawBufferPointer(start: buffer, count: capacity))
            },
            context.toOpaque(),
            { context in
                if let context { Unmanaged<HTTPStream>.fromOpaque(context).release() }
            })
        if response == nil { context.release() }
        return response
    }

    /// Returns how many bytes it gave, 0 after suspending the connection, `ending` or `failure`.
    private func fill(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
        var result = 0
        update { state in
            if let part = state.unread.first {
                result = Self.copy(part, from: state.offsetInFirstPart, to: buffer)
                state.offsetInFirstPart += max(result, 0)
                guard state.offsetInFirstPart == part.count else { return }
                state.unread.removeFirst()
                state.offsetInFirstPart = 0
            } else if state.isEnded {
                result = Self.ending
            } else {
                MHD_suspend_connection(state.connection)
                state.isSuspended = true
            }
        }
        return result
    }

    private static func copy(
        _ part: HeldBytes, from offset: Int, to buffer: UnsafeMutableRawBufferPointer
    ) -> Int {
        do {
            let bytes = try part.read(from: offset, limit: buffer.count)
            bytes.withBuffer(buffer.copyMemory)
            return bytes.isEmpty ? failure : bytes.count
        } catch {
            Log.write(.warning, "A stream was ended: \(error)")
            return failure
        }
    }

    /// Changes the state, and then resumes the connection or asks for a piece if it waits for one.
    private func update(_ change: (inout State) -> Void) {
        let needsPiece = state.with { state in
            change(&state)
            guard state.isSuspended else { return false }
            let hasSomethingToSend = !state.unread.isEmpty || state.isEnded
            if hasSomethingToSend {
                state.isSuspended = false
                MHD_resume_connection(state.connection)
                return false
            }
            guard state.isDue, !state.isProducing else { return false }
            state.isDue = false
            state.isProducing = true
            return true
        }
        if needsPiece {
            pool.run { [self] in producePiece() }
        }
    }

    private func producePiece() {
        // A stopping server ends its streams while they wait for their turn.
        guard !state.with(\.isEnded) else { return }
        do {
            let parts = try produce()
            update { state in
                state.isProducing = false
                guard let parts else { return }
                state.unread = parts.filter { $0.count > 0 }
                state.isDue = true
            }
        } catch {
            Log.write(.warning, "A stream was ended: \(error)")
            update { state in
                state.isProducing = false
                state.isEnded = true
            }
        }
    }
}

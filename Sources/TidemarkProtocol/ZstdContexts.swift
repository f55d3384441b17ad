import CZstd
import Synchronization

/// A few of zstd's contexts, kept between messages.
///
/// Making one asks the processor what it can do. In a virtual machine that takes longer than packing a small message.
final class ZstdContexts: Sendable {
    /// A context belongs to one thread at a time.
    private struct Context: @unchecked Sendable {
        let pointer: OpaquePointer
    }

    static let compressing: ZstdContexts = ZstdContexts(make: { ZSTD_createCCtx() }, free: { ZSTD_freeCCtx($0) })
    static let inflating: ZstdContexts = ZstdContexts(make: { ZSTD_createDCtx() }, free: { ZSTD_freeDCtx($0) })

    private static let maxIdle: Int = 4
    /// A context grows with its messages, so one that has had a larger one is not kept.
    private static let maxKeptMessageBytes: Int = 64 << 10

    private let make: @Sendable () -> OpaquePointer?
    private let free: @Sendable (OpaquePointer) -> Void
    private let idle: Mutex<[Context]> = Mutex([])

    private init(make: @escaping @Sendable () -> OpaquePointer?, free: @escaping @Sendable (OpaquePointer) -> Void) {
        self.make = make
        self.free = free
    }

    /// Lends a context for a message that has this size when it is inflated.
    func lend<Result>(forBytes bytes: Int, _ body: (OpaquePointer) throws(Wire.Fault) -> Result) throws(Wire.Fault)
        -> Result
    {
        guard let pointer = idle.withLock({ $0.popLast() })?.pointer ?? make() else { throw .tooLarge }
        defer {
            let isKept = bytes <= Self.maxKeptMessageBytes && keep(Context(pointer: pointer))
            if !isKept { free(pointer) }
        }
        return try body(pointer)
    }

    private func keep(_ context: Context) -> Bool {
        idle.withLock { contexts in
            guard contexts.count < Self.maxIdle else { return false }
            contexts.append(context)
            return true
        }
    }
}

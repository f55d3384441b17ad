import CVector
import Glibc

/// An immutable run of bytes that slices without copying and compares as SQLite does.
///
/// Ids, names and values use it instead of `String`, which compares by canonical equivalence. A slice keeps its whole
/// buffer alive, so use `detached()` for one that is kept for long. It is `Sendable` because nothing writes to the
/// buffer once it is filled.
@usableFromInline
package struct Bytes: @unchecked Sendable {
    /// What keeps the memory alive. It is nil for a literal, a constant and a borrowed view.
    @usableFromInline let owner: AnyObject?
    @usableFromInline let start: UnsafePointer<UInt8>
    @usableFromInline package let count: Int

    @inlinable
    init(owner: AnyObject?, start: UnsafePointer<UInt8>, count: Int) {
        self.owner = owner
        self.start = start
        self.count = count
    }

    /// Allocates `capacity` bytes, of which `fill` initialises as many as it returns.
    @inlinable
    package init<Failure>(
        capacity: Int, fill: (UnsafeMutableRawBufferPointer) throws(Failure) -> Int
    ) throws(Failure) {
        let storage = ManagedBuffer<Void, UInt8>.create(minimumCapacity: Swift.max(capacity, 1)) { _ in }
        let start = storage.withUnsafeMutablePointerToElements { $0 }
        let count = try fill(UnsafeMutableRawBufferPointer(start: start, count: capacity))
        precondition(count >= 0 && count <= capacity)
        self.init(owner: storage, start: start, count: count)
    }

    package init(copying source: UnsafeRawBufferPointer) {
        self.init(capacity: source.count) { target in
            target.copyMemory(from: source)
            return source.count
        }
    }

    /// A view that keeps nothing alive, so copying it counts no reference. It is for the loops over every value of a bulk
    /// operation, which must not let it outlive the memory.
    @inlinable
    package init(unsafelyBorrowing source: UnsafeRawBufferPointer) {
        guard let base = source.baseAddress else {
            self = ""
            return
        }
        self.init(owner: nil, start: base.assumingMemoryBound(to: UInt8.self), count: source.count)
    }

    /// These bytes as a view that keeps nothing alive. See `init(unsafelyBorrowing:)`.
    @inlinable package var unsafelyBorrowed: Bytes { Bytes(owner: nil, start: start, count: count) }

    /// The first eight bytes as a number that orders as they do, which settles most comparisons of ids.
    @inlinable
    package var sortPrefix: UInt64 {
        withBuffer { buffer in
            if buffer.count >= 8 { return UInt64(bigEndian: buffer.loadUnaligned(as: UInt64.self)) }
            var padded: UInt64 = 0
            for offset in 0..<8 {
                let byte = offset < buffer.count ? buffer[offset] : 0
                padded = padded << 8 | UInt64(byte)
            }
            return padded
        }
    }

    package init(_ array: [UInt8]) {
        self = array.withUnsafeBytes { Bytes(copying: $0) }
    }

    /// One byte that is never freed, so that threads can share it without counting references.
    package init(constant byte: UInt8) {
        let start = UnsafeMutablePointer<UInt8>.allocate(capacity: 1)
        start.initialize(to: byte)
        self.init(owner: nil, start: start, count: 1)
    }

    package init(_ text: String) {
        var text = text
        self = text.withUTF8 { Bytes(copying: UnsafeRawBufferPointer($0)) }
    }

    /// Calls `body` with the bytes, which stay valid only until it returns.
    @inlinable
    package func withBuffer<Result, Failure>(
        _ body: (UnsafeRawBufferPointer) throws(Failure) -> Result
    ) throws(Failure) -> Result {
        defer { extendLifetime(owner) }
        return try body(UnsafeRawBufferPointer(start: start, count: count))
    }

    /// The address of the first byte, for a C call. The caller keeps `self` alive while it is in use.
    @inlinable package var unsafeStart: UnsafePointer<UInt8> { start }

    /// The bytes as UTF-8, with U+FFFD for what is not.
    @inlinable package var string: String { withBuffer { String(decoding: $0, as: UTF8.self) } }

    package var isValidUTF8: Bool {
        withBuffer { buffer in
            let isASCII = buffer.reduce(0, |) < 0x80
            return isASCII || String(validating: buffer, as: UTF8.self) != nil
        }
    }

    /// Returns a copy that keeps no larger buffer alive.
    package func detached() -> Bytes { withBuffer { Bytes(copying: $0) } }

    /// Returns a part that shares these bytes' buffer. Its indexes start at zero.
    @inlinable
    package func slice(_ range: Range<Int>) -> Bytes {
        precondition(range.lowerBound >= 0 && range.upperBound <= count)
        return Bytes(owner: owner, start: start + range.lowerBound, count: range.count)
    }

    @inlinable package func slice(from offset: Int) -> Bytes { slice(offset..<count) }

    /// Negative, zero or positive, as `memcmp`, with a prefix before what extends it.
    @inlinable
    package func compare(_ other: Bytes) -> Int {
        defer { extendLifetime((owner, other.owner)) }
        let order = memcmp(start, other.start, Swift.min(count, other.count))
        return order != 0 ? Int(order) : count - other.count
    }

    /// Returns the offset of the first such byte.
    @inlinable
    package func offset(of byte: UInt8) -> Int? {
        withBuffer { _ in
            guard let found = memchr(start, Int32(byte), count) else { return nil }
            return UnsafeRawPointer(found) - UnsafeRawPointer(start)
        }
    }

    /// Whether `run` occurs in these bytes. An empty run always does.
    package func contains(run: Bytes) -> Bool { offset(ofRun: run) != nil }

    /// Returns the offset at which `run` first occurs.
    package func offset(ofRun run: Bytes) -> Int? {
        guard !run.isEmpty else { return 0 }
        let offset = withBuffer { text in
            run.withBuffer { tidemark_find(text.baseAddress, text.count, $0.baseAddress, $0.count) }
        }
        return offset < 0 ? nil : offset
    }

    /// FNV-1a. It is stored, so unlike `hashValue` it is equal in every process.
    package var fingerprint: UInt64 {
        withBuffer { $0.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 } }
    }
}

extension Bytes: RandomAccessCollection {
    @inlinable package var startIndex: Int { 0 }
    @inlinable package var endIndex: Int { count }

    @inlinable
    package subscript(index: Int) -> UInt8 {
        precondition(index >= 0 && index < count)
        defer { extendLifetime(owner) }
        return start[index]
    }
}

extension Bytes: Hashable, Comparable {
    @inlinable
    package static func == (left: Bytes, right: Bytes) -> Bool { left.count == right.count && left.compare(right) == 0 }

    @inlinable package static func < (left: Bytes, right: Bytes) -> Bool { left.compare(right) < 0 }

    @usableFromInline package func hash(into hasher: inout Hasher) { hasher.combine(folded) }

    /// It is random in each process, so that nobody can prepare ids whose hashes collide.
    private static let secret: (seed: UInt64, multiplier: UInt64) = (
        .random(in: .min ... .max), .random(in: .min ... .max)
    )

    /// The bytes as one word, by wide multiplications under a secret of this process: far quicker than SipHash over all.
    var folded: UInt64 {
        withBuffer { buffer in
            var state = Self.secret.seed &+ UInt64(buffer.count)
            var offset = 0
            func mix(_ word: UInt64) {
                let multiplier = Self.secret.multiplier | 1 << 63 | 1
                let product = (state ^ word).multipliedFullWidth(by: multiplier)
                state = product.high ^ product.low
            }
            while offset + 8 <= buffer.count {
                mix(buffer.loadUnaligned(fromByteOffset: offset, as: UInt64.self))
                offset += 8
            }
            mix(buffer[offset...].reduce(0) { $0 << 8 | UInt64($1) })
            return state
        }
    }
}

extension Bytes: ExpressibleByStringLiteral, CustomStringConvertible {
    @inlinable
    package init(stringLiteral text: StaticString) {
        self.init(owner: nil, start: text.utf8Start, count: text.utf8CodeUnitCount)
    }

    @usableFromInline package var description: String { string }
}

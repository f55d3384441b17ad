import CSodium
import Dispatch
import TidemarkBase

/// Works out the hash of a file a piece at a time. It can be saved, so that another process goes on with it.
package final class ContentHasher {
    private static let stateBytes: Int = crypto_generichash_statebytes()
    private static let sealBytes: Int = 16
    private static let minBytesForTwoThreads: Int = 256 << 10

    /// libsodium's state, which must lie at a multiple of 64.
    private let state: UnsafeMutableRawPointer = .allocate(byteCount: stateBytes, alignment: 64)

    package init() {
        _ = isSodiumStarted
        crypto_generichash_init(OpaquePointer(state), nil, 0, FileHash.length)
    }

    /// Returns nil if the state is damaged, or if another build of libsodium saved it, which may lay it out otherwise.
    package convenience init?(resuming saved: Bytes) {
        let contents = Array(saved.prefix(Self.stateBytes))
        guard saved.elementsEqual(contents + Self.seal(of: contents)), contents.count == Self.stateBytes else {
            return nil
        }
        self.init()
        state.copyMemory(from: contents, byteCount: contents.count)
    }

    deinit { state.deallocate() }

    package static func hash(of bytes: Bytes) -> FileHash {
        let hasher = ContentHasher()
        hasher.add(bytes)
        return hasher.finish()
    }

    package func add(_ bytes: Bytes) {
        crypto_generichash_update(OpaquePointer(state), bytes.unsafeStart, UInt64(bytes.count))
        extendLifetime(bytes)
    }

    /// Adds bytes, on a second thread if they are many, while this one does `work`. That must not touch the hasher.
    package func add(_ bytes: Bytes, during work: () throws -> Void) rethrows {
        guard bytes.count >= Self.minBytesForTwoThreads else {
            add(bytes)
            return try work()
        }
        nonisolated(unsafe) let hasher = self
        let hashing = DispatchGroup()
        DispatchQueue(label: "tidemark.hasher").async(group: hashing) { hasher.add(bytes) }
        defer { hashing.wait() }
        try work()
    }

    /// What `init(resuming:)` takes.
    package var saved: Bytes {
        let contents = Array(UnsafeRawBufferPointer(start: state, count: Self.stateBytes))
        return Bytes(contents + Self.seal(of: contents))
    }

    /// Nothing may be added afterwards.
    package func finish() -> FileHash {
        FileHash { digest in
            guard let target = digest.baseAddress?.assumingMemoryBound(to: UInt8.self) else { return }
            crypto_generichash_final(OpaquePointer(state), target, digest.count)
        }
    }

    private static func seal(of contents: [UInt8]) -> [UInt8] {
        let build = String(cString: sodium_version_string()) + " \(Int.bitWidth)"
        return blake2b(contents + build.utf8, length: sealBytes)
    }
}

/// A number that shows accidental damage to some bytes: SipHash-2-4 under a key of zeros, read as little-endian.
package func checksum(of bytes: Bytes) -> Int {
    let key = [UInt8](repeating: 0, count: crypto_shorthash_keybytes())
    var sum = [UInt8](repeating: 0, count: crypto_shorthash_bytes())
    crypto_shorthash(&sum, bytes.unsafeStart, UInt64(bytes.count), key)
    extendLifetime(bytes)
    return sum.reversed().reduce(0) { $0 << 8 | Int($1) }
}

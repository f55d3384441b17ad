import CSodium
import TidemarkBase

/// One key of a keyring, which seals values with libsodium's XChaCha20-Poly1305. `docs/formats.md` has the layout of a box.
///
/// The nonce is a keyed hash of the value and its place. So equal values in one place seal to equal bytes, and no two messages
/// share a nonce.
package final class SealingKey: Sendable {
    package static let secretBytes: Int = 32

    private static let idBytes: Int = 4
    private static let nonceBytes: Int = 24
    private static let tagBytes: Int = 16
    /// A value is padded to a multiple of this.
    private static let blockBytes: Int = 32

    /// It names the key in a box, and says nothing about the secret.
    package let id: UInt32
    package let secret: [UInt8]
    private let cipherKey: [UInt8]
    private let nonceKey: [UInt8]

    /// A new, random key.
    package convenience init() {
        _ = isSodiumStarted
        var secret = [UInt8](repeating: 0, count: Self.secretBytes)
        crypto_kdf_keygen(&secret)
        self.init(checkedSecret: secret)
    }

    /// Nil unless the secret has `secretBytes`.
    package convenience init?(secret: [UInt8]) {
        guard secret.count == Self.secretBytes else { return nil }
        _ = isSodiumStarted
        self.init(checkedSecret: secret)
    }

    private init(checkedSecret secret: [UInt8]) {
        func subkey(_ number: UInt64) -> [UInt8] {
            var subkey = [UInt8](repeating: 0, count: Self.secretBytes)
            crypto_kdf_derive_from_key(&subkey, Self.secretBytes, number, "tidemark", secret)
            return subkey
        }
        self.secret = secret
        cipherKey = subkey(1)
        nonceKey = subkey(2)
        id = Self.id(at: Bytes(subkey(3)))
    }

    /// The id of the key that a box names, or nil if it is too short to be a box.
    package static func id(in box: Bytes) -> UInt32? {
        box.count >= idBytes + nonceBytes + blockBytes + tagBytes ? id(at: box) : nil
    }

    private static func id(at start: Bytes) -> UInt32 { start.prefix(idBytes).reduce(0) { $0 << 8 | UInt32($1) } }

    /// Seals a value so that it opens only in this place. No place may be the start of another.
    package func seal(_ value: Bytes, in place: [UInt8]) -> Bytes {
        let paddedCount = (value.count / Self.blockBytes + 1) * Self.blockBytes
        var message = [UInt8](capacity: place.count + paddedCount)
        message.append(contentsOf: place)
        message.append(bytes: value)
        message.append(contentsOf: repeatElement(0, count: paddedCount - value.count))
        var box = [UInt8](repeating: 0, count: Self.idBytes + Self.nonceBytes + paddedCount + Self.tagBytes)
        withUnsafeBytes(of: id.bigEndian) { box.replaceSubrange(..<Self.idBytes, with: $0) }
        message.withUnsafeMutableBufferPointer { message in
            box.withUnsafeMutableBufferPointer { box in
                guard let start = message.baseAddress, let nonce = box.baseAddress?.advanced(by: Self.idBytes) else {
                    return
                }
                let padded = start + place.count
                sodium_pad(nil, padded, value.count, Self.blockBytes, paddedCount)
                crypto_generichash(nonce, Self.nonceBytes, start, UInt64(message.count), nonceKey, nonceKey.count)
                crypto_aead_xchacha20poly1305_ietf_encrypt(
                    nonce + Self.nonceBytes, nil, padded, UInt64(paddedCount), start, UInt64(place.count), nil, nonce,
                    cipherKey)
            }
        }
        return Bytes(box)
    }

    /// The value in a box, or nil unless this key sealed it in this place. It ignores which key the box names.
    package func open(_ box: Bytes, in place: [UInt8]) -> Bytes? {
        guard Self.id(in: box) != nil else { return nil }
        defer { extendLifetime(box) }
        let nonce = box.unsafeStart + Self.idBytes
        let sealedCount = box.count - Self.idBytes - Self.nonceBytes
        var padded = [UInt8](repeating: 0, count: sealedCount - Self.tagBytes)
        let status = crypto_aead_xchacha20poly1305_ietf_decrypt(
            &padded, nil, nil, nonce + Self.nonceBytes, UInt64(sealedCount), place, UInt64(place.count), nonce,
            cipherKey)
        var count = 0
        guard status == 0, sodium_unpad(&count, padded, padded.count, Self.blockBytes) == 0 else { return nil }
        return Bytes(padded).slice(0..<count)
    }
}

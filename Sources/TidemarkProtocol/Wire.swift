import CZstd
import TidemarkBase

/// The envelope of every request and reply, and the protocol's limits. `docs/protocol.md` is the specification.
///
/// A body is a magic word, a version, and one zstd frame that holds a JSON header and then objects. No body inflates
/// past `bodyBytes`, whatever it claims.
package enum Wire {
    /// The envelope's version. The protocol grows by `Capabilities` and by new members of headers, which leave it as it is.
    package static let version: UInt8 = 1
    package static let mediaType: String = "application/vnd.tidemark"
    /// The limit on a body, as sent and once inflated.
    package static let bodyBytes: Int = 64 << 20
    /// The limit on a header.
    package static let headerBytes: Int = 1 << 20
    /// The limit on one object. A page that passes its budget by one object then still fits a body.
    package static let objectBytes: Int = Limits.objectBytes
    /// The largest budget of a page.
    package static let pageBytes: Int = 4 << 20
    package static let maxPushedObjects: Int = 50_000
    /// The limit on the objects of a role's push, and on the receipts of its page. A header may name each of them twice.
    package static let maxObjectsOfARole: Int = 20_000
    /// How long a hub holds a long poll at the longest, which is below the usual timeout of a proxy.
    package static let maxWaitSeconds: Int = 45
    /// How many displaced versions one header may name.
    package static let maxDisplacedVersions: Int = 4096

    private static let magic: Bytes = "TDMK"
    private static let maxExcerptScalars: Int = 300

    /// Why some bytes are no message that this build can read.
    package enum Fault: Error, Equatable {
        /// It does not even start as a message, as when a captive portal answers.
        case foreign
        case otherVersion(UInt8)
        case tooLarge
        case malformed(String)
    }

    /// The greatest time that a hub takes in a stamp. No real clock reaches it, and since it moves with the hub's clock,
    /// a stamp that was taken can always be raised.
    package static func latestStampTime(at now: Instant) -> UInt64 {
        (1 << 62) + UInt64(clamping: now.microseconds)
    }

    /// The start of a text that travels for a person to read, made safe to print.
    static func excerpt(of text: String) -> String {
        String(text.unicodeScalars.prefix(maxExcerptScalars)).printable()
    }

    /// The size that a body says it will inflate to, which its first 32 bytes tell. Nil if it is no message.
    package static func inflatedSize(ofBodyStarting start: Bytes) -> Int? {
        guard start.count > magic.count else { return nil }
        return statedSize(of: start.slice(from: magic.count + 1)).map { Int(clamping: $0) }
    }

    package static func isValidSpaceName(_ name: String) -> Bool {
        func isLetterOrDigit(_ byte: UInt8) -> Bool {
            let lowerCase = byte | 0x20
            return byte.isDigit || (UInt8(ascii: "a")...UInt8(ascii: "z")).contains(lowerCase)
        }
        guard name.utf8.count <= 64, let first = name.utf8.first else { return false }
        guard isLetterOrDigit(first) else { return false }
        return name.utf8.allSatisfy { isLetterOrDigit($0) || "._-".utf8.contains($0) }
    }

    /// What `isValidSpaceName` asks for, in words for a person.
    package static let spaceNameRule: String =
        "A space's name has up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit."

    /// Makes a body of a header and encoded objects. `level` is zstd's, where 0 stands for its default.
    package static func pack(header: JSONValue, objects: Bytes, level: Int32 = 0) throws(Fault) -> Bytes {
        var plain = [UInt8](capacity: header.json.count + objects.count + 8)
        plain.append(sized: header.json)
        plain.append(bytes: objects)
        let prefix = Array(magic) + [version]
        return try Bytes(capacity: prefix.count + ZSTD_compressBound(plain.count)) { buffer throws(Fault) in
            buffer.copyBytes(from: prefix)
            let frame = UnsafeMutableRawBufferPointer(rebasing: buffer[prefix.count...])
            let size = try ZstdContexts.compressing.lend(forBytes: plain.count) { context in
                ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters)
                ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1)
                ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level)
                return ZSTD_compress2(context, frame.baseAddress, frame.count, plain, plain.count)
            }
            try check(zstdResult: size)
            return prefix.count + size
        }
    }

    /// Takes a body apart. `WireObject.all(in:)` reads and checks the objects.
    static func unpack(_ body: Bytes) throws(Fault) -> (header: Header, objects: Bytes) {
        guard body.count > magic.count, body.starts(with: magic) else { throw .foreign }
        guard body[magic.count] == version else { throw .otherVersion(body[magic.count]) }
        var reader = ByteReader(try inflate(body.slice(from: magic.count + 1)))
        guard let text = try? reader.sized(), text.count <= headerBytes,
            let fields = try? text.jsonFields()
        else {
            throw .malformed("the header is no JSON object of at most 1 MiB")
        }
        return (Header(fields: fields), reader.bytes.slice(from: reader.offset))
    }

    private static func check(zstdResult result: Int) throws(Fault) {
        guard ZSTD_isError(result) != 0 else { return }
        throw .malformed(String(cString: ZSTD_getErrorName(result)))
    }

    private static func statedSize(of frame: Bytes) -> UInt64? {
        let stated = frame.withBuffer { ZSTD_getFrameContentSize($0.baseAddress, $0.count) }
        // zstd's two greatest values stand for "unknown" and "error".
        return stated < .max - 1 ? UInt64(stated) : nil
    }

    /// A frame must state its size, so one that would inflate past the limit is refused before any work.
    private static func inflate(_ frame: Bytes) throws(Fault) -> Bytes {
        guard let stated = statedSize(of: frame) else {
            throw .malformed("it is no zstd frame that states its content size")
        }
        guard stated <= bodyBytes else { throw .tooLarge }
        return try Bytes(capacity: Int(stated)) { buffer throws(Fault) in
            let size = try ZstdContexts.inflating.lend(forBytes: buffer.count) { context in
                frame.withBuffer {
                    ZSTD_decompressDCtx(context, buffer.baseAddress, buffer.count, $0.baseAddress, $0.count)
                }
            }
            try check(zstdResult: size)
            return size
        }
    }
}

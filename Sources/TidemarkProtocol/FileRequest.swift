import TidemarkBase
import TidemarkMerge

/// What a replica asks of its hub about files. This is the one place that encodes and decodes it.
///
/// One request may carry many small files, or one part of a large one. It has the envelope of any other message, with the
/// bytes of the parts in place of objects.
package struct FileRequest: Sendable {
    /// The raw value is the last segment of the request's path.
    package enum Operation: String, CaseIterable, Sendable {
        case upload, download
    }

    /// A run of one file's bytes, which is sent or asked for. An empty one only asks how the hub stands to the file.
    package struct Part: Sendable {
        package let hash: FileHash
        /// The whole file's, in an upload.
        package var size: Int = 0
        package var offset: Int = 0
        package var length: Int = 0
        /// An object that refers to the file, by which a role shows that the file is in its scope.
        package var referrer: ObjectKey?

        package init(of hash: FileHash) { self.hash = hash }

        package var end: Int { offset + length }
        /// Whether an upload of it would make the file whole.
        package var isLast: Bool { end == size }
    }

    /// The limit on the bytes of all parts. With its header, a request then fits nginx's default limit of a mebibyte.
    package static let maxBytes: Int = 896 << 10
    package static let maxParts: Int = 512
    /// The limit on a body, as sent and once inflated.
    package static let bodyBytes: Int = 2 << 20
    /// Most files are compressed already, and this level of zstd is the quickest to find that out.
    static let compressionLevel: Int32 = 1

    package let operation: Operation
    /// The hub's latest commit of files that the replica has heard of.
    package let checkpoint: Checkpoint
    /// It keeps this replica's unfinished uploads apart from those of others with the same token.
    package var replica: UInt64 = 0
    package var parts: [Part] = []
    /// In an upload, the bytes of the parts, one after another.
    package var bytes: Bytes = ""

    package init(_ operation: Operation, checkpoint: Checkpoint) {
        self.operation = operation
        self.checkpoint = checkpoint
    }

    package func path(space: String) -> String { "/v\(Wire.version)/spaces/\(space)/\(operation.rawValue)" }

    package func encoded() throws(Wire.Fault) -> Bytes {
        var header = HeaderWriter(capabilities: [])
        header.add("place", JSONValue(checkpoint))
        if operation == .upload { header.add("replica", JSONValue(replica.hexadecimal)) }
        header.add("parts", list: parts.map(\.json))
        return try Wire.pack(header: header.json, objects: bytes, level: Self.compressionLevel)
    }

    package init(_ operation: Operation, decoding body: Bytes) throws(Wire.Fault) {
        guard Wire.inflatedSize(ofBodyStarting: body) ?? 0 <= Self.bodyBytes else { throw .tooLarge }
        let (header, bytes) = try Wire.unpack(body)
        self.operation = operation
        self.bytes = bytes
        checkpoint = try header.optional("place", \.checkpoint) ?? .start
        replica = try header.optional("replica") { $0.string.flatMap { UInt64($0, radix: 16) } } ?? 0
        parts = try header.list("parts", Part.init(json:))
        try checkParts()
    }

    private func checkParts() throws(Wire.Fault) {
        guard parts.count <= Self.maxParts, Set(parts.map(\.hash)).count == parts.count else {
            throw .malformed("it has up to \(Self.maxParts) parts, each of another file")
        }
        let length = parts.reduce(0) { $0 + $1.length }
        guard length <= Self.maxBytes else { throw .tooLarge }
        guard bytes.count == (operation == .upload ? length : 0) else {
            throw .malformed("its bytes are not as many as its parts say")
        }
        guard operation == .download || parts.allSatisfy({ $0.end <= $0.size }) else {
            throw .malformed("a part reaches past the end of its file")
        }
    }
}

extension FileRequest.Part {
    fileprivate var json: JSONValue {
        var members = HeaderWriter(capabilities: [])
        members.add("hash", JSONValue(hash.description))
        members.add(nonzero: ["size": size, "offset": offset, "length": length])
        if let referrer { members.add("object", [JSONValue(referrer.entity.string), JSONValue(referrer.id.string)]) }
        return members.json
    }

    fileprivate init?(json: JSONValue) {
        do {
            let members = try Header(nested: json)
            self.init(of: try members.required("hash") { $0.string.flatMap { FileHash(digits: Bytes($0)) } })
            size = try members.count("size")
            offset = try members.count("offset")
            length = try members.count("length")
            referrer = try members.optional("object") { value in
                guard let names = value.all(\.string), names.count == 2 else { return nil }
                return ObjectKey(entity: Bytes(names[0]), id: Bytes(names[1]))
            }
        } catch {
            return nil
        }
    }
}

/// What a property holds in place of a photo, a receipt or a video. The bytes travel beside the objects.
///
/// A reference is an ordinary value, so it merges, conflicts and exports like any other. Its JSON is
/// `{"$file": "HASH", "size": 48213, "type": "image/jpeg", "name": "till.jpg"}`.
///
///     receipt.photo = try container.files.add(contentsOf: url)
///     try context.save()
public struct FileReference: Hashable, Sendable {
    package let content: FileHash
    /// The number of bytes.
    public let size: Int
    /// The media type, such as `image/jpeg`. Another device may have written any text here.
    public var type: String
    /// What its author called the file. Another device may have written any text here, so never use it as a path.
    public var name: String?

    /// The content's BLAKE2b hash of 256 bits, in hexadecimal. Equal content has an equal hash.
    public var hash: String { content.description }

    package init(content: FileHash, size: Int, label: FileLabel) {
        self.content = content
        self.size = size
        type = label.type
        name = label.name
    }

    /// Reads a property's value, and returns nil unless it is a well-formed reference.
    public init?(_ json: JSONValue) {
        guard json.json.isObject, let fields = try? json.json.jsonFields() else { return nil }
        func member(_ name: Bytes) -> JSONValue { JSONValue(canonical: fields[name] ?? .null) }
        guard let digits = member("$file").string, let content = FileHash(digits: Bytes(digits)) else { return nil }
        guard let size = member("size").integer, size >= 0 else { return nil }
        let areTexts = [member("type"), member("name")].allSatisfy { $0.isNull || $0.json.isString }
        guard areTexts else { return nil }
        self.content = content
        self.size = size
        type = member("type").string ?? FileLabel.unknownType
        name = member("name").string
    }

    /// The value to give a property.
    public var json: JSONValue {
        ["$file": JSONValue(hash), "size": JSONValue(size), "type": JSONValue(type), "name": JSONValue(orNull: name)]
    }

    /// What a message calls the file.
    package var title: String { "the file \(name?.quoted ?? String(hash.prefix(12)))" }
}

extension FileReference: Codable {
    private enum CodingKeys: String, CodingKey {
        case hash = "$file"
        case size, type, name
    }

    /// Reads the members of `json`.
    public init(from decoder: any Decoder) throws {
        let members = try decoder.container(keyedBy: CodingKeys.self)
        size = try members.decode(Int.self, forKey: .size)
        type = try members.decodeIfPresent(String.self, forKey: .type) ?? FileLabel.unknownType
        name = try members.decodeIfPresent(String.self, forKey: .name)
        guard let content = FileHash(digits: Bytes(try members.decode(String.self, forKey: .hash))), size >= 0 else {
            throw DecodingError.dataCorruptedError(
                forKey: .hash, in: members, debugDescription: "A reference has 64 hexadecimal digits and a size.")
        }
        self.content = content
    }

    /// Writes the members of `json`.
    public func encode(to encoder: any Encoder) throws {
        var members = encoder.container(keyedBy: CodingKeys.self)
        try members.encode(hash, forKey: .hash)
        try members.encode(size, forKey: .size)
        try members.encode(type, forKey: .type)
        try members.encode(name, forKey: .name)
    }
}

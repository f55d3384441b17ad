import CSodium
import Tidemark
import TidemarkOS

/// Decides which object a record is.
final class Identity {
    private static let mostRememberedRepeats: Int = 100_000

    private let keyFields: [Bytes]
    private let hashesIDs: Bool
    private let hasSeen: (ObjectKey) throws -> Bool
    private let surroundings: Surroundings
    private var invented: Int = 0
    /// For content that has come more than once, the number to try next. It only saves lookups, so it may be dropped.
    private var nextRepeat: [Bytes: UInt64] = [:]

    init(options: ImportOptions, surroundings: Surroundings, hasSeen: @escaping (ObjectKey) throws -> Bool) {
        keyFields = options.key.map { Bytes($0) }
        hashesIDs = options.hashesIDs
        self.hasSeen = hasSeen
        self.surroundings = surroundings
    }

    /// Whether a field of this name is the id when nothing says otherwise.
    static func isUsualKey(_ name: Bytes) -> Bool {
        let letters = name.count == 3 && name[0] == "_" ? name.slice(from: 1) : name
        return letters.count == 2 && (letters[0] | 0x20) == "i" && (letters[1] | 0x20) == "d"
    }

    var notices: [String] {
        guard invented > 0 else { return [] }
        return [
            "\(invented.counting("record")) had no id and got a new one, so importing again would add duplicates. "
                + "Name the identifying field with --key, or pass --hash-id."
        ]
    }

    func id(of record: Record) throws -> Bytes { try givenID(of: record) ?? newID(for: record) }

    /// With a model, the entity's key comes first.
    func id(of given: Record, as entity: Entity) throws -> Bytes {
        var record = given
        record.entity = entity.originalName
        guard record.id == nil, !entity.key.isEmpty else { return entity.canonicalID(try id(of: record)) }
        let values = try entity.key.compactMap { attribute -> AttributeType.Value? in
            guard let json = record.fields[attribute.shownName] ?? record.fields[attribute.originalName], !json.isNull
            else { return nil }
            guard let value = attribute.readingInput(json) else {
                throw TidemarkError(
                    .invalidData,
                    "\(entity.name), \(attribute.name): \(json.string.excerpt) is not \(attribute.columnType.expectation)."
                )
            }
            return value
        }
        if values.count == entity.key.count { return entity.id(ofKey: values) }
        let id = try givenID(of: record) ?? (entity.idAttribute == nil ? nil : newID(for: record))
        guard values.isEmpty, let id, entity.keyValues(of: id) != nil else {
            throw TidemarkError(
                .invalidData, "this \(entity.name) lacks its key, \(entity.key.map(\.shownName).listed()). Fill it in.")
        }
        return entity.canonicalID(id)
    }

    private func givenID(of record: Record) throws -> Bytes? {
        try record.id ?? (keyFields.isEmpty ? usualID(in: record.fields) : chosenID(in: record.fields))
    }

    private func newID(for record: Record) throws -> Bytes {
        if hashesIDs { return try contentID(of: record) }
        invented += 1
        return surroundings.newUUID()
    }

    private func usualID(in fields: [Field]) throws -> Bytes? {
        if let value = fields["id"], !value.isNull { return try id(from: Field(name: "id", value: value)) }
        return try fields.filter { Self.isUsualKey($0.name) && !$0.value.isNull }.min { $0.name < $1.name }.map(
            id(from:))
    }

    private func chosenID(in fields: [Field]) throws -> Bytes? {
        var parts: [Bytes] = []
        for name in keyFields {
            guard let value = fields[name], !value.isNull else {
                if hashesIDs { return nil }
                throw TidemarkError(
                    .invalidData,
                    "the key field \(name.quoted) is missing or null. Fill it in, or pass --hash-id for such records."
                        + (fields[name] == nil ? name.string.suggestion(among: fields.map(\.name.string)) : ""))
            }
            parts.append(try id(from: Field(name: name, value: value)))
        }
        return .id(ofParts: parts)
    }

    private func id(from field: Field) throws -> Bytes {
        if let id = field.value.asID { return id }
        throw TidemarkError(
            .invalidData,
            "\(field.name.quoted) is \(field.value.string.excerpt), but an id must be a string or a number. "
                + "Name another field with --key.")
    }

    /// The first id of this content's series that no earlier record of the import has taken.
    private func contentID(of record: Record) throws -> Bytes {
        let content = Bytes(jsonObject: record.fields.sorted { $0.name < $1.name })
        let first = Self.hashedID(of: content, number: 0)
        let series = Bytes(Array(first) + record.entity)
        var number = nextRepeat[series] ?? 0
        var id = number == 0 ? first : Self.hashedID(of: content, number: number)
        while try hasSeen(ObjectKey(entity: record.entity, id: id)) {
            number += 1
            id = Self.hashedID(of: content, number: number)
        }
        if number > 0 {
            if nextRepeat.count >= Self.mostRememberedRepeats { nextRepeat.removeAll() }
            nextRepeat[series] = number + 1
        }
        return id
    }

    /// BLAKE2b-128 of the number and the content, as a version 8 UUID. Devices must agree on it, so it never changes.
    private static func hashedID(of content: Bytes, number: UInt64) -> Bytes {
        var input = [UInt8](capacity: content.count + 8)
        input.append(fixed: number)
        input.append(bytes: content)
        var digest = [UInt8](repeating: 0, count: 16)
        crypto_generichash(&digest, digest.count, input, UInt64(input.count), nil, 0)
        let halves = [digest[..<8], digest[8...]].map { $0.reduce(UInt64(0)) { $0 << 8 | UInt64($1) } }
        return .uuid(high: halves[0], low: halves[1], version: 8)
    }
}

import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkMerge
import TidemarkModel

/// Decides which object a record is.
///
/// The id is the first of these that there is: the one that the input's shape gives, the model's
/// key, the fields of `--key`, the usual key field, a hash of where the record is nested, a hash of
/// its content with `--hash-id`, and a new one. All but the last are the same on every device.
final class IDResolver {
    /// Where a nested record lies, which names it if it has no key.
    struct Nesting {
        let parent: ObjectKey
        let relationship: Property
        let position: Int

        /// Whether the record is a member of a one-to-many, and so holds the link to its parent.
        var childHoldsLink: Bool { relationship.isMany && relationship.inverse.isToOne }
    }

    private static let maxRememberedRepeats: Int = 100_000

    private let keyFields: [Bytes]
    private let hashesIDs: Bool
    /// Whether an earlier record of this import was this object.
    private let hasSeen: (ObjectKey) throws -> Bool
    /// What new ids are derived from.
    private let salt: Bytes
    /// How many records have been given a new id.
    private var invented: Int = 0
    /// The fields that may identify the first of those.
    private var likelyKey: String?
    /// The first id that is written like `1.0`.
    private var fractionalID: Bytes?
    /// For content that has come more than once, the number to try next. It only saves lookups, so
    /// it may be dropped.
    private var nextRepeat: [Bytes: UInt64] = [:]

    init(options: ImportOptions, salt: Bytes, hasSeen: @escaping (ObjectKey) throws -> Bool) {
        keyFields = options.key.map { Bytes($0) }
        hashesIDs = options.hashesIDs
        self.salt = salt
        self.hasSeen = hasSeen
    }

    var notices: [String] {
        var notices: [String] = []
        if invented > 0 {
            let example = likelyKey.map { ", such as --key \($0)" } ?? " with --key"
            notices.append(
                "\(invented.counting("record")) had no id and got a new one, so importing again would add duplicates. "
                    + "Name the identifying field\(example), or pass --hash-id.")
        }
        if let fractionalID {
            notices.append(
                "The id \(fractionalID.quoted) is kept as it is written, so it is another object than the whole number. "
                    + "If that is not meant, write ids as whole numbers, or declare the key an integer in a model.")
        }
        return notices
    }

    /// The id of a record where there is no model.
    func id(of record: Record) throws -> Bytes {
        try givenID(of: record, isNested: false) ?? newID(for: record, entity: record.entity)
    }

    /// With a model, the entity's key comes first. `key` has the values of those of its attributes
    /// that the record has.
    func id(of record: Record, as entity: Entity, key: [AttributeType.Value], nesting: Nesting?)
        throws -> Bytes
    {
        if let id = record.id { return entity.canonicalID(id) }
        if !key.isEmpty, key.count == entity.key.count { return entity.id(ofKey: key) }
        var id =
            try key.isEmpty && !hasOddID(record, as: entity)
            ? givenID(of: record, isNested: nesting != nil) : record.compositeID
        let acceptsMadeUpID = entity.key.isEmpty || entity.idAttribute != nil
        if id == nil, acceptsMadeUpID {
            id = try nesting.map(Self.id(at:)) ?? newID(for: record, entity: entity.originalName)
        }
        guard let id, entity.key.isEmpty || entity.keyValues(of: id) != nil else {
            throw TidemarkError(
                .invalidData,
                "this \(entity.name) lacks its key, \(entity.key.map(\.presentName).listed()). "
                    + "Fill it in, or name its field in the attribute's jsonKey."
            )
        }
        return entity.canonicalID(id)
    }

    /// Whether its field `id` can be no id, and the model says that it is only a value, by declaring it as JSON.
    private func hasOddID(_ record: Record, as entity: Entity) -> Bool {
        guard keyFields.isEmpty, entity.key.isEmpty, let field = record.fields.usualKey, field.value.asUsableID == nil
        else { return false }
        return entity.property(matching: field.name.string)?.property.type == .json
    }

    /// The id that the record itself holds, if any. `--key` does not apply to nested records.
    private func givenID(of record: Record, isNested: Bool) throws -> Bytes? {
        if let id = record.id { return id }
        guard keyFields.isEmpty || isNested else { return try chosenID(in: record.fields) }
        return try record.compositeID ?? record.fields.usualKey.map(id(from:))
    }

    private func newID(for record: Record, entity: Bytes) throws -> Bytes {
        if hashesIDs { return try contentID(of: record, entity: entity) }
        if invented == 0 { likelyKey = record.fields.likelyKey }
        invented += 1
        return Self.hashedID(of: salt, number: UInt64(invented), version: 4)
    }

    /// The id from the fields of `--key`, or nil if one is missing and the content may name the
    /// record.
    private func chosenID(in fields: [Field]) throws -> Bytes? {
        var parts: [Bytes] = []
        for name in keyFields {
            guard let value = try fields[name] ?? fields.value(ofNameLike: name) ?? fields.value(atDottedPath: name),
                !value.isNull
            else {
                if hashesIDs { return nil }
                let isAbsent = fields[name] == nil
                let hint = isAbsent ? name.string.suggestion(among: fields.map(\.name.string)) : ""
                throw TidemarkError(
                    .invalidData,
                    "the key field \(name.quoted) is missing or null. "
                        + "Fill it in, or pass --hash-id for such records.\(hint)")
            }
            parts.append(try id(from: Field(name: name, value: value)))
        }
        return .id(ofParts: parts)
    }

    private func id(from field: Field) throws -> Bytes {
        if let id = field.value.asID {
            if fractionalID == nil, id.isWholeNumberWithFraction { fractionalID = id.detached() }
            return id
        }
        throw TidemarkError(
            .invalidData,
            "\(field.name.quoted) is \(field.value.string.excerpt), but an id must be a string or a number. "
                + "Name another field with --key.")
    }

    /// The first id of this content's series that no earlier record of the import has taken.
    private func contentID(of record: Record, entity: Bytes) throws -> Bytes {
        let content = Bytes(jsonObject: record.fields.sorted { $0.name < $1.name })
        let first = Self.hashedID(of: content, number: 0)
        let series = Bytes(Array(first) + entity)
        var number = nextRepeat[series] ?? 0
        var id = number == 0 ? first : Self.hashedID(of: content, number: number)
        while try hasSeen(ObjectKey(entity: entity, id: id)) {
            number += 1
            id = Self.hashedID(of: content, number: number)
        }
        if number > 0 {
            if nextRepeat.count >= Self.maxRememberedRepeats { nextRepeat.removeAll() }
            nextRepeat[series] = number + 1
        }
        return id
    }

    private static func id(at nesting: Nesting) -> Bytes {
        let path = [nesting.parent.entity, nesting.parent.id, nesting.relationship.originalName]
        return hashedID(
            of: Bytes(jsonArray: path.map(\.jsonString)), number: UInt64(nesting.position))
    }

    /// BLAKE2b-128 of the number and the content, as a UUID. Devices must agree on it, so it never
    /// changes.
    private static func hashedID(of content: Bytes, number: UInt64, version: UInt64 = 8) -> Bytes {
        var input = [UInt8](capacity: content.count + 8)
        input.append(fixed: number)
        input.append(bytes: content)
        let digest = blake2b(input, length: 16)
        let high = digest[..<8].reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
        let low = digest[8...].reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
        return .uuid(high: high, low: low, version: version)
    }
}

extension Bytes {
    /// This JSON as an id, if a store would take it.
    package var asUsableID: Bytes? {
        guard let id = asID, (1...Limits.idBytes).contains(id.count) else { return nil }
        return id
    }

    /// Whether it is written like `1.0`, as a spreadsheet or pandas may write an id.
    var isWholeNumberWithFraction: Bool {
        count > 2 && self[count - 1] == "0" && self[count - 2] == "." && slice(0..<count - 2).asInteger != nil
    }

    /// Whether a field of this name is the id when nothing says otherwise.
    package var isUsualKeyName: Bool {
        let letters = count == 3 && self[0] == "_" ? slice(from: 1) : self
        return letters.count == 2 && (letters[0] | 0x20) == "i" && (letters[1] | 0x20) == "d"
    }
}

extension [Field] {
    /// The fields that look as if they identify a record, as `--key` takes them.
    var likelyKey: String? {
        let names = filter { $0.value.asID != nil }.map(\.name.string)
        for key in [
            ["pk", "sk"], ["pk"], ["uuid"], ["guid"], ["key"], ["sku"], ["number"], ["code"], ["slug"], ["isbn"],
            ["email"],
        ] {
            let found = key.compactMap { wanted in names.first { $0.lowercased() == wanted } }
            if found.count == key.count { return found.joined(separator: ",") }
        }
        return nil
    }

    /// The field that is the id when nothing says otherwise.
    package var usualKey: Field? {
        if let exact = first(where: { $0.name == "id" && !$0.value.isNull }) { return exact }
        return filter { $0.name.isUsualKeyName && !$0.value.isNull }.min { $0.name < $1.name }
    }
}

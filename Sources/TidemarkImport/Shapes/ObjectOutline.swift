import Tidemark
import TidemarkBase

/// The names, kinds and offsets of an object's members, found by passing over it once.
///
/// The object may be an envelope far larger than a record, so its values are not kept.
struct ObjectOutline {
    struct Member {
        let name: Bytes
        /// Where its value starts in the source.
        let offset: Int
        let isArray: Bool
        let isObject: Bool
        let isNull: Bool
        /// Whether it is an array with an object anywhere in it, so that a stray element cannot
        /// hide the records.
        var isArrayOfObjects: Bool = false
        var isEmptyArray: Bool = false
    }

    /// Members past this number are only counted, unless they are arrays of objects.
    private static let maxMembers: Int = 10_000
    /// The names under which APIs usually list their records.
    static let usualListNames: [Bytes] = ["data", "results", "items", "records"]
    /// What a JSON:API document may have beside its data.
    private static let documentMembers: [Bytes] = ["jsonapi", "links", "meta", "included"]

    private(set) var members: [Member] = []
    /// How many members were only counted.
    private(set) var unlistedCount: Int = 0
    /// Whether it has a field that would make it a record itself.
    private(set) var hasKey: Bool = false
    /// The JSON of its member `type`, if that is a string.
    private(set) var type: Bytes?
    /// The offset after the object.
    private(set) var end: Int = 0

    /// Passes the object that comes next.
    init(_ stream: JSONStream, options: ImportOptions) throws {
        let keys = options.key.map { Bytes($0) }
        // The values will be read again, and their repairs must be counted once.
        let repairs = stream.repairs
        defer { stream.repairs = repairs }
        try stream.eachMember { name in
            let opener = try stream.peek() ?? 0
            var member = Member(
                name: name, offset: stream.offset, isArray: opener == "[", isObject: opener == "{",
                isNull: opener == "n",
                isEmptyArray: opener == "[")
            if member.isArray {
                try stream.eachElement {
                    if try stream.peek() == UInt8(ascii: "{") { member.isArrayOfObjects = true }
                    member.isEmptyArray = false
                    try stream.skipValue()
                }
            } else if name == "type", opener == "\"" {
                type = try stream.value()
            } else {
                try stream.skipValue()
            }
            let isKeyName =
                keys.isEmpty
                ? name.isUsualKeyName : keys.contains { $0 == name || $0.starts(with: Array(name) + ".".utf8) }
            if isKeyName, !member.isArrayOfObjects { hasKey = true }
            guard members.count < Self.maxMembers || member.isArrayOfObjects else {
                unlistedCount += 1
                return
            }
            guard members.count < 2 * Self.maxMembers else {
                throw JSONFault(.tooLarge, at: member.offset)
            }
            members.append(member)
        }
        end = stream.offset
    }

    subscript(name: Bytes) -> Member? { members.first { $0.name == name } }

    /// Whether it is an API's answer that there is nothing, such as `{"data": null}`, with no
    /// member that a record might own.
    var isDocumentWithoutData: Bool {
        let content = members.filter {
            !Self.documentMembers.contains($0.name) && !JSONAPI.isExtensionMember($0.name)
        }
        guard unlistedCount == 0, !hasKey else { return false }
        if content.isEmpty { return self["jsonapi"] != nil }
        return content.allSatisfy { $0.isNull && Self.usualListNames.contains($0.name) }
    }

    /// Whether it is a page without records. Taken as one record, it would add an object at every
    /// import.
    var looksLikeAnEmptyPage: Bool {
        if !members.isEmpty, members.allSatisfy(\.isEmptyArray) { return true }
        return members.contains { $0.isEmptyArray && Self.usualListNames.contains($0.name) }
    }
}

import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkService

/// The headers `If-Match` and `If-None-Match` of one request, by section 13 of RFC 9110.
///
/// An object's tag is a hash of all that it shows. So it changes exactly when a `GET` would give other bytes.
struct EntityTags: Sendable {
    private let required: [String]?
    private let excluded: [String]?

    init(of request: HTTPRequest) {
        func tags(in header: String) -> [String]? {
            request.headers[header]?.split(separator: ",").map { String($0).trimmed }
        }
        required = tags(in: "if-match")
        // Only this header compares weakly.
        excluded = tags(in: "if-none-match")?.map { $0.hasPrefix("W/") ? String($0.dropFirst(2)) : $0 }
    }

    static func tag(of values: JSONValue) -> String { "\"\(blake2b(Array(values.json), length: 16).hexadecimal)\"" }

    /// A file's tag is its hash.
    static func tag(of file: FileReference) -> String { "\"\(file.hash)\"" }

    /// What a write must check, or nil if the request has neither header.
    var precondition: Precondition? { precondition(tagging: Self.tag) }

    /// The same for a write to a part of an object. `tagOfPart` gives that part's tag, or nil if it does not exist.
    func precondition(tagging tagOfPart: @escaping @Sendable (JSONValue) -> String?) -> Precondition? {
        guard required != nil || excluded != nil else { return nil }
        return .test { values in
            let tag = values.flatMap(tagOfPart)
            if !meetsIfMatch(tag) {
                return tag == nil ? "does not exist." : "has changed since it was read. Read it again."
            }
            return meetsIfNoneMatch(tag) ? nil : "exists, and If-None-Match rules it out."
        }
    }

    /// `tag` is nil for an object that does not exist.
    func meetsIfMatch(_ tag: String?) -> Bool { required.map { Self.list($0, has: tag) } ?? true }
    func meetsIfNoneMatch(_ tag: String?) -> Bool { !Self.list(excluded ?? [], has: tag) }

    /// A shell easily takes the quotes away, so a tag counts without them too.
    private static func list(_ tags: [String], has tag: String?) -> Bool {
        guard let tag else { return false }
        return tags.contains { $0 == "*" || $0 == tag || "\"\($0)\"" == tag }
    }
}

import Tidemark

/// The members of an object that may be a wrapper far larger than a record, found by passing over it once.
struct Survey {
    struct Member {
        let name: Bytes
        let offset: Int
        /// Whether it is an array with an object anywhere in it, so that a stray element cannot hide the records.
        var isArrayOfObjects: Bool = false
        var isEmptyArray: Bool = false
    }

    /// An object with more members is no wrapper, and those past this number are only counted.
    private static let mostMembers: Int = 10_000

    private(set) var members: [Member] = []
    private(set) var unlisted: Int = 0
    private(set) var hasKey: Bool = false

    /// Passes the object that comes next. `isKey` says which names would make it a record itself.
    init(_ stream: JSONStream, isKey: (Bytes) -> Bool) throws {
        let repairs = stream.repairs
        defer { stream.repairs = repairs }
        try stream.eachMember { name in
            let isArray = try stream.peek() == UInt8(ascii: "[")
            var member = Member(name: name, offset: stream.offset, isEmptyArray: isArray)
            if isArray {
                try stream.eachElement {
                    if try stream.peek() == UInt8(ascii: "{") { member.isArrayOfObjects = true }
                    member.isEmptyArray = false
                    try stream.skipValue()
                }
            } else {
                try stream.skipValue()
            }
            hasKey = hasKey || isKey(name) && !member.isArrayOfObjects
            guard members.count < Self.mostMembers || member.isArrayOfObjects else { return unlisted += 1 }
            guard members.count < 2 * Self.mostMembers else { throw JSONFault(.tooLarge, at: member.offset) }
            members.append(member)
        }
    }
}

extension Collection<Bytes> {
    /// The first few names, quoted, for a message.
    func listed(andMore unlisted: Int = 0) -> String {
        let rest = Swift.max(count - 10, 0) + unlisted
        return prefix(10).map(\.quoted).joined(separator: ", ") + (rest > 0 ? " and \(rest.grouped) more" : "")
    }
}

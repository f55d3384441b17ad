import TidemarkCore

/// What a hub answers.
package struct HubReply: Sendable {
    package var time: Instant
    /// The space's latest place.
    package var head: Place
    /// Set if the hub does not know the request's first place: the highest position among them that it does know.
    /// It has then done nothing else.
    package var knownPosition: Int?

    /// Pull: the page, and the place that it reaches. Push: the forced objects as the hub had them.
    package var objects: Bytes = ""
    package var through: Place?
    /// Push: the head before it, and the indexes of the objects that were not taken.
    package var previousHead: Int?
    package var changed: [Int] = []
    package var tooLarge: [Int] = []
    /// Digest: one for each range that holds an object.
    package var digests: [String: RangeDigest] = [:]

    package init(time: Instant, head: Place) {
        self.time = time
        self.head = head
    }

    package func encoded() throws(Wire.Fault) -> Bytes {
        let members: [(name: String, value: JSONValue)] = [
            ("time", JSONValue(time.microseconds)), ("head", JSONValue(head)),
            ("known", JSONValue(orNull: knownPosition)), ("through", through.map { JSONValue($0) } ?? .null),
            ("previousHead", JSONValue(orNull: previousHead)), ("changed", JSONValue(changed.map { JSONValue($0) })),
            ("tooLarge", JSONValue(tooLarge.map { JSONValue($0) })),
            ("digests", JSONValue(digests.sorted { $0.key < $1.key }.map { $0.value.json(range: $0.key) })),
        ]
        return try Wire.pack(
            header: JSONValue(members: members.filter { $0.value != .null && $0.value != [] }), objects: objects)
    }

    package init(decoding body: Bytes) throws(Wire.Fault) {
        let (header, objects) = try Wire.unpack(body)
        self.init(time: try header.required("time", \.instant), head: try header.required("head", \.place))
        self.objects = objects
        knownPosition = try header.optional("known", \.natural)
        through = try header.optional("through", \.place)
        previousHead = try header.optional("previousHead", \.natural)
        changed = try header.list("changed", \.natural)
        tooLarge = try header.list("tooLarge", \.natural)
        digests = Dictionary(try header.list("digests", RangeDigest.entry)) { $1 }
    }
}

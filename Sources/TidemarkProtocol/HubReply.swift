import TidemarkBase
import TidemarkMerge
import TidemarkRoles

/// What a hub answers to a request that it accepts. This is the one place that encodes and decodes it.
///
/// To add a field, give it a default that means what an older hub does, and add a line to `encoded()` and to
/// `init(decoding:)`. An older replica skips it.
package struct HubReply: Sendable {
    /// What the hub can do.
    package var capabilities: Capabilities = .current
    /// What the replica that asked can do, which decides the form of the reply. It does not travel.
    package var readerCapabilities: Capabilities = .current
    /// The hub's clock.
    package var time: Instant
    /// The space's latest checkpoint.
    package var head: Checkpoint
    /// Set if the hub does not know the request's first checkpoint, because it was restored or replaced. It is the
    /// highest position among the request's checkpoints that the hub does know. The hub has then done nothing else.
    package var knownPosition: Int?
    /// Encoded objects: a pulled page, the versions that a forced push had not seen, or the objects of some ranges.
    package var objects: Bytes = ""

    /// By replica, the names of the tokens that wrote those objects, if the request gave its own replica.
    package var deviceNames: [UInt64: String] = [:]

    /// The token of the space's first commit, which every copy of the hub shares. It is nil for an empty space, and unless the
    /// replica has a use for it.
    package var identity: UInt64?

    /// The hub's limit on a file, if that is not the usual one.
    package var maxFileBytes: Int?

    // MARK: Scope

    /// Set if the request's `scope` is out of date. The hub has then done nothing else, and the replica must start its scope
    /// again under these rights.
    package var rights: Rights?
    /// For a role, the time by which the hub has measured ages.
    package var asOf: Instant?
    package var notes: ScopeNotes = ScopeNotes()
    /// In the answer to a role's wait or digest, the latest position that concerns it, or its cursor if that is later.
    package var latestInScope: Int?

    /// The position that a replica must reach to have all that concerns it.
    package var latestNews: Int { latestInScope ?? head.position }

    // MARK: Pull

    /// The checkpoint that the page reaches.
    package var through: Checkpoint?
    /// Which objects of the page are *displaced versions*: no current states, but the values that a forced push took from one.
    ///
    /// The hub keeps those values so that the pusher can list them even if its reply is lost. A replica that has met them
    /// with the writes that beat them still pending *releases* them, and the hub then forgets them.
    package var displaced: [PlacedVersion] = []
    /// Which objects of the page lack the cells that have not changed since the request's `base`.
    package var abridged: [AbridgedState] = []

    // MARK: Wait

    /// The checkpoint after which a wait's page begins, if the replica's own pushes have moved the wait past its cursor.
    package var after: Checkpoint?

    // MARK: Push

    /// The replica need not pull what lies after this position. It is that of the head before the push, or the cursor of a
    /// role that nothing between the two concerns.
    package var previousHead: Int?
    package var outcomes: PushOutcomes = PushOutcomes()
    /// The positions of the displaced versions that the pusher may release once it has stored this reply.
    package var kept: [Int] = []
    /// The entry of the history that has this push, for the next push of the round to name.
    package var entry: Int?

    /// The indexes of the objects that the replica must push again after a pull.
    package var changed: [Int] { outcomes.indexes { $0 == .changed } }

    // MARK: Digest

    /// One for each range that holds an object.
    package var digests: [String: RangeDigest] = [:]

    // MARK: History

    package var history: LogPage = LogPage()

    /// The reply to a wait as it would be without a page.
    package var withoutPage: HubReply {
        var reply = self
        reply.objects = ""
        reply.through = nil
        reply.after = nil
        reply.abridged = []
        reply.notes = ScopeNotes()
        return reply
    }

    package init(time: Instant, head: Checkpoint) {
        self.time = time
        self.head = head
    }

    private static func deviceName(in json: JSONValue) -> (replica: UInt64, name: String)? {
        guard let pair = json.all(\.string), pair.count == 2, let replica = UInt64(pair[0], radix: 16) else {
            return nil
        }
        return (replica, Wire.excerpt(of: pair[1]))
    }

    package func encoded() throws(Wire.Fault) -> Bytes {
        var header = HeaderWriter(capabilities: capabilities)
        header.add("time", number: time.microseconds)
        header.add("head", JSONValue(head))
        header.add("known", number: knownPosition)
        if let identity { header.add("identity", JSONValue(identity.hexadecimal)) }
        header.add("maxFile", number: maxFileBytes)
        if let rights { header.add("rights", rights.json) }
        header.add("asOf", number: asOf?.microseconds)
        notes.write(to: &header)
        header.add("latest", number: latestInScope)
        if let through { header.add("through", JSONValue(through)) }
        header.add("displaced", list: displaced.map(\.json))
        header.add("abridged", list: abridged.map(\.json))
        if let after { header.add("after", JSONValue(after)) }
        header.add("previousHead", number: previousHead)
        outcomes.write(to: &header, for: readerCapabilities)
        header.add("kept", numbers: kept)
        header.add("entry", number: entry)
        let sortedNames = deviceNames.sorted { $0.key < $1.key }
        header.add("names", list: sortedNames.map { [JSONValue($0.key.hexadecimal), JSONValue($0.value)] })
        history.write(to: &header)
        let sortedDigests = digests.sorted { $0.key < $1.key }
        header.add("digests", list: sortedDigests.map { $0.value.json(range: $0.key) })
        return try Wire.pack(header: header.json, objects: objects)
    }

    package init(decoding body: Bytes) throws(Wire.Fault) {
        let (header, objects) = try Wire.unpack(body)
        self.objects = objects
        capabilities = try header.capabilities()
        // Encoded again, a reply of release 1 keeps its form.
        readerCapabilities = capabilities
        time = try header.required("time", \.instant)
        head = try header.required("head", \.checkpoint)
        knownPosition = try header.optional("known", \.natural)
        identity = try header.optional("identity") { $0.string.flatMap { UInt64($0, radix: 16) } }
        maxFileBytes = try header.optional("maxFile", \.natural)
        rights = try header.optional("rights", Rights.decoding)
        asOf = try header.optional("asOf", \.instant)
        notes = try ScopeNotes(from: header)
        latestInScope = try header.optional("latest", \.natural)
        through = try header.optional("through", \.checkpoint)
        displaced = try header.list("displaced", PlacedVersion.init(json:))
        abridged = try header.list("abridged", AbridgedState.init(json:))
        after = try header.optional("after", \.checkpoint)
        previousHead = try header.optional("previousHead", \.natural)
        outcomes = try PushOutcomes(from: header)
        kept = try header.list("kept", \.natural)
        entry = try header.optional("entry", \.natural)
        for (replica, name) in try header.list("names", Self.deviceName) { deviceNames[replica] = name }
        history = try LogPage(from: header)
        for (range, digest) in try header.list("digests", RangeDigest.entry) {
            digests[range] = digest
        }
    }
}

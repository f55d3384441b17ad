import TidemarkBase
import TidemarkMerge

/// What a replica asks of its hub. This is the one place that encodes and decodes it.
///
/// To add a field, give it a default that means what an older replica does, and add a line to `encoded()` and to
/// `init(_:decoding:)`. An older hub skips it. If the replica must know that the hub did not, add a capability too.
package struct HubRequest: Sendable {
    /// The raw value is the last segment of the request's path.
    package enum Operation: String, CaseIterable, Sendable {
        case pull, push, wait, digest, history
    }

    /// What a replica says about itself, for those who watch the fleet. Nothing depends on it.
    package struct Report: Equatable, Sendable {
        /// The replica's clock.
        package let time: Instant
        /// The length of its conflict list.
        package let conflicts: Int
        /// Why it is blocked, if it is.
        package let problem: String?
        /// How many of its objects the hub has refused.
        package var refused: Int = 0
        /// Nil says that it is as before.
        package var profile: DeviceProfile?
        /// A number that stands for one store during one boot of its machine. Nil says nothing.
        package var instance: Int?

        package init(time: Instant, conflicts: Int, problem: String? = nil) {
            self.time = time
            self.conflicts = conflicts
            self.problem = problem.map(Wire.excerpt)
        }
    }

    private static let maxCheckpoints: Int = 64

    package let operation: Operation
    /// What the replica can do.
    package var capabilities: Capabilities = .current
    /// The replica has everything up to this position.
    package var cursor: Int
    /// Its highest checkpoint first, then earlier ones.
    package var checkpoints: [Checkpoint]
    package var report: Report?
    package var scope: ScopeClaim = ScopeClaim()
    /// The id in its stamps. A push ties it to its token's name. Giving it also asks for the names behind the reply's stamps.
    package var replica: UInt64?
    /// Whether it asks for the hub's identity. A request from the cursor 0 gets that anyway.
    package var asksForIdentity: Bool = false
    /// A number that the replica has chosen for its long polls. In a wait, it asks that the reply bring the next page. In a
    /// push, it asks that the push should not end that wait.
    package var poll: Int?

    // MARK: Pull

    /// The last position that the replica wants.
    package var until: Int?
    /// The page's budget.
    package var pageBytes: Int = Wire.pageBytes
    /// Whether to leave out displaced versions, which matter only to a replica with pending cells.
    package var skipsDisplaced: Bool = false
    /// Whether to bring only the objects that have companion cells, for a replica that has pulled them without.
    package var onlyWithCompanions: Bool = false
    /// The only ranges whose current versions it wants, since it has found the others equal to its own.
    package var within: KeyRanges?
    /// A position at which it was caught up. The hub may leave out cells that have not changed since. Nil asks for whole states.
    package var base: Int?

    // MARK: Push

    /// The encoded objects, sorted by key.
    package var objects: Bytes = ""
    /// Whether to merge even the objects that changed past the cursor.
    package var isForced: Bool = false
    /// The positions of displaced versions that the hub may forget.
    package var released: [Int] = []
    /// For the objects that an earlier reply brought as `unpulled`, the versions that the replica has so seen.
    package var seen: [PlacedVersion] = []
    /// The entry of the hub's history that an earlier push of this round has begun.
    package var entry: Int?
    /// The indexes of the objects that it only sends again or passes on.
    package var carried: IndexRanges = IndexRanges()

    // MARK: Wait

    /// For how long the hub may hold the request.
    package var waitSeconds: Int = 0

    // MARK: Digest

    /// The ranges to compare. See `RangeDigest`.
    package var ranges: [String] = []
    /// How many more digits to divide the ranges by. Nil asks for their objects instead.
    package var splitDigits: Int?

    // MARK: History

    package var history: HistoryQuery = HistoryQuery(.entries)

    package init(_ operation: Operation, cursor: Int, checkpoints: [Checkpoint]) {
        self.operation = operation
        self.cursor = cursor
        self.checkpoints = checkpoints
    }

    /// What the replica can read of an encoded state, or nil if that is nothing.
    package func readablePart(of state: Bytes) throws(MalformedData) -> Bytes? {
        capabilities.contains(.companions) ? state : try EncodedState.withoutCompanions(state)
    }

    package func path(space: String) -> String {
        "/v\(Wire.version)/spaces/\(space)/\(operation.rawValue)"
    }

    package func encoded() throws(Wire.Fault) -> Bytes {
        var header = HeaderWriter(capabilities: capabilities)
        header.add("cursor", number: cursor)
        header.add("places", JSONValue(checkpoints.map { JSONValue($0) }))
        if let report {
            header.add("time", number: report.time.microseconds)
            header.add("conflicts", number: report.conflicts)
            if let problem = report.problem { header.add("problem", JSONValue(problem)) }
            if report.refused > 0 { header.add("refused", number: report.refused) }
            if let profile = report.profile { header.add("device", profile.json) }
            header.add("from", number: report.instance)
        }
        scope.write(to: &header)
        if let replica { header.add("replica", JSONValue(replica.hexadecimal)) }
        if asksForIdentity { header.add("identify", true) }
        header.add("poll", number: poll)
        switch operation {
        case .pull:
            header.add("until", JSONValue(orNull: until))
            header.add("bytes", number: pageBytes)
            if skipsDisplaced { header.add("skipDisplaced", true) }
            if onlyWithCompanions { header.add("onlyCompanions", true) }
            if let within { header.add("within", within.json) }
            header.add("base", number: base)
        case .push:
            header.add("force", JSONValue(isForced))
            header.add("release", numbers: released)
            header.add("seen", list: seen.map(\.json))
            header.add("entry", number: entry)
            header.add("carried", numbers: carried.bounds)
        case .wait:
            header.add("seconds", number: waitSeconds)
        case .digest:
            header.add("ranges", JSONValue(ranges.map { JSONValue($0) }))
            header.add("split", JSONValue(orNull: splitDigits))
        case .history:
            history.write(to: &header)
        }
        return try Wire.pack(header: header.json, objects: objects)
    }

    package init(_ operation: Operation, decoding body: Bytes) throws(Wire.Fault) {
        let (header, objects) = try Wire.unpack(body)
        self.operation = operation
        self.objects = objects
        capabilities = try header.capabilities()
        cursor = try header.required("cursor", \.natural)
        checkpoints = try header.list("places", \.checkpoint)
        if let time = try header.optional("time", \.instant) {
            let conflicts = try header.optional("conflicts", \.natural) ?? 0
            let problem = try header.optional("problem", \.string)
            report = Report(time: time, conflicts: conflicts, problem: problem)
            report?.refused = try header.optional("refused", \.natural) ?? 0
            report?.profile = try header.optional("device", DeviceProfile.init(json:))
            report?.instance = try header.optional("from", \.natural)
        }
        scope = try ScopeClaim(from: header)
        seen = try header.list("seen", PlacedVersion.init(json:))
        until = try header.optional("until", \.natural)
        pageBytes = min(try header.optional("bytes", \.natural) ?? .max, Wire.pageBytes)
        skipsDisplaced = try header.flag("skipDisplaced")
        isForced = try header.flag("force")
        released = try header.list("release", \.natural)
        waitSeconds = min(try header.optional("seconds", \.natural) ?? 0, Wire.maxWaitSeconds)
        ranges = try header.list("ranges", \.string)
        splitDigits = try header.optional("split", \.natural)
        replica = try header.optional("replica") { $0.string.flatMap { UInt64($0, radix: 16) } }
        onlyWithCompanions = try header.flag("onlyCompanions")
        within = try header.optional("within", KeyRanges.init(json:))
        asksForIdentity = try header.flag("identify")
        poll = try header.optional("poll", \.natural)
        base = try header.optional("base", \.natural)
        entry = try header.optional("entry", \.natural)
        carried = try header.optional("carried") { $0.all(\.natural).flatMap(IndexRanges.init) } ?? IndexRanges()
        if operation == .history { history = try HistoryQuery(from: header) }
        try checkLimits()
    }

    private func checkLimits() throws(Wire.Fault) {
        guard checkpoints.count <= Self.maxCheckpoints else {
            throw .malformed("there are more than \(Self.maxCheckpoints) places")
        }
        guard cursor <= checkpoints.first?.position ?? 0 else {
            throw .malformed("the cursor lies past the first place")
        }
        guard base ?? 0 <= cursor else { throw .malformed("the base lies past the cursor") }
        guard released.count <= Wire.maxDisplacedVersions else {
            throw .malformed("it releases more than \(Wire.maxDisplacedVersions.grouped) versions")
        }
    }
}

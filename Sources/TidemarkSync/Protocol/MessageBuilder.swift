import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// A request that is ready to send.
package struct Message {
    /// The path to post it to.
    package let path: String
    /// The encoding of `request`.
    package let body: Bytes
    package let request: HubRequest
    /// How far the replica had come when it was made.
    let progress: SyncProgress
    /// What it pushes, if it is a push with objects.
    let page: PushPage?
    /// The objects that it asks for because their changes were discarded.
    var discarded: [ObjectKey] = []
    var isForReconciling: Bool = false

    var objects: [PendingObject] { page?.objects ?? [] }
    /// Whether it is a push that left objects for another.
    var hasSequel: Bool { page?.isFull ?? false }
}

/// Makes a replica's requests from its store, each with its cursor, its checkpoints and its report.
final class MessageBuilder {
    /// The parts that every request has, and the progress from which they were made.
    private struct Draft {
        var request: HubRequest
        let progress: SyncProgress

        mutating func keepOnlyFirstCheckpoint() { request.checkpoints = Array(request.checkpoints.prefix(1)) }
    }

    /// A poll's number need only differ from those of the few others with the same token.
    private static let pollNumbers: UInt64 = 1_000_000

    private let store: Store
    private let space: String
    /// What the last message told the hub about this device.
    private var latestReport: HubRequest.Report?
    /// The versions that pushes have met and that no pull brings, for the next push of each object to name.
    var seenVersions: SeenVersions = SeenVersions()
    /// The entry of the hub's history that this round's pushes belong to, once one has begun it.
    var historyEntry: Int?
    /// What a comparison has found, in which epoch of the store's progress.
    var reconciled: (outcome: Reconciler.Outcome, epoch: Int)?
    /// Whether the next pull must not be abridged, because the store could not complete the last page.
    var wantsWholeStates: Bool = false
    /// Whether a push names only its first checkpoint. The others matter only once the hub has denied that one.
    var abbreviatesPushes: Bool = false
    /// The number of this replica's long polls, once it has made one.
    private var poll: Int?
    /// Without one, reports say nothing of who the device is.
    var introduction: Introduction?

    init(store: Store, space: String) {
        self.store = store
        self.space = space
    }

    /// The request for the next page, or nil if the cursor has reached `target`.
    ///
    /// `assumed` stands in for the store's progress, which a reply that is not stored yet will move there.
    func pull(before target: Int?, bytes: Int, assuming assumed: SyncProgress? = nil) throws -> Message? {
        try store.read { snapshot in
            var draft = try draft(.pull, in: snapshot, assuming: assumed)
            if let target, draft.progress.cursor >= target { return nil }
            draft.request.until = draft.progress.pullLimit
            draft.request.pageBytes = bytes
            let base = min(draft.progress.caughtUpAt, draft.progress.cursor)
            if base > 0, !wantsWholeStates { draft.request.base = base }
            if let reconciled, reconciled.epoch == draft.progress.epoch { reconciled.outcome.narrow(&draft.request) }
            draft.request.skipsDisplaced = try !snapshot.hasPending()
            // Only a pending write can meet a rival, whose device the conflict list would name.
            if !draft.request.skipsDisplaced { draft.request.replica = snapshot.replica }
            return try message(from: draft)
        }
    }

    /// The request for the next objects whose companions were left out while the store ran release 1, if there may be any.
    func pullMissedCompanions(bytes: Int) throws -> Message? {
        try store.read { snapshot in
            let progress = try snapshot.syncRecord().progress
            guard progress.companionsThrough < progress.cursor else { return nil }
            var draft = try draft(.pull, in: snapshot)
            draft.request.cursor = progress.companionsThrough
            draft.request.until = progress.cursor
            draft.request.pageBytes = bytes
            draft.request.skipsDisplaced = true
            draft.request.onlyWithCompanions = true
            return try message(from: draft)
        }
    }

    func push(
        _ page: PushPage, isForced: Bool, in snapshot: Snapshot, assuming assumed: SyncProgress? = nil
    ) throws -> Message {
        var draft = try draft(.push, in: snapshot, assuming: assumed)
        draft.request.objects = page.encoded
        draft.request.isForced = isForced
        draft.request.seen = seenVersions.named(in: page)
        draft.request.replica = snapshot.replica
        draft.request.entry = historyEntry
        draft.request.carried = page.carried
        draft.request.poll = poll
        if abbreviatesPushes { draft.keepOnlyFirstCheckpoint() }
        return try message(from: draft, page: page)
    }

    /// A push without objects that lets the hub forget displaced versions, if any are due.
    func release() throws -> Message? {
        try store.read { snapshot in
            let epoch = try snapshot.syncRecord().progress.epoch
            let due = try DueReleases(in: snapshot, epoch: epoch).nextBatch
            guard !due.isEmpty else { return nil }
            var draft = try draft(.push, in: snapshot)
            draft.request.released = due
            return try message(from: draft)
        }
    }

    /// The request for the hub's states of some objects whose changes were discarded, if there are any.
    func fetchDiscarded(limit: Int) throws -> Message? {
        try store.read { snapshot in
            let keys = try snapshot.discardedKeys(limit: limit)
            guard !keys.isEmpty else { return nil }
            var draft = try draft(.digest, in: snapshot)
            draft.request.ranges = keys.map { RangeSelection.range(of: $0) }
            var message = try message(from: draft)
            message.discarded = keys
            return message
        }
    }

    /// A long poll. It asks for the page too, unless the replica would have to drop that.
    func wait() throws -> Message {
        var draft = try store.read { try self.draft(.wait, in: $0) }
        draft.keepOnlyFirstCheckpoint()
        draft.request.waitSeconds = Wire.maxWaitSeconds
        poll = poll ?? Int(store.environment.random() % Self.pollNumbers)
        let canUsePage = try draft.progress.cursor == draft.progress.caughtUpAt && !store.read { try $0.hasPending() }
        if canUsePage { draft.request.poll = poll }
        return try message(from: draft)
    }

    /// A message that only asks for the hub's head.
    func greeting() throws -> Message { try message(from: store.read { try draft(.wait, in: $0) }) }

    /// A message that only brings the hub this device's report, or nil if the hub has it already.
    func report() throws -> Message? {
        let draft = try store.read { try self.draft(.wait, in: $0) }
        let report = draft.request.report
        let hasSameConflicts = latestReport?.conflicts == report?.conflicts
        let hasSameProblem = latestReport?.problem == report?.problem
        let hasSameRefusals = latestReport?.refused == report?.refused
        if hasSameConflicts, hasSameProblem, hasSameRefusals, report?.profile == nil { return nil }
        return try message(from: draft)
    }

    /// Asks for the digests of some ranges, or without `splitDigits` for their objects.
    func digest(ranges: [String], splitDigits: Int?) throws -> Message {
        var draft = try store.read { try self.draft(.digest, in: $0) }
        draft.request.ranges = ranges
        draft.request.splitDigits = splitDigits
        return try message(from: draft)
    }

    /// Asks for a page of the hub's history. That says nothing about this device.
    func history(_ query: HistoryQuery) throws -> Message {
        var request = HubRequest(.history, cursor: 0, checkpoints: [])
        request.history = query
        return Message(
            path: request.path(space: space), body: try request.encoded(), request: request, progress: SyncProgress(),
            page: nil)
    }

    private func draft(
        _ operation: HubRequest.Operation, in snapshot: Snapshot, assuming assumed: SyncProgress? = nil
    ) throws -> Draft {
        let record = try snapshot.syncRecord()
        // Another process may have moved the store to another space, whose objects must not reach this one.
        if let storedSpace = record.space, storedSpace != space {
            let cause = "The store was moved to the space \(storedSpace.quoted) while this sync ran."
            throw SyncFault(.blocking, "\(cause) Start it again.")
        }
        var blockingReason: String?
        if let problem = record.problem, problem.isBlocking { blockingReason = problem.reason }

        let progress = assumed ?? record.progress
        var request = HubRequest(operation, cursor: progress.cursor, checkpoints: progress.checkpoints)
        let scope = try snapshot.scope()
        request.scope = ScopeClaim(rightsVersion: scope.rights.version, asOf: scope.asOf, since: scope.since)
        var report = HubRequest.Report(
            time: store.environment.now(), conflicts: try snapshot.conflictCount(), problem: blockingReason)
        if try snapshot.hasRefusals() {
            report.refused = try snapshot.refusalCount(of: .forbidden) + snapshot.refusalCount(of: .other)
        }
        introduction?.complete(&report, of: operation, from: snapshot)
        request.report = report
        return Draft(request: request, progress: progress)
    }

    private func message(from draft: Draft, page: PushPage? = nil) throws -> Message {
        let request = draft.request
        latestReport = request.report
        introduction?.noteSending(request.report)
        return Message(
            path: request.path(space: space), body: try request.encoded(), request: request,
            progress: draft.progress, page: page)
    }
}

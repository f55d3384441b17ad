import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Answers one `HistoryQuery` from a space as of one commit.
struct HistoryReader {
    /// How many changes are read from the database at once.
    private static let batchSize: Int = 1000

    private let query: HistoryQuery
    private let space: any SpaceReader
    private let memory: MemoryBudget.Claim
    private let pushes: PushLog
    private let changes: ChangeLog
    private let pageBytes: Int
    /// The times of the pushes that are asked for and still kept, or nil if there can be none.
    private let times: ClosedRange<Int>?
    private var page: LogPage = LogPage()
    private var objects: OutgoingObjects = OutgoingObjects()
    /// The first position of the push that the page's last entry stands for.
    private var lastPush: Int?

    init(
        for request: HubRequest, in space: any SpaceReader, keeping retention: HistoryRetention, at now: Instant,
        memory: MemoryBudget.Claim
    ) {
        query = request.history
        pageBytes = request.pageBytes
        self.space = space
        self.memory = memory
        pushes = PushLog(tables: space.tables)
        changes = ChangeLog(tables: space.tables)
        let earliest = max(retention.earliestTime(at: now), query.since?.instant(now: now).microseconds ?? .min)
        let latest = query.until?.instant(now: now).microseconds ?? .max
        times = space.hasHistory && earliest <= latest ? earliest...latest : nil
        page.days = retention.days
    }

    mutating func fill(_ reply: inout HubReply) throws {
        if let times {
            let filter = PushLog.Filter(times: times, author: query.author)
            switch query.subject {
            case .entries: try listEntries(filter)
            case .changes: try addChanges(ofPushes: filter, inEntry: nil)
            case .entry(let number): try addChanges(ofEntry: number, within: times)
            case .object(let key): try addChanges(of: key, within: times)
            }
        }
        reply.history = page
        reply.objects = Bytes(objects.encoded)
    }

    private mutating func listEntries(_ given: PushLog.Filter) throws {
        var filter = given
        filter.positions = 0...(query.resumeAt ?? .max)
        filter.onlyFirstOfEntry = true
        let found = try pushes.find(filter, limit: LogPage.maxEntries + 1, newestFirst: true)
        page.entries = found.prefix(LogPage.maxEntries).map(\.asEntry)
        page.next = found.dropFirst(LogPage.maxEntries).first?.entry
    }

    // MARK: The changes of pushes

    /// The page has no entry if there is no such one.
    private mutating func addChanges(ofEntry number: Int, within times: ClosedRange<Int>) throws {
        let filter = PushLog.Filter(positions: number...number, times: times, onlyFirstOfEntry: true)
        guard let first = try pushes.find(filter, limit: 1, newestFirst: false).first else { return }
        page.entries = [first.asEntry]
        let positions = number...max(first.entryThrough, number)
        try addChanges(ofPushes: PushLog.Filter(positions: positions, author: first.author), inEntry: number)
    }

    private mutating func addChanges(ofPushes given: PushLog.Filter, inEntry entry: Int?) throws {
        let resumed = (query.resumeAt ?? 0) / 2
        let start = max(try pushes.push(at: resumed)?.positions.lowerBound ?? resumed, given.positions.lowerBound)
        guard start <= given.positions.upperBound else { return }
        var filter = given
        filter.positions = start...given.positions.upperBound
        // One entry may be in the page already.
        let found = try pushes.find(filter, limit: LogPage.maxEntries, newestFirst: false)
        for push in found.prefix(LogPage.maxEntries - 1) where entry == nil || push.entry == entry {
            let last = push.positions.upperBound
            for first in stride(from: max(push.positions.lowerBound, resumed), through: last, by: Self.batchSize) {
                try addChanges(at: first...min(first + Self.batchSize - 1, last), of: push)
                guard page.next == nil else { return }
            }
        }
        page.next = found.dropFirst(LogPage.maxEntries - 1).first.map { 2 * $0.positions.lowerBound }
    }

    private mutating func addChanges(at positions: ClosedRange<Int>, of push: PushLog.Record) throws {
        var logged = try changes.changes(at: positions)[...]
        try space.scanEntries(positions, skippingDisplaced: true) { [space] key, version in
            let hasRow = logged.prefix { $0.position <= version.position }.last?.position == version.position
            while let change = logged.first, change.position <= version.position {
                try add(logged.removeFirst(), of: push, halves: [false, true])
            }
            if !hasRow {
                try add(key, at: 2 * version.position, size: version.size, of: push) { try space.state(of: version) }
            }
            return page.next == nil
        }
        for change in logged { try add(change, of: push, halves: [false, true]) }
    }

    // MARK: The changes of one object

    private mutating func addChanges(of key: ObjectKey, within times: ClosedRange<Int>) throws {
        func keptPush(at position: Int, in log: PushLog) throws -> PushLog.Record? {
            try log.push(at: position).flatMap { times.contains($0.time.microseconds) ? $0 : nil }
        }
        let limit = LogPage.maxEntries - 1
        let logged = try changes.changes(of: key, through: query.resumeAt.map { $0 / 2 } ?? .max, limit: limit + 1)
        if query.resumeAt == nil, let version = try space.entries(of: [key])[0].last,
            version.position != logged.first?.position,
            let push = try keptPush(at: version.position, in: pushes)
        {
            try add(key, at: 2 * version.position, size: version.size, of: push) { [space] in
                try space.state(of: version)
            }
        }
        for change in logged.prefix(limit) where page.next == nil {
            if let push = try keptPush(at: change.position, in: pushes) {
                try add(change, of: push, halves: [true, false])
            }
        }
        if page.next == nil { page.next = logged.dropFirst(limit).first.map { 2 * $0.position + 1 } }
    }

    // MARK: Filling the page

    /// - Parameter halves: For each half in turn, whether it is the replaced one.
    private mutating func add(_ change: ChangeLog.Change, of push: PushLog.Record, halves: [Bool]) throws {
        for isReplaced in halves {
            let half = isReplaced ? change.replaced : change.written
            guard half.size > 0 else { continue }
            try add(change.key, at: 2 * change.position + (isReplaced ? 1 : 0), size: half.size, of: push) {
                [changes] in
                try half.smallState ?? changes.state(at: change.position, isReplaced: isReplaced)
            }
        }
    }

    /// Adds half of a change, or ends the page before it.
    private mutating func add(
        _ key: ObjectKey, at slot: Int, size: Int, of push: PushLog.Record, state: () throws -> Bytes
    ) throws {
        guard page.next == nil, key != .publishedModel, !wasOnAnEarlierPage(slot) else { return }
        let fits = objects.count == 0 || objects.encoded.count + size <= pageBytes
        guard fits, objects.count < LogPage.maxHalves else { return page.next = slot }
        if lastPush != push.positions.lowerBound { page.entries.append(push.asEntry) }
        lastPush = push.positions.lowerBound
        memory.raise(toBytes: size)
        _ = objects.append(key, encodedState: try state())
        let isCarried = push.carriedPositions.contains(slot / 2)
        page.halves.append(LogPage.Half(slot: slot, entry: page.entries.count - 1, isCarried: isCarried))
    }

    private func wasOnAnEarlierPage(_ slot: Int) -> Bool {
        guard let resumeAt = query.resumeAt else { return false }
        if case .object = query.subject { return slot > resumeAt }
        return slot < resumeAt
    }
}

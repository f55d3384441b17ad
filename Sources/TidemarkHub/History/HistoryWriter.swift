import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Records one push in its space's history, in the push's own transaction, and removes more than it adds of what has expired.
struct HistoryWriter {
    private static let batchBytes: Int = 256 << 10

    private let request: HubRequest
    private let caller: Caller
    private let space: any SpaceWriter
    private let retention: HistoryRetention
    private let changes: ChangeLog
    /// The oldest push that is logged.
    private let oldest: PushLog.Record?
    private var rows: [[SQLValue]] = []
    private var rowBytes: Int = 0
    private var objectCount: Int = 0
    private var carriedPositions: [Int] = []

    init(of request: HubRequest, by caller: Caller, in space: any SpaceWriter, keeping retention: HistoryRetention)
        throws
    {
        self.request = request
        self.caller = caller
        self.space = space
        self.retention = retention
        changes = ChangeLog(tables: space.tables)
        oldest = try PushLog(tables: space.tables).oldest()
    }

    /// Counts an object that the push has changed. That is all that one needs which is new to the hub.
    ///
    /// - Parameter number: Its index in the push.
    mutating func count(_ key: ObjectKey, number: Int, at position: Int) {
        guard key != .publishedModel else { return }
        objectCount += 1
        if request.carried.contains(number) { carriedPositions.append(position) }
    }

    /// Notes a merge that has changed an object.
    mutating func note(_ merge: ObjectMerge, over stored: StoredVersions, number: Int, at position: Int) throws {
        let erases = merge.isErasure
        if erases {
            try flush()
            try changes.removeAll(of: stored.key)
        }
        guard retention.days > 0, stored.key != .publishedModel else { return }
        count(stored.key, number: number, at: position)
        let earlier = stored.current
        let isLogged = oldest.map { earlier.position >= $0.positions.lowerBound } ?? false
        if !erases, isLogged, try changes.mayLackRow(at: earlier.position, size: earlier.size) {
            try add(merge.oldState, replacing: "", of: stored.key, at: earlier.position)
        }
        let written = merge.merged.cells(notIn: merge.old)
        let replaced = erases ? nil : merge.old.cells(notIn: merge.merged)
        try add(written?.encoded ?? "", replacing: replaced?.encoded ?? "", of: stored.key, at: position)
    }

    /// Logs the push, which took the positions up to this one, and returns the number of its entry if it has one.
    mutating func finish(at lastPosition: Int) throws -> Int? {
        try flush()
        guard lastPosition > space.head.position else { return nil }
        if let replica = request.replica, let name = caller.name {
            try DeviceNames(tables: space.tables).note(replica, as: name)
        }
        if let oldest, retention.hasExpired(oldest, at: caller.now) {
            try retention.removeExpired(from: space.tables, at: caller.now, changes: 1000 + 2 * objectCount)
        }
        guard retention.days > 0, objectCount > 0 else { return nil }
        return try PushLog(tables: space.tables).add(
            space.head.position + 1...lastPosition, to: request.entry, by: caller.name ?? "", at: caller.now,
            objects: objectCount, carried: carriedPositions)
    }

    private mutating func add(_ written: Bytes, replacing replaced: Bytes, of key: ObjectKey, at position: Int) throws {
        rows.append(ChangeLog.row(at: position, of: key, written: written, replaced: replaced))
        rowBytes += written.count + replaced.count + key.id.count
        if rowBytes >= Self.batchBytes { try flush() }
    }

    private mutating func flush() throws {
        try changes.insert(exchange(&rows, with: []))
        rowBytes = 0
    }
}

extension ObjectState {
    /// The cells that another state lacks or has otherwise, if there are any.
    fileprivate func cells(notIn other: ObjectState) -> ObjectState? {
        let differing = cells.filter { !(other[$0.name]?.isSameWrite(as: $0) ?? false) }
        return differing.isEmpty ? nil : ObjectState(cells: differing)
    }
}

import TidemarkBase
import TidemarkMerge
import TidemarkRoles

/// Takes objects out of the store without deleting them: nothing is pushed, and no delete rule runs.
///
/// It never evicts an object with unsent changes or files. An evicted one leaves a *trace*, which is a row without cells, so that
/// the change feed can report it. The trace goes after a week.
struct Evictor {
    private static let traceSeconds: Int = 7 * 86_400
    private static let batchSize: Int = 1000
    /// When an object that the hub does not show is due.
    private static let atOnce: Int = .min
    /// When an object is due that only an unsent file keeps here.
    static let afterItsFiles: Int = .max

    private let rows: RowWriter
    private let queue: MaintenanceQueue
    private let snapshot: Snapshot

    init(in transaction: Transaction) {
        rows = transaction.rows
        queue = transaction.queue
        snapshot = transaction.snapshot
    }

    // MARK: The schedule

    /// Sets when an object leaves, in place of what was set before.
    func schedule(_ key: ObjectKey, staying stay: Rights.Stay) throws {
        let due: Int
        switch stay {
        case .always: return try cancel(key)
        case .outside: due = Self.atOnce
        case .until(let end): due = end.microseconds
        }
        try snapshot.connection["REPLACE INTO tm_leaving VALUES (?, ?, ?)"]
            .run(snapshot.columns(of: key) + [.integer(due)])
    }

    /// Makes every object due, until the hub shows it.
    func scheduleAll() throws {
        for query in try snapshot.queriesForAllKeys() {
            try snapshot.connection["REPLACE INTO tm_leaving SELECT entity, id, ? FROM (\(query))"]
                .run([.integer(Self.atOnce)])
        }
    }

    func cancelAll() throws { try snapshot.connection["DELETE FROM tm_leaving"].run() }

    private func cancel(_ key: ObjectKey) throws {
        try snapshot.connection["DELETE FROM tm_leaving WHERE entity = ? AND id = ?"].run(snapshot.columns(of: key))
    }

    // MARK: Evicting

    func evictDue(asOf: Instant?) throws {
        let sql = "SELECT entity, id FROM tm_leaving WHERE due < ? LIMIT \(Self.batchSize)"
        while true {
            let due = try snapshot.keys(selectedBy: sql, [.integer(asOf?.microseconds ?? Self.atOnce + 1)])
            if due.isEmpty { return }
            try due.forEach(evictUnlessPending)
        }
    }

    /// An object with unsent changes drops out of the schedule. Whatever settles those changes schedules it anew.
    func evictUnlessPending(_ key: ObjectKey) throws {
        try cancel(key)
        guard let object = try snapshot.load(key), !object.state.hasPendingCells else { return }
        guard try hasUnsentFiles(key) else { return try evict(object) }
        try schedule(key, staying: .until(Instant(microseconds: Self.afterItsFiles)))
    }

    /// Evicts the objects that have waited for their files, if those are sent.
    func evictAfterFiles() throws {
        let sql = "SELECT entity, id FROM tm_leaving WHERE due = ?"
        for key in try snapshot.keys(selectedBy: sql, [.integer(Self.afterItsFiles)]) where try !hasUnsentFiles(key) {
            try evictUnlessPending(key)
        }
    }

    private func hasUnsentFiles(_ key: ObjectKey) throws -> Bool {
        try UnsentFiles(in: snapshot)?.awaitsAnswer(forFilesOf: key) ?? false
    }

    func evict(_ loaded: StoredObject) throws {
        guard !loaded.isTraceOfEviction else { return }
        // What it hid or held shows by the other objects alone from now on.
        for relationship in loaded.relationships {
            let neighbours = try snapshot.linked(to: loaded, by: relationship, .doomed)
            for key in neighbours { try queue.add(.settle, key) }
        }
        var object = loaded
        object.state = ObjectState()
        try rows.update(object)
        try snapshot.connection["REPLACE INTO tm_traces VALUES (?, ?, ?)"]
            .run(snapshot.columns(of: object.key) + [.integer(rows.clock.now.unixSeconds)])
    }

    /// A trace from the future was left while the clock was wrong, and goes too.
    func removeOldTraces() throws {
        let now = rows.clock.now.unixSeconds
        let sql = "SELECT entity, id FROM tm_traces WHERE since < ? OR since > ? LIMIT \(Self.batchSize)"
        while true {
            let bounds: [SQLValue] = [.integer(now - Self.traceSeconds), .integer(now + Self.traceSeconds)]
            let old = try snapshot.keys(selectedBy: sql, bounds)
            if old.isEmpty { return }
            for key in old {
                try rows.forgetTrace(of: key)
                guard let trace = try snapshot.load(key), trace.isTraceOfEviction else { continue }
                try snapshot.looseTable.remove(change: trace.change)
            }
        }
    }
}

extension Snapshot {
    /// Whether a round would evict something at this time of the hub's clock.
    package func hasEvictionsDue(at time: Instant) throws -> Bool {
        try connection.integer("SELECT 1 FROM tm_leaving WHERE due < ? LIMIT 1", [.integer(time.microseconds)]) == 1
    }
}

extension StoredObject {
    /// Whether this row only says that the object was evicted. Every other stored row has a cell.
    var isTraceOfEviction: Bool { state.cells.isEmpty }
}

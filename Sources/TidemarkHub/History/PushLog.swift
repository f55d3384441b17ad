import TidemarkBase
import TidemarkProtocol

/// The pushes of one space that changed something: who sent each, when, and which positions it took.
///
/// The pushes of one round form an *entry*. Its number is its first position, so only a restored hub uses one twice, and its first
/// push has its counts. `ChangeLog` has what the pushes changed.
struct PushLog {
    struct Record {
        let positions: ClosedRange<Int>
        let entry: Int
        /// The token's name, or nothing on a hub that asks for none.
        let author: String
        let time: Instant
        let carriedPositions: IndexRanges
        /// These three are of the whole entry, and only its first push has them.
        let entryThrough: Int
        let objects: Int
        let carried: Int

        var asEntry: LogPage.Entry {
            LogPage.Entry(
                number: entry, author: author.isEmpty ? nil : author, time: time, objects: objects, carried: carried)
        }
    }

    /// Which pushes to find.
    struct Filter {
        var positions: ClosedRange<Int> = 0...Int.max
        var times: ClosedRange<Int> = Int.min...Int.max
        var author: String?
        var onlyFirstOfEntry: Bool = false
    }

    private static let table: String = "tidemark_pushes"
    private static let columns: String =
        "position, through, entry, author, time, carried_positions, entry_through, objects, carried"
    /// A round that goes on for longer begins another entry.
    private static let maxRoundMicroseconds: Int = 86_400_000_000

    let tables: SpaceTables

    // MARK: Reading

    /// The pushes that begin at the filter's positions.
    func find(_ filter: Filter, limit: Int, newestFirst: Bool) throws -> [Record] {
        let sql = """
            SELECT \(Self.columns) FROM \(Self.table)
            WHERE space = $1 AND position BETWEEN $2 AND $3 AND time BETWEEN $4 AND $5
            \(filter.author == nil ? "" : "AND author = $6") \(filter.onlyFirstOfEntry ? "AND entry = position" : "")
            ORDER BY position \(newestFirst ? "DESC" : "") LIMIT \(limit)
            """
        let bounds = [
            filter.positions.lowerBound, filter.positions.upperBound, filter.times.lowerBound, filter.times.upperBound,
        ]
        let author = filter.author.map { [SQLValue($0)] } ?? []
        return try tables.run(sql, [tables.space] + bounds.map(SQLValue.integer) + author).map(Self.record)
    }

    func oldest() throws -> Record? { try find(Filter(), limit: 1, newestFirst: false).first }

    /// The push that took a position, if it is logged.
    func push(at position: Int) throws -> Record? {
        let latest = try find(Filter(positions: 0...position), limit: 1, newestFirst: true).first
        return latest.flatMap { $0.positions.contains(position) ? $0 : nil }
    }

    // MARK: Writing

    /// Logs a push, and returns the number of its entry. `entry` is the one that the device says it belongs to.
    func add(
        _ positions: ClosedRange<Int>, to entry: Int?, by author: String, at time: Instant, objects: Int, carried: [Int]
    ) throws -> Int {
        let counts = [positions.upperBound, objects, carried.count]
        var number = positions.lowerBound
        if let entry, try extend(entry, with: counts, by: author, at: time) { number = entry }
        var ranges = IndexRanges()
        for position in carried { ranges.append(position) }
        var encodedRanges: [UInt8] = []
        for bound in ranges.bounds { encodedRanges.append(varint: bound) }
        let row: [SQLValue] = [
            .integer(positions.lowerBound), .integer(positions.upperBound), .integer(number), SQLValue(author),
            .integer(time.microseconds), .blob(Bytes(encodedRanges)),
        ]
        let ofEntry = number == positions.lowerBound ? counts : [0, 0, 0]
        try tables.insert([row + ofEntry.map(SQLValue.integer)], into: Self.table, onConflict: "DO NOTHING")
        return number
    }

    func remove(before position: Int) throws {
        _ = try tables.run(
            "DELETE FROM \(Self.table) WHERE space = $1 AND position < $2", [tables.space, .integer(position)])
    }

    func copy(to target: SpaceTables) throws {
        try tables.copy(Self.columns, of: Self.table, to: target, rowsAtOnce: 256)
    }

    /// Returns false unless the entry is a recent one of this very author.
    private func extend(_ entry: Int, with counts: [Int], by author: String, at time: Instant) throws -> Bool {
        let sql = """
            UPDATE \(Self.table) SET entry_through = $1, objects = objects + $2, carried = carried + $3
            WHERE space = $4 AND position = $5 AND entry = position AND author = $6 AND time > $7 RETURNING 1
            """
        let earliest = time.microseconds - Self.maxRoundMicroseconds
        let values =
            counts.map(SQLValue.integer) + [tables.space, .integer(entry), SQLValue(author), .integer(earliest)]
        return try !tables.run(sql, values).isEmpty
    }

    private static func record(in row: [SQLValue]) throws -> Record {
        let numbers = row.map { $0.integer ?? 0 }
        var reader = ByteReader(row[5].bytes ?? "")
        var bounds: [Int] = []
        while !reader.isAtEnd, let bound = try? reader.varint() { bounds.append(bound) }
        guard reader.isAtEnd, let carried = IndexRanges(bounds: bounds), numbers[0] <= numbers[1] else {
            throw TidemarkError(.store, "The hub's history is damaged. Restore the hub from a backup.")
        }
        return Record(
            positions: numbers[0]...numbers[1], entry: numbers[2], author: row[3].string ?? "",
            time: Instant(microseconds: numbers[4]), carriedPositions: carried, entryThrough: numbers[6],
            objects: numbers[7],
            carried: numbers[8])
    }
}

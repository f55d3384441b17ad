import TidemarkBase

/// Reads what a `ScopeIndex` has for some terms, in the order of its positions.
///
/// It reads each term's rows once, a few at a time. So a token with many values costs what those values have.
struct TermWalk {
    /// What the terms have at one position.
    struct Entry {
        let position: Int
        /// The terms among them that the version there has.
        var matches: [Term] = []
        var departures: [ScopeIndex.Departure] = []
    }

    /// The matches or the departures of one term.
    private struct Stream {
        let term: Term
        let isOfDepartures: Bool
        /// The position up to which its rows have been read.
        var readThrough: Int
        /// The rows that have been read and not yet returned, each with a departure's key.
        var rows: ArraySlice<(position: Int, key: SQLValue)> = []
    }

    private static let minRowsOfAStream: Int = 16

    private let tables: SpaceTables
    private let end: Int
    /// Those that may have more.
    private var streams: [Stream]

    init(through terms: Set<Term>, at positions: ClosedRange<Int>, in tables: SpaceTables) {
        self.tables = tables
        end = positions.upperBound
        streams = terms.sorted().flatMap { term in
            [false, true].map { Stream(term: term, isOfDepartures: $0, readThrough: positions.lowerBound - 1) }
        }
    }

    /// The next entries, or nil at the end.
    mutating func next() throws -> [Entry]? {
        let limit = max(ScopeIndex.batchRows / max(streams.count, 1), Self.minRowsOfAStream)
        for index in streams.indices where streams[index].rows.isEmpty {
            streams[index] = try refilled(streams[index], limit: limit)
        }
        guard let through = streams.map(\.readThrough).min() else { return nil }
        var found: [Int: Entry] = [:]
        for index in streams.indices {
            let term = streams[index].term
            while let row = streams[index].rows.first, row.position <= through {
                streams[index].rows.removeFirst()
                var entry = found.removeValue(forKey: row.position) ?? Entry(position: row.position)
                if streams[index].isOfDepartures {
                    entry.departures.append(ScopeIndex.Departure(key: try ScopeIndex.key(in: row.key), term: term))
                } else {
                    entry.matches.append(term)
                }
                found[row.position] = entry
            }
        }
        streams.removeAll { [end] in $0.rows.isEmpty && $0.readThrough == end }
        return found.values.sorted { $0.position < $1.position }
    }

    private func refilled(_ stream: Stream, limit: Int) throws -> Stream {
        let table = stream.isOfDepartures ? ScopeIndex.departuresTable : ScopeIndex.matchesTable
        // A term names its space, so only the index by term fits this query.
        let sql = """
            SELECT position, \(stream.isOfDepartures ? "key" : "term") FROM \(table)
            WHERE term = $1 AND position > $2 AND position <= $3 ORDER BY position LIMIT $4
            """
        let rows = try tables.run(sql, [stream.term, stream.readThrough, end, limit].map(SQLValue.integer))
        var stream = stream
        stream.rows = rows.map { ($0[0].integer ?? 0, $0[1]) }[...]
        stream.readThrough = rows.count == limit ? stream.rows.last?.position ?? end : end
        return stream
    }
}

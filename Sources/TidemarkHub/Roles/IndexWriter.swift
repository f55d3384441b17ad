import TidemarkBase
import TidemarkMerge
import TidemarkRoles

/// Keeps a space's `ScopeIndex` in step with the versions that one transaction writes, in batches that are bounded in bytes.
struct IndexWriter {
    private static let batchBytes: Int = 256 << 10
    private static let bytesOfARow: Int = 64

    private let facets: Facets
    private let tables: SpaceTables
    private let spaceName: String
    private var retiredPositions: [Int] = []
    private var matches: [[SQLValue]] = []
    private var departures: [[SQLValue]] = []
    private var bytes: Int = 0

    init(of facets: Facets, in space: any SpaceWriter) {
        self.facets = facets
        tables = space.tables
        spaceName = space.name
    }

    /// Indexes a version that replaces none.
    mutating func add(_ key: ObjectKey, _ state: @autoclosure () throws -> ObjectState, at position: Int) throws {
        try add(facets.terms(of: key, try state(), in: spaceName), at: position)
    }

    /// Indexes the version that a merge has made, and notes the terms that the object has lost by it.
    mutating func replace(_ stored: StoredVersions, by merge: ObjectMerge, at position: Int) throws {
        let key = stored.key
        if merge.newFloor != nil {
            // A floor goes to every device that may ever have had the object, and it erases the names of members too.
            let sql = """
                UPDATE \(ScopeIndex.departuresTable) SET position = $1, receipt = $2 WHERE key = $3 AND space = $4
                """
            _ = try tables.run(sql, [.integer(position), .blob(""), ScopeIndex.column(of: key), tables.space])
        }
        retiredPositions.append(stored.current.position)
        let terms = try facets.terms(of: key, merge.merged, in: spaceName)
        let lostTerms = try facets.terms(of: key, merge.old, in: spaceName).subtracting(terms)
        if !lostTerms.isEmpty {
            // Those devices could see the old state, and nothing of what this write has added.
            var receipt = merge.old.receipt
            if let floor = merge.newFloor { receipt.cells.removeAll { $0.stamp <= floor } }
            for term in lostTerms { try addDeparture(of: key, from: term, at: position, receipt: receipt) }
        }
        try add(terms, at: position)
    }

    mutating func add(_ terms: Set<Term>, at position: Int) throws {
        for term in terms { matches.append([.integer(position), .integer(term)]) }
        try grow(by: terms.count * Self.bytesOfARow)
    }

    mutating func addDeparture(of key: ObjectKey, from term: Term, at position: Int, receipt: ObjectState) throws {
        // A state without cells has no encoding.
        let encoded = receipt.cells.isEmpty ? "" : receipt.encoded
        departures.append([.integer(position), .integer(term), ScopeIndex.column(of: key), .blob(encoded)])
        try grow(by: Self.bytesOfARow + key.id.count + encoded.count)
    }

    /// Makes sure that an object's later floors reach a term. A departure that it has already stays as it is.
    func follow(_ key: ObjectKey, with term: Term, from position: Int) throws {
        let row: [SQLValue] = [.integer(position), .integer(term), ScopeIndex.column(of: key), .blob("")]
        try tables.insert([row], into: ScopeIndex.departuresTable, onConflict: "DO NOTHING")
    }

    /// Writes the batch. The transaction must call it once more at its end.
    mutating func flush() throws {
        try tables.delete(at: retiredPositions, from: ScopeIndex.matchesTable)
        try tables.insert(matches, into: ScopeIndex.matchesTable, onConflict: "DO NOTHING")
        try tables.insert(
            departures, into: ScopeIndex.departuresTable,
            onConflict: "(key, space, term) DO UPDATE SET position = excluded.position, receipt = excluded.receipt")
        retiredPositions = []
        matches = []
        departures = []
        bytes = 0
    }

    private mutating func grow(by count: Int) throws {
        bytes += count
        if bytes >= Self.batchBytes { try flush() }
    }
}

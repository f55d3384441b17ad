import TidemarkBase
import TidemarkMerge
import TidemarkRoles

/// Walks through all that concerns one role in a range of positions. Pulls and digests read a role's objects only through it.
///
/// The index only says where to look. Each version is judged by its own cells before it is shown.
struct ScopeScanner {
    /// What the role is told of one position.
    enum Finding {
        /// A current version in the scope.
        case version(Bytes)
        /// What this token's own forced push overwrote.
        case displaced(Bytes)
        /// The receipt of an object that matches, and is too old.
        case aged(ObjectState)
        /// The receipt of an object that no longer matches, with its floor.
        case left(ObjectState)
    }

    private static let versionsPerLookup: Int = 256

    let viewer: Viewer
    let space: any SpaceReader
    let memory: MemoryBudget.Claim

    private var index: ScopeIndex { ScopeIndex(tables: space.tables) }

    /// Visits the positions that the index has for the role, in order, while `visit` returns true. A position may have no
    /// findings.
    func scan(
        _ positions: ClosedRange<Int>, _ visit: (_ position: Int, [(key: ObjectKey, finding: Finding)]) throws -> Bool
    ) throws {
        var walk = TermWalk(through: viewer.terms, at: positions, in: space.tables)
        while let entries = try walk.next() {
            for start in stride(from: 0, to: entries.count, by: Self.versionsPerLookup) {
                let batch = entries.dropFirst(start).prefix(Self.versionsPerLookup)
                let versions = try space.versions(at: batch.filter { !$0.matches.isEmpty }.map(\.position))
                for entry in batch {
                    guard try visit(entry.position, findings(of: entry, versions[entry.position])) else { return }
                }
            }
        }
    }

    private func findings(of entry: TermWalk.Entry, _ version: (key: ObjectKey, entry: VersionEntry)?) throws
        -> [(key: ObjectKey, finding: Finding)]
    {
        var findings: [(key: ObjectKey, finding: Finding)] = []
        if let version, let finding = try finding(of: version.key, version.entry, under: entry.matches) {
            findings.append((version.key, finding))
        }
        let departures = entry.departures.filter { viewer.isEntitled(to: $0.key, by: $0.term) }
        if let key = departures.first?.key, let finding = try finding(ofDepartures: departures, of: key) {
            findings.append((key, finding))
        }
        return findings
    }

    private func finding(of key: ObjectKey, _ version: VersionEntry, under terms: [Term]) throws -> Finding? {
        memory.raise(toBytes: version.size)
        let encoded = try space.state(of: version)
        if version.isDisplaced { return terms.contains(viewer.ownTerm) ? .displaced(encoded) : nil }
        if viewer.rights.includesAll(of: key.entity) { return .version(encoded) }
        let state = try ObjectState(stored: encoded, of: key)
        let stay = viewer.rights.stay(of: key, state)
        if stay.includes(viewer.asOf) { return .version(encoded) }
        let mayBeOnDevice = stay != .outside && version.position > viewer.since
        return mayBeOnDevice ? .aged(state.receipt) : nil
    }

    /// All departures at one position are of one object. It has not left if it matches again, or by another term.
    private func finding(ofDepartures departures: [ScopeIndex.Departure], of key: ObjectKey) throws -> Finding? {
        guard let current = try space.entries(of: [key])[0].last else { return nil }
        memory.raise(toBytes: current.size)
        let state = try ObjectState(stored: space.state(of: current), of: key)
        guard viewer.rights.stay(of: key, state) == .outside else { return nil }
        let receipt = try departures.reduce(state.floorOnly) { try $0.merged(with: index.receipt(of: $1)) }
        // A departure without cells only waits for a floor.
        return receipt.cells.isEmpty ? nil : .left(receipt)
    }
}

import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// Merges one pulled page into a transaction, and tells a store with a role what it says of its scope.
struct PageMerger {
    private let page: ReplyObjects
    private let transaction: Transaction
    /// The indexes of the displaced versions that the reply to a push has brought already, and that are due to be released.
    /// The store may since have forgotten which of their values it had seen.
    private let metIndexes: Set<Int>

    init(page: ReplyObjects, transaction: Transaction, epoch: Int) throws {
        self.page = page
        self.transaction = transaction
        let due = page.displaced.isEmpty ? [] : Set(try DueReleases(in: transaction.snapshot, epoch: epoch).positions)
        metIndexes = Set(page.displaced.filter { due.contains($0.position) }.map(\.index))
    }

    /// The positions of the displaced versions whose every value is about to meet a pending write that beats it.
    func supersededVersions() throws -> [Int] {
        try page.displaced.filter { version in
            let object = page.states[version.index]
            return try transaction.snapshot.pendingCells(of: object.key).supersedes(object.state)
        }.map(\.position)
    }

    /// Returns how many objects brought something new.
    func merge(recordingConflicts: Bool) throws -> Int {
        let unmet = page.states.indices.filter { !metIndexes.contains($0) }
        guard transaction.scopeAtStart.rights.hasRole else {
            return try merge(unmet, recordingConflicts: recordingConflicts)
        }
        let displacedIndexes = Set(page.displaced.map(\.index))
        // A displaced version matters only to a pending write, and must not bring part of an evicted object back.
        let wanted = try unmet.filter { index in
            try !displacedIndexes.contains(index)
                || !transaction.snapshot.pendingCells(of: page.states[index].key).cells.isEmpty
        }
        let changedCount = try merge(wanted, recordingConflicts: recordingConflicts)
        let scope = transaction.scope
        for (index, object) in page.states.enumerated() where !displacedIndexes.contains(index) {
            try scope.noteShown(object.key, object.state)
        }
        for notice in page.notices {
            try scope.noteOutside(notice.object.key, receipt: notice.object.state, hasLeft: notice.hasLeft)
        }
        return changedCount
    }

    private func merge(_ indexes: [Int], recordingConflicts: Bool) throws -> Int {
        let objects = indexes.count == page.states.count ? page.states : indexes.map { page.states[$0] }
        // Sorted, the page touches each part of the store's indexes once.
        let states = objects.map(\.key).sortedIndexes().map { (objects[$0].key, objects[$0].encodedState) }
        return try transaction.replicator.merge(all: states, recordingConflicts: recordingConflicts)
    }
}

import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// Merges one pulled page into a transaction, and tells a store with a role what it says of its scope.
struct PageMerger {
    let page: ReplyObjects
    let transaction: Transaction

    /// The positions of the displaced versions whose every value is about to meet a pending write that beats it.
    func supersededVersions() throws -> [Int] {
        try page.displaced.filter { version in
            let object = page.states[version.index]
            return try transaction.snapshot.pendingCells(of: object.key).supersedes(object.state)
        }.map(\.position)
    }

    /// Returns how many objects brought something new.
    func merge(recordingConflicts: Bool) throws -> Int {
        guard transaction.scopeAtStart.rights.hasRole else {
            return try merge(page.states, recordingConflicts: recordingConflicts)
        }
        let displacedIndexes = Set(page.displaced.map(\.index))
        // A displaced version matters only to a pending write, and must not bring part of an evicted object back.
        let wanted = try page.states.indices.filter { index in
            try !displacedIndexes.contains(index)
                || !transaction.snapshot.pendingCells(of: page.states[index].key).cells.isEmpty
        }
        let changedCount = try merge(wanted.map { page.states[$0] }, recordingConflicts: recordingConflicts)
        let scope = transaction.scope
        for (index, object) in page.states.enumerated() where !displacedIndexes.contains(index) {
            try scope.noteShown(object.key, object.state)
        }
        for notice in page.notices {
            try scope.noteOutside(notice.object.key, receipt: notice.object.state, hasLeft: notice.hasLeft)
        }
        return changedCount
    }

    private func merge(_ objects: [WireObject], recordingConflicts: Bool) throws -> Int {
        // Sorted, the page touches each part of the store's indexes once.
        let states = objects.map(\.key).sortedIndexes().map { (objects[$0].key, objects[$0].encodedState) }
        return try transaction.replicator.merge(all: states, recordingConflicts: recordingConflicts)
    }
}

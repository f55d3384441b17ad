import TidemarkBase
import TidemarkOS

/// Removes the files of one space that nothing has referred to for a day, and the uploads that were abandoned. Each step is a
/// short transaction of its own.
package struct FileCollection {
    private static let daySpan: Int = 86_400_000_000
    private static let referencesAtOnce: Int = 500
    private static let purgedBytesAtOnce: Int = 4 << 20

    let storage: any HubStorage
    let space: String
    let retention: HistoryRetention
    let environment: Environment

    /// Does all that is due, unless it is told to stop.
    package func run(until isStopped: () -> Bool = { false }) throws {
        guard try storage.read(space: space, \.hasHistory) else { return }
        try catchUp(until: isStopped)
        while !isStopped(), try removeSomeReferences() {}
        try purge(until: isStopped)
    }

    /// Indexes the references that release 1 has written.
    func catchUp(until isStopped: () -> Bool = { false }) throws {
        while !isStopped(),
            try !storage.read(space: space, { try $0.hasHistory && FileReferences(in: $0).areComplete() })
        {
            try storage.write(space: space, isDurable: false) {
                try FileReferences(in: $0).catchUp(at: environment.now())
            }
        }
    }

    /// Removes the bytes of what has been discarded or has expired. It does some, whatever `isStopped` says.
    func purge(until isStopped: () -> Bool) throws {
        let now = environment.now()
        var isDone = try !storage.read(space: space) { try HubShelf(tables: $0.tables).contents.hasGarbage(at: now) }
        while !isDone {
            isDone = try storage.write(space: space, isDurable: false) { space in
                let shelf = HubShelf(tables: space.tables)
                guard try shelf.contents.purge(at: now, bytes: Self.purgedBytesAtOnce) else { return isStopped() }
                try shelf.forgetEndedUploads()
                space.noteErasure()
                return true
            }
        }
    }

    /// Returns whether there were any.
    private func removeSomeReferences() throws -> Bool {
        let cutoff = environment.now().microseconds - (retention.days + 1) * Self.daySpan
        let isDue = try storage.read(space: space) {
            try !FileReferences(in: $0).ended(before: cutoff, limit: 1).isEmpty
        }
        guard isDue else { return false }
        return try storage.write(space: space) { space in
            let references = FileReferences(in: space)
            guard try references.areComplete() else { return false }
            let ended = try references.ended(before: cutoff, limit: Self.referencesAtOnce)
            for (key, hash) in ended { _ = try references.remove(to: hash, ofKey: key) }
            return !ended.isEmpty
        }
    }
}

import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

/// What an undo did, in objects. One that was reversed in part counts as reverted and as skipped.
package struct UndoReport: Equatable, Sendable {
    package var reverted: Int = 0
    package var skipped: Int = 0
    /// The changes that were left because their device only sent them again.
    package var carried: Int = 0
}

/// Fetches some changes from a hub's history, and reverses them in a store that has synced, as one transaction.
///
/// The pages wait in a scratch file, so the store is not locked while the hub is slow, and memory does not grow with them.
package struct Undo {
    /// Which changes to reverse.
    package enum Selection {
        case entries([Int])
        /// What a device sent in some time. What it only sent again is left, unless `includesCarried`.
        case device(String, since: HistoryQuery.Time, until: HistoryQuery.Time?, includesCarried: Bool)
    }

    private struct RollBack: Error {}

    private let selection: Selection
    private let history: HubHistory
    package var isDryRun: Bool = false
    /// Is told of each object that is left alone, wholly or in part.
    package var onSkip: (ObjectID, _ reason: String) throws -> Void = { _, _ in }
    /// Is given the share of the reversing that is done, from 0 to 1.
    package var onProgress: (Double) -> Void = { _ in }

    package init(_ selection: Selection, in history: HubHistory) {
        self.selection = selection
        self.history = history
    }

    package func run() throws -> UndoReport {
        let (rights, cursor) = try history.store.read { (try $0.scope().rights, try $0.syncRecord().progress.cursor) }
        guard isDryRun || !rights.isReadOnly else {
            throw TidemarkError(.forbidden, "This device's token is read-only. Undo on a device that may write.")
        }
        let pages = try fetch()
        var report = UndoReport()
        do {
            try history.store.write(.repair, author: "undo") { transaction in
                let undoer = try Undoer(in: transaction, onSkip: onSkip)
                try pages.forEach {
                    report.carried += try stage(HubHistory.Page(body: $0), through: cursor, in: undoer.changes)
                }
                try undoer.run(onProgress: onProgress)
                report.reverted = undoer.revertedCount
                report.skipped = undoer.skippedCount
                if isDryRun { throw RollBack() }
            }
        } catch is RollBack {
        } catch let error as SystemError {
            throw Self.scratchFailure(error)
        }
        return report
    }

    private func fetch() throws -> Spool {
        var spool = Spool(folder: history.store.spoolFolder)
        for query in queries {
            try history.pages(of: query) { page in
                if case .entry(let number) = query.subject, page.contents.entries.isEmpty {
                    throw Self.missing(entry: number, days: page.contents.days ?? 0)
                }
                guard page.contents.days != 0 else { throw Self.noHistory }
                do throws(SystemError) { try spool.append(page.body) } catch { throw Self.scratchFailure(error) }
            }
        }
        return spool
    }

    private var queries: [HistoryQuery] {
        switch selection {
        case .entries(let numbers):
            return Set(numbers).sorted().map { HistoryQuery(.entry($0)) }
        case .device(let name, let since, let until, _):
            var query = HistoryQuery(.changes)
            query.author = name
            query.since = since
            query.until = until
            return [query]
        }
    }

    /// Returns how many carried changes it has left out. Those past the cursor came after the sync, and the store lacks them.
    private func stage(_ page: HubHistory.Page, through cursor: Int, in changes: StagedChanges) throws -> Int {
        var carriedCount = 0
        for (half, object) in zip(page.contents.halves, page.objects) where half.position <= cursor {
            if half.isCarried, case .device(_, _, _, includesCarried: false) = selection {
                if !half.isReplaced { carriedCount += 1 }
                continue
            }
            try changes.add(object.encodedState, of: object.key, at: half.position, isReplaced: half.isReplaced)
        }
        return carriedCount
    }

    private static var noHistory: TidemarkError {
        TidemarkError(.notFound, "The hub keeps no history, since it runs with '--history 0'. Nothing was changed.")
    }

    private static func missing(entry number: Int, days: Int) -> TidemarkError {
        guard days > 0 else { return noHistory }
        return TidemarkError(
            .notFound,
            "The hub's history has no entry \(number). It does not exist, or has expired: the hub keeps \(days.counting("day")). "
                + "See 'tidemark log'. Nothing was changed.")
    }

    private static func scratchFailure(_ error: SystemError) -> TidemarkError {
        error.explained(
            .store, "The undo cannot use its scratch file", remedy: "Check the store's folder. Nothing was changed.")
    }
}

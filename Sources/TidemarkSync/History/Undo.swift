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
    /// Is told what is about to be reversed, and of whatever may make that less than was meant.
    package var onNotice: (String) -> Void = { _ in }
    /// Is given the share of the reversing that is done, from 0 to 1.
    package var onProgress: (Double) -> Void = { _ in }

    package init(_ selection: Selection, in history: HubHistory) {
        self.selection = selection
        self.history = history
    }

    package func run() throws -> UndoReport {
        let rights = try history.store.read { try $0.scope().rights }
        let cursor = try history.store.read { try $0.syncRecord().progress.cursor }
        guard isDryRun || !rights.isReadOnly else {
            throw TidemarkError(.forbidden, "This device's token is read-only. Undo on a device that may write.")
        }
        let pages = try fetch(through: cursor)
        if try history.store.read({ $0.model == nil }) {
            onNotice(
                "This store has no model, so it knows no defaults or links. If other devices have one, undo there.")
        }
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

    private func fetch(through cursor: Int) throws -> Spool {
        var spool = Spool(folder: history.store.spoolFolder)
        var days = 0
        var hasChanges = false
        var hasLateChanges = false
        for query in queries {
            var isFirstPage = true
            try history.pages(of: query) { page in
                days = page.contents.days ?? 0
                guard days > 0 else { throw Self.noHistory }
                if case .entry(let number) = query.subject, isFirstPage {
                    guard let entry = page.contents.entries.first else { throw Self.missing(entry: number, days: days) }
                    onNotice(Self.description(of: entry))
                }
                isFirstPage = false
                hasChanges = hasChanges || !page.objects.isEmpty
                hasLateChanges = hasLateChanges || page.contents.halves.contains { $0.position > cursor }
                do throws(SystemError) { try spool.append(page.body) } catch { throw Self.scratchFailure(error) }
            }
        }
        if case .device(let name, let since, _, _) = selection {
            if !hasChanges { try explainSilence(of: name, days: days) }
            let now = history.store.environment.now()
            if now.unixSeconds - since.instant(now: now).unixSeconds > days * 86_400 {
                onNotice("The hub keeps only \(days.counting("day")) of history. What is older cannot be undone.")
            }
        }
        if hasLateChanges { onNotice("That device is still sending. Run this again to undo the rest.") }
        return spool
    }

    /// Throws if the history has nothing at all of a device, since its name is then likely mistyped.
    private func explainSilence(of name: String, days: Int) throws {
        var query = HistoryQuery(.entries)
        query.author = name
        guard let latest = try history.firstPage(of: query).contents.entries.first else {
            throw TidemarkError(
                .notFound,
                "The hub's history of \(days.counting("day")) has nothing from \(name.quoted). "
                    + "See 'tidemark log' for the names. Nothing was changed.")
        }
        onNotice(
            "\(name.quoted) changed nothing in that time. Its latest entry is of \(latest.time.wholeSeconds.rfc3339).")
    }

    private static func description(of entry: LogPage.Entry) -> String {
        let author = entry.author.map { " by \($0.quoted)" } ?? ""
        let time = entry.time.wholeSeconds.rfc3339
        let text = "Entry \(entry.number) has \(entry.objects.counting("object")), sent\(author) at \(time)."
        guard entry.carried > 0 else { return text }
        return "\(text) It only sent \(entry.carried.grouped) of them again, or brought them from a side hub."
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
        TidemarkError(
            .notFound,
            "The hub's history has no entry \(number). It does not exist, or has expired: the hub keeps \(days.counting("day")). "
                + "See 'tidemark log'. Nothing was changed.")
    }

    private static func scratchFailure(_ error: SystemError) -> TidemarkError {
        error.explained(
            .store, "The undo cannot use its scratch file", remedy: "Check the store's folder. Nothing was changed.")
    }
}

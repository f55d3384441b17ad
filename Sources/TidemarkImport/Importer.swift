import Tidemark
import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// Runs one import: it writes the records of some sources in one transaction, all or nothing.
///
/// A `BatchReader` makes batches and a `BulkWriter` writes them. A large input is read, checked and
/// encoded on a second thread while this one writes. If invalid records may be skipped and some
/// show only at the end, the transaction is rolled back and tried again without them.
///
/// Other writes should wait only while rows are written. So if one waits while the reading falls behind, the transaction is
/// rolled back too. The input is then staged without the lock, and written from there.
final class Importer {
    /// When the input is read.
    enum Reading {
        /// While it is written, unless it turns out to keep another write waiting.
        case alongsideUnlessInTheWay
        /// While it is written, whoever waits.
        case alongside
        /// Before the store's lock is taken.
        case beforehand
    }

    private static let minBytesForTwoThreads: Int = 256 << 10
    /// Leaving out one record can break another, so skipping may take several attempts.
    private static let maxAttempts: Int = 10
    /// How many failures one attempt collects when invalid records are to be skipped.
    private static let maxFailuresPerAttempt: Int = 50_000
    private static let maxReportedRejections: Int = 100

    /// Rolls back a dry run, and carries its report out of the transaction.
    private struct DryRun: Error {
        let report: ImportReport
    }

    /// Rolls back an attempt that has added to `excluded`.
    private struct Retry: Error {}

    /// Rolls back an attempt, so that the input is read in another way.
    private struct Restart: Error {
        let reading: Reading
    }

    var reading: Reading

    private let sources: [ByteSource]
    private let options: ImportOptions
    private let context: Context
    /// What new ids are derived from, so that every attempt gives a record the same one.
    private let salt: Bytes
    /// The records that earlier attempts found to be invalid, with the reasons.
    private var excluded: [InputLocation: [String]] = [:]
    private var files: ImportedFiles?
    /// The store's latest change when the first attempt began. Others may write between attempts.
    private var startingChange: Int?

    init(sources: [ByteSource], options: ImportOptions, context: Context) {
        self.sources = sources
        self.options = options
        self.context = context
        salt = context.store.environment.newUUID()
        // Hashed ids depend on what has been written, a session keeps the lock anyway, and memory has no scratch files.
        let canStage = !options.hashesIDs && !context.isInSession && context.store.spoolFolder != nil
        reading = canStage ? .alongsideUnlessInTheWay : .alongside
    }

    /// `alongside` writes what must commit with the import.
    func run(alongside: (Transaction, ImportReport) throws -> Void) throws -> ImportReport {
        try readFiles()
        var attempts = 1
        while true {
            let rejections = RejectionLog(
                of: sources, skipping: options.skipsInvalid, spoolFolder: context.store.spoolFolder)
            let mayRetry = options.skipsInvalid && attempts < Self.maxAttempts
            let staged = reading == .beforehand ? try stageInput(noting: rejections) : nil
            var report: ImportReport
            do {
                report = try context.write(options.isSeed ? .seed : .import, author: "import") {
                    transaction in
                    let report = try attempt(
                        in: transaction, staged: staged, noting: rejections, mayRetry: mayRetry)
                    if options.isDryRun {
                        try options.onDifference.map {
                            try ObjectDifference.scan(madeBy: transaction, in: context.store, $0)
                        }
                        throw DryRun(report: report)
                    }
                    try files?.endClaims(in: transaction)
                    try alongside(transaction, report)
                    return report
                }
            } catch let dryRun as DryRun {
                report = dryRun.report
            } catch is Retry {
                attempts += 1
                continue
            } catch let restart as Restart {
                reading = restart.reading
                continue
            }
            try add(rejections, to: &report)
            if let notice = files?.notice { report.notices.append(notice) }
            return report
        }
    }

    /// Reads the input for its paths, and stores those files unless the input is invalid.
    private func readFiles() throws {
        guard let folder = options.filesFolder?.path(percentEncoded: false) else { return }
        let store = context.store
        let files = try ImportedFiles(in: FileFolder(folder), sizeLimit: store.read(NewFile.sizeLimit))
        let reader = BatchReader(
            sources: sources, options: options, model: try store.read(\.model), salt: salt, excluded: [:], files: files)
        let rejections = RejectionLog(of: sources, skipping: options.skipsInvalid, spoolFolder: store.spoolFolder)
        do {
            _ = try reader.read(noting: rejections, hasSeen: { _ in false }) { batch in
                for field in batch.items.values.lazy.flatMap(\.edit.fields) {
                    try files.gatherExported(from: field.value)
                }
                try files.checkCount()
            }
        } catch is RejectionLog.Stop {}
        try rejections.throwIfFatal()
        try files.readAll(into: options.isDryRun ? nil : store) { options.progress?($0) }
        self.files = files
    }

    /// Reads and checks all the input without the store's lock.
    private func stageInput(noting rejections: RejectionLog) throws -> StagedInput? {
        let store = context.store
        let reader = BatchReader(
            sources: sources, options: options, model: try store.read(\.model), salt: salt, excluded: excluded,
            files: files)
        var staged: StagedInput?
        do {
            staged = try StagedInput(reading: reader, noting: rejections, spoolFolder: store.spoolFolder)
        } catch is RejectionLog.Stop {}
        try rejections.throwIfFatal()
        return staged
    }

    /// Lists the first skipped records in the report, and tells `onRejection` of all.
    private func add(_ rejections: RejectionLog, to report: inout ImportReport) throws {
        report.rejected = rejections.count
        var hasRoom: Bool { report.rejections.count < Self.maxReportedRejections }
        try rejections.scanSkipped { line in
            if hasRoom { report.rejections.append(line) }
            options.onRejection?(line)
            return hasRoom || options.onRejection != nil
        }
    }

    /// Writes, prunes and checks everything once.
    private func attempt(
        in transaction: Transaction, staged: StagedInput?, noting rejections: RejectionLog, mayRetry: Bool
    ) throws
        -> ImportReport
    {
        if let staged, staged.model != transaction.snapshot.model { throw Restart(reading: .alongside) }
        if options.skipsInvalid { transaction.checker.maxFailures = Self.maxFailuresPerAttempt }
        let writer = BulkWriter(transaction)
        if let startingChange {
            writer.spareObjects(writtenAfter: startingChange)
        } else {
            startingChange = transaction.snapshot.lastChange
        }
        var pruner: GuardedPruning?
        if options.prunes {
            pruner = try GuardedPruning(in: transaction, sources: sources, isForced: options.forcesPruning)
        }
        let reader = BatchReader(
            sources: sources, options: options, model: transaction.snapshot.model,
            shapes: try transaction.editor.localShapes(),
            salt: salt, excluded: excluded, files: files)
        let findings = try write(all: reader, staged: staged, to: writer, noting: rejections)
        try rejections.throwIfFatal()
        var report = ImportReport(try writer.finish(), notices: findings.notices, model: transaction.snapshot.model)
        do {
            try pruner?.prune(after: findings, with: writer, report: &report)
            try context.runOwnChecks(in: transaction)
            try transaction.settle()
        } catch let error as TidemarkError where error.code == .validation || error.code == .forbidden {
            let locator = try FailureLocator(for: error, reader: reader)
            let invalidRecords = mayRetry ? try locator.invalidRecords(given: UniqueOwners(before: transaction)) : [:]
            guard !invalidRecords.isEmpty else { throw try locator.error() }
            excluded.merge(invalidRecords, uniquingKeysWith: +)
            throw Retry()
        }
        report.note(transaction.editor.danglingLinks, of: "link") {
            "led to an object that is not there, and read as null, such as \($0)."
        }
        report.note(transaction.lists.contradictedLinks, of: "link") {
            "contradicted a list, and the list won: \($0)."
        }
        return report
    }

    /// Writes every batch. If the reading stops at too many errors, `rejections` holds them.
    private func write(
        all reader: BatchReader, staged: StagedInput?, to writer: BulkWriter, noting rejections: RejectionLog
    ) throws
        -> BatchReader.Findings
    {
        let total = sources.reduce(0) { $0 + $1.size }
        var watch = IdleWatch(startingAt: monotonicSeconds())
        func writeOrGiveWay(_ batch: ImportBatch) throws {
            let arrival = monotonicSeconds()
            if reading == .alongsideUnlessInTheWay, watch.isTooIdle(at: arrival),
                context.store.database.keepsWriterWaiting
            {
                throw Restart(reading: .beforehand)
            }
            try write(batch)
            watch.noteWriting(seconds: monotonicSeconds() - arrival)
        }
        func write(_ batch: ImportBatch) throws {
            try writer.add(batch.rows, in: batch.order, isExported: batch.isExported) { index in
                let edit =
                    if let item = batch.items[index] {
                        try completedEdit(of: item, for: writer, noting: rejections)
                    } else {
                        try batch.rows.edit(at: index)
                    }
                if let edit { try writer.add(edit, isExported: batch.isExported) }
            }
            try batch.spared.forEach(writer.spare)
            if let location = batch.latestLocation {
                let bytesRead = sources[..<location.source].reduce(location.offset) { $0 + $1.size }
                options.progress?(Double(bytesRead) / Double(max(total, 1)))
            }
        }
        do {
            if let staged {
                return try BatchReader.onSecondThread(consume: write) { emit in
                    try staged.replay(for: reader.model, shapes: reader.shapes, emit: emit)
                }
            }
            if options.hashesIDs || total < Self.minBytesForTwoThreads {
                return try reader.read(noting: rejections, hasSeen: writer.hasSeen, emit: write)
            }
            return try reader.readOnSecondThread(noting: rejections, consume: writeOrGiveWay)
        } catch is RejectionLog.Stop {
            return BatchReader.Findings()
        }
    }

    /// The edit to write for an item, or nil if it is rejected for lacking required attributes.
    ///
    /// A class may have initial values for those, and a token a value. Where records nest, a later one may still bring
    /// them, so there the store decides at the end.
    private func completedEdit(
        of item: ImportBatch.Item, for writer: BulkWriter, noting rejections: RejectionLog
    ) throws
        -> Edit?
    {
        var edit = item.edit
        guard !item.missing.isEmpty, let entity = edit.entity else { return edit }
        guard try writer.wouldCreate(edit.key) else { return edit }
        var lacking: [ValidationFailure] = []
        for attribute in item.missing where !writer.fillsIn(attribute, of: edit) {
            if let value = context.initialValue(of: attribute, in: entity) {
                edit.set(attribute, to: value)
            } else if let failure = attribute.failure(of: .null, in: edit.objectID) {
                lacking.append(failure)
            }
        }
        if item.isAlone, !lacking.isEmpty {
            try rejections.add(lacking.map(\.description), at: item.location)
            return nil
        }
        try edit.complete()
        return edit
    }

}

import Tidemark
import TidemarkOS

/// Takes the records of some sources into one transaction. A large input is read, checked and encoded on a second
/// thread while this one writes.
struct Importer: Sendable {
    private static let leastBytesForTwoThreads: Int = 256 << 10

    let sources: [ByteSource]
    let options: ImportOptions
    let surroundings: Surroundings
    private let errors: ImportErrors = ImportErrors()
    private let notices: Locked<[String]> = Locked([])

    init(sources: [ByteSource], options: ImportOptions, surroundings: Surroundings) {
        (self.sources, self.options, self.surroundings) = (sources, options, surroundings)
    }

    func run(in transaction: Transaction, of context: Context) throws -> ImportReport {
        let (writer, preparer, model) = (BulkWriter(transaction), try transaction.preparer(), transaction.model)
        let total = sources.reduce(0) { $0 + $1.size }
        func write(_ batch: Batch) throws {
            for index in batch.order {
                let item = batch.items[index]
                guard !item.missing.isEmpty, let entity = item.prepared.edit.entity,
                    try writer.wouldCreate(item.prepared.edit.key)
                else {
                    try writer.add(item.prepared)
                    continue
                }
                var edit = item.prepared.edit
                let lacking = item.missing.compactMap { attribute -> ValidationFailure? in
                    guard let value = context.initialValue(of: attribute, in: entity) else {
                        return attribute.failure(of: .null, in: edit.objectID)
                    }
                    edit.set(attribute, to: value)
                    return nil
                }
                try edit.complete()
                try lacking.isEmpty
                    ? writer.add(preparer.prepare(edit, checked: []))
                    : errors.add(lacking.map(\.description), at: item.place)
            }
            if let place = batch.items.last?.place {
                options.progress?(
                    Double(sources[..<place.source].reduce(place.offset) { $0 + $1.size }) / Double(max(total, 1)))
            }
        }
        do {
            // Naming a record by its content asks what has been written, so there the two cannot overlap.
            if options.hashesIDs || total < Self.leastBytesForTwoThreads {
                try read(model, preparer, batchSize: options.hashesIDs ? 1 : .max, hasSeen: writer.hasSeen, emit: write)
            } else {
                try pipeline(
                    produce: { try read(model, preparer, batchSize: .max, hasSeen: { _ in false }, emit: $0) },
                    consume: write)
            }
        } catch is ImportErrors.TooMany {}
        try errors.throwIfAny(in: sources)
        let tally = try writer.finish()
        do {
            try context.runOwnChecks(in: transaction)
            try transaction.settle()
        } catch let error as TidemarkError where error.code == .validation {
            throw try locating(error, model: model, preparer: preparer)
        }
        return report(of: tally, danglingLinks: transaction.danglingLinks)
    }

    private func read(
        _ model: Model?, _ preparer: EditPreparer, batchSize: Int, hasSeen: @escaping (ObjectKey) throws -> Bool,
        emit: (Batch) throws -> Void
    ) throws {
        let mapper = RecordMapper(
            model: model, identity: Identity(options: options, surroundings: surroundings, hasSeen: hasSeen),
            preparer: preparer)
        var batch = Batch()
        for (number, source) in sources.enumerated() {
            let stream = try JSONStream(source)
            let reader = RecordReader(stream, options: options) {
                try errors.add([$0.message], at: InputPlace(source: number, offset: $0.offset))
            }
            let shape = try reader.read { record in
                let place = InputPlace(source: number, offset: record.offset)
                do {
                    let (edit, missing) = try mapper.edit(of: record)
                    batch.add(
                        Batch.Item(prepared: edit, missing: missing, place: place),
                        bytes: stream.offset - record.offset)
                } catch let error as TidemarkError where error.code == .invalidData || error.code == .validation {
                    try errors.add(
                        error.failures.isEmpty ? [error.message] : error.failures.map(\.description), at: place)
                }
                if batch.isFull || batch.items.count >= batchSize { try emit(batch.takeSorted()) }
            }
            notices.with { $0 += shape + stream.repairNotices }
        }
        try emit(batch.takeSorted())
        notices.with { $0 += mapper.notices }
    }

    /// Some rules show as broken only once everything is written. A second reading finds the lines of those objects.
    private func locating(_ error: TidemarkError, model: Model?, preparer: EditPreparer) throws -> TidemarkError {
        var places = Dictionary(error.failures.prefix(ImportErrors.most).map { ($0.object, InputPlace?.none) }) { $1 }
        try read(model, preparer, batchSize: .max, hasSeen: { _ in false }) { batch in
            for item in batch.items where places.keys.contains(item.prepared.edit.objectID) {
                places[item.prepared.edit.objectID] = item.place
            }
        }
        let lines = try error.failures.prefix(ImportErrors.most).map { failure in
            try (places[failure.object]?.map { try JSONStream(sources[$0.source]).place(of: $0.offset) + ": " } ?? "")
                + failure.description
        }
        return error.rewritten((lines + ["Nothing was imported."]).joined(separator: "\n"))
    }

    private func report(of tally: BulkWriter.Tally, danglingLinks: Int) -> ImportReport {
        var report = ImportReport()
        (report.inserted, report.updated, report.unchanged, report.notices) = (
            tally.inserted, tally.updated, tally.unchanged, notices.current
        )
        if let object = tally.differingObject {
            report.notices.append(
                "\(tally.differingRepeats.counting("record")) repeated a key with other values, such as \(object). "
                    + "The later values won; if they are different objects, choose another key.")
        }
        if danglingLinks > 0 {
            report.notices.append(
                "\(danglingLinks.counting("link")) led to an object that is not there, and read as null.")
        }
        return report
    }
}

import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkStore

/// Reads an import's sources into batches of edits, in bounded memory and without touching the
/// store.
///
/// Reading again gives every record the same id and location, which retries and `FailureLocator`
/// need.
struct BatchReader: Sendable {
    /// What the reading found out beside the edits.
    struct Findings: Sendable {
        var notices: [String] = []
        /// The original names of the entities that the input lists at its top level.
        var entities: Set<Bytes> = []
        /// The first record that was left out and whose object is not known.
        private(set) var firstUnidentified: InputLocation?

        fileprivate mutating func noteUnidentified(at location: InputLocation) {
            if firstUnidentified == nil { firstUnidentified = location }
        }
    }

    /// A batch ends after this much input however little of that it keeps, so that the writer hears from a slow reading.
    private static let maxInputBytesPerBatch: Int = 32 << 20

    let sources: [ByteSource]
    let options: ImportOptions
    let model: Model?
    /// They encode edits as rows. Without them, every edit becomes an item of its batch.
    var shapes: RowShapes?
    /// What new ids are derived from, so that every reading gives a record the same one.
    let salt: Bytes
    /// The records that an earlier attempt found to be invalid, with the reasons.
    let excluded: [InputLocation: [String]]
    /// The files that records may name by path.
    var files: ImportedFiles?
    /// Whether a nested record that repeats itself gives an edit each time.
    var keepsRepeats: Bool = false

    /// Emits the valid records in batches, and adds the others to `rejections`.
    ///
    /// `hasSeen` says whether an emitted batch had an object. Naming a record by its content asks
    /// that, so each such record is emitted before the next is read.
    func read(
        noting rejections: RejectionLog,
        hasSeen: @escaping (ObjectKey) throws -> Bool,
        emit: (ImportBatch) throws -> Void
    ) throws -> Findings {
        let ids = IDResolver(options: options, salt: salt, hasSeen: hasSeen)
        let mapper = RecordMapper(
            model: model, options: options, ids: ids, files: files, keepsRepeats: keepsRepeats)
        let quickMapper = makeQuickMapper(beside: mapper)
        return try withoutActuallyEscaping(emit) { emit in
            var batch = ImportBatch()
            var findings = Findings()
            var shapes = shapes
            var batchStart = 0

            func emitIfFull(at offset: Int) throws {
                guard batch.isFull || offset - batchStart >= Self.maxInputBytesPerBatch else { return }
                batchStart = offset
                try emit(batch.takeSorted())
            }

            func add(_ record: Record, at location: InputLocation, from stream: JSONStream) throws {
                try batch.startRecords(areExported: record.isExported || record.isRowOfTable, emit: emit)
                guard try mapper.map(record, at: location, from: stream.source) else { return }
                if !excluded.isEmpty { mapper.reject(excluded[location] ?? []) }
                if mapper.faults.isEmpty {
                    batch.add(
                        mapper.items, inputBytes: stream.offset - record.offset, using: &shapes)
                    batch.latestLocation = location
                } else {
                    try rejections.add(mapper.faults, at: location)
                    batch.spare(mapper.keys)
                    if mapper.keys.isEmpty { findings.noteUnidentified(at: location) }
                }
                if options.hashesIDs { try emit(batch.takeSorted()) }
            }

            for (index, source) in sources.enumerated() {
                try batch.startRecords(areExported: options.format(of: source) != .json, emit: emit)
                let stream = try JSONStream(source)
                let reader = RecordReader(stream, options: options, model: model)
                if let quickMapper {
                    reader.parser.fastPath = { text, spans, entity, offset in
                        guard quickMapper.take(text, spans: spans, of: entity, into: batch.rows)
                        else {
                            return false
                        }
                        batch.latestLocation = InputLocation(source: index, offset: offset)
                        try emitIfFull(at: offset)
                        return true
                    }
                }
                // The closure holds `emit`, which must not outlive this call.
                defer { reader.parser.fastPath = nil }
                let notices = try reader.read { event in
                    switch event {
                    case .record(let record):
                        let location = InputLocation(source: index, offset: record.offset)
                        try add(record, at: location, from: stream)
                        try emitIfFull(at: record.offset)
                    case .entity(let name):
                        mapper.noteEntity(named: name)
                    case .invalid(let message, let offset):
                        let location = InputLocation(source: index, offset: offset)
                        try rejections.add([message], at: location)
                        findings.noteUnidentified(at: location)
                    case .unreadable(let message, let offset):
                        let location = InputLocation(source: index, offset: offset)
                        try rejections.addFatal([message], at: location)
                    }
                }
                findings.notices += notices
                // The next source counts its offsets from zero again.
                batchStart -= source.size
            }
            try emit(batch.takeSorted())
            findings.notices += ids.notices + mapper.notices
            findings.entities = mapper.topLevelEntities
            return findings
        }
    }

    /// Reads while this thread consumes the batches. It cannot name records by their content.
    func readOnSecondThread(noting rejections: RejectionLog, consume: (ImportBatch) throws -> Void) throws -> Findings {
        try Self.onSecondThread(consume: consume) { emit in
            try read(noting: rejections, hasSeen: { _ in false }, emit: emit)
        }
    }

    /// Runs `produce` on a second thread and `consume` on this one, and returns what the first has found.
    static func onSecondThread(
        consume: (ImportBatch) throws -> Void,
        produce: @escaping @Sendable (_ emit: (ImportBatch) throws -> Void) throws -> Findings
    ) throws -> Findings {
        let findings = Locked(Findings())
        try pipeline(
            produce: { emit in
                let found = try produce(emit)
                findings.with { $0 = found }
            }, consume: consume)
        return findings.current
    }

    /// The fast path can neither leave records out nor name them by their content.
    private func makeQuickMapper(beside mapper: RecordMapper) -> QuickMapper? {
        guard let shapes, excluded.isEmpty, !options.hashesIDs else { return nil }
        return QuickMapper(mapper: mapper, options: options, shapes: shapes)
    }
}

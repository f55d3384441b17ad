import Tidemark
import TidemarkOS

/// One reading of an import's sources, into batches of edits.
struct BatchReader: Sendable {
    /// What the reading found out beside the edits.
    struct Findings: Sendable {
        var notices: [String] = []
        /// The original names of the entities that the input lists at its top level.
        var entities: Set<Bytes> = []
        /// The first record that was left out and whose object is not known.
        var unidentified: InputPlace?
    }

    let sources: [ByteSource]
    let options: ImportOptions
    let model: Model?
    let preparer: EditPreparer
    /// What fresh ids are derived from, so that every reading gives a record the same one.
    let salt: Bytes
    /// Records to leave out for what an earlier attempt found.
    let excluded: [InputPlace: [String]]
    /// Whether a nested record that repeats itself gives an edit each time.
    var keepsRepeats: Bool = false

    /// Naming a record by its content asks `hasSeen`, so each such record is emitted before the next is read.
    func read(
        noting rejections: Rejections, hasSeen: @escaping (ObjectKey) throws -> Bool, emit: (Batch) throws -> Void
    ) throws -> Findings {
        let identity = Identity(options: options, salt: salt, hasSeen: hasSeen)
        let mapper = RecordMapper(
            model: model, options: options, identity: identity, preparer: preparer, keepsRepeats: keepsRepeats)
        var (batch, findings) = (Batch(), Findings())
        for (number, source) in sources.enumerated() {
            let stream = try JSONStream(source)
            findings.notices += try RecordReader(stream, options: options, model: model).read { event in
                switch event {
                case .record(let record):
                    let place = InputPlace(source: number, offset: record.offset)
                    guard try mapper.map(record, at: place, from: source) else { return }
                    if !excluded.isEmpty { mapper.reject(excluded[place] ?? []) }
                    if mapper.faults.isEmpty {
                        batch.add(mapper.items, inputBytes: stream.offset - record.offset)
                    } else {
                        try rejections.add(mapper.faults, at: place)
                        batch.spare(mapper.keys)
                        if mapper.keys.isEmpty { findings.unidentified = findings.unidentified ?? place }
                    }
                    if batch.isFull || options.hashesIDs { try emit(batch.takeSorted()) }
                case .entity(let name):
                    mapper.noteEntity(named: name)
                case .invalid(let message, let offset):
                    try rejections.add([message], at: InputPlace(source: number, offset: offset))
                    findings.unidentified = findings.unidentified ?? InputPlace(source: number, offset: offset)
                case .unreadable(let message, let offset):
                    try rejections.addFatal([message], at: InputPlace(source: number, offset: offset))
                }
            }
        }
        try emit(batch.takeSorted())
        findings.notices += identity.notices + mapper.notices
        findings.entities = mapper.topLevelEntities
        return findings
    }
}

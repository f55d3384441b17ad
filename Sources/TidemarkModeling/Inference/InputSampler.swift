import Tidemark
import TidemarkBase
import TidemarkImport

/// Reads sources as an import would, and observes the records of each top-level entity.
struct InputSampler {
    private static let maxEntities: Int = 500

    /// What the records have looked like, by the name that the input gives their entity.
    private(set) var entities: [Bytes: RecordObservation] = [:]
    private(set) var notices: [String] = []
    private let options: ImportOptions
    /// How many more positions of nested objects may be observed.
    private var nestingBudget: Int = 200

    init(options: ImportOptions) { self.options = options }

    /// Throws at the first record that cannot be read.
    mutating func read(_ source: ByteSource) throws {
        let stream = try JSONStream(source.prepared(for: options, spoolFolder: nil))
        let reader = RecordReader(stream, options: options, model: nil, purpose: .inferring)
        let found = try reader.read { event in
            switch event {
            case .record(let record):
                try observe(record, from: source)
            case .entity:
                break
            case .invalid(let message, let offset), .unreadable(let message, let offset):
                throw TidemarkError(.invalidData, "\(try stream.place(of: offset)): \(message)")
            }
        }
        notices += found
    }

    private mutating func observe(_ record: Record, from source: ByteSource) throws {
        if entities[record.entity] == nil {
            guard entities.count < Self.maxEntities else {
                throw TidemarkError(
                    .invalidData,
                    "\(source.name.printable()) has more than \(Self.maxEntities) entities. "
                        + "Point at the records with --at, or pass --keyed.")
            }
            entities[record.entity.detached()] = RecordObservation()
        }
        let id = record.id ?? (options.key.isEmpty ? record.compositeID : nil)
        try entities[record.entity]?.observe(
            record.fields, id: id, linkedEntities: record.linkedEntities, areCells: record.isRowOfTable,
            budget: &nestingBudget)
    }
}

import Tidemark
import TidemarkOS

/// Takes the records of some sources through identity into one transaction.
final class Importer {
    private static let mostErrors: Int = 20
    private static let recordsBetweenReports: Int = 1024

    private let options: ImportOptions
    private let writer: BulkWriter
    private let identity: Identity
    private var report: ImportReport = ImportReport()
    private var errors: [String] = []
    private var records: Int = 0

    init(_ transaction: Transaction, options: ImportOptions, surroundings: Surroundings) {
        self.options = options
        writer = BulkWriter(transaction)
        identity = Identity(options: options, writer: writer, surroundings: surroundings)
    }

    func run(_ sources: [ByteSource]) throws -> ImportReport {
        let total = Double(max(sources.reduce(0) { $0 + $1.size }, 1))
        var done = 0
        for source in sources {
            let stream = try JSONStream(source)
            let reader = RecordReader(stream, options: options) { record in
                try self.add(record, from: stream)
                self.records += 1
                if self.records % Self.recordsBetweenReports == 0 {
                    self.options.progress?(Double(done + record.offset) / total)
                }
            }
            do {
                report.notices += try reader.read() + stream.repairNotices
            } catch let fault as JSONFault {
                errors.append(try stream.message(for: fault))
            }
            done += source.size
        }
        guard errors.isEmpty else { throw refusal() }
        let tally = try writer.finish()
        (report.inserted, report.updated, report.unchanged) = (tally.inserted, tally.updated, tally.unchanged)
        report.notices += identity.notices
        if let key = tally.differingKey {
            report.notices.append(
                "\(tally.differingRepeats.counting("record")) repeated a key with other values, such as \(key). "
                    + "The later values won; if they are different objects, choose another --key.")
        }
        return report
    }

    private func add(_ given: Record, from stream: JSONStream) throws {
        var record = given
        do {
            try record.fields.sortByName()
            try writer.add(ObjectKey(entity: record.entity, id: identity.id(of: record)), record.fields)
        } catch let error as TidemarkError where error.code == .invalidData {
            errors.append("\(try stream.place(of: record.offset)): \(error.message)")
            if errors.count >= Self.mostErrors { throw refusal() }
        }
    }

    private func refusal() -> TidemarkError {
        let ending = errors.count >= Self.mostErrors ? "Stopped after \(errors.count) errors. " : ""
        return TidemarkError(.invalidData, (errors + [ending + "Nothing was imported."]).joined(separator: "\n"))
    }

}

import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// Fills one request with parts, up to a budget that counts their headers too.
struct FileMessageBuilder {
    private static let headerBytesOfPart: Int = 100

    private var request: FileRequest
    private var files: [FileRecord] = []
    private var weight: Int = 0
    /// The bytes of an upload's parts.
    private var bytes: [UInt8] = []

    var givenReferrer: ObjectKey?
    let catalog: FileCatalog
    let schedule: any FileSchedule
    private let budget: Int
    private let namesReferrers: Bool

    init(
        _ operation: FileRequest.Operation, in snapshot: Snapshot, catalog: FileCatalog, schedule: any FileSchedule,
        budget: Int
    ) throws {
        self.schedule = schedule
        request = FileRequest(operation, checkpoint: try schedule.checkpoint())
        request.replica = snapshot.replica
        namesReferrers = try snapshot.scope().rights.hasRole
        self.catalog = catalog
        self.budget = budget
    }

    var isEmpty: Bool { files.isEmpty }
    /// How many bytes of a file the next part may have. The message is full once that is none.
    var room: Int { max(budget - weight - Self.headerBytesOfPart, 0) }
    /// How many parts can fit at the most.
    var maxParts: Int { min(budget / Self.headerBytesOfPart, FileRequest.maxParts) }

    /// Adds a part. Returns false, and adds nothing, if its bytes are to be sent and are damaged.
    @discardableResult
    mutating func add(_ range: Range<Int>, of file: FileRecord) throws -> Bool {
        if request.operation == .upload, !range.isEmpty {
            bytes.reserveCapacity(budget)
            guard try catalog.read(range, of: file, into: &bytes) else { return false }
        }
        var part = FileRequest.Part(of: file.hash)
        part.size = request.operation == .upload ? file.size ?? 0 : 0
        part.offset = range.lowerBound
        part.length = range.count
        part.referrer = namesReferrers ? try givenReferrer ?? catalog.referrer(of: file.hash)?.detached() : nil
        request.parts.append(part)
        files.append(file)
        weight += Self.headerBytesOfPart + range.count + (part.referrer.map { $0.entity.count + $0.id.count } ?? 0)
        return true
    }

    func message(inSpace space: String) throws -> FileMessage {
        var request = request
        request.bytes = Bytes(bytes)
        return FileMessage(
            request: request, path: request.path(space: space), body: try request.encoded(), files: files,
            weight: weight)
    }
}

import TidemarkBase
import TidemarkProtocol
import TidemarkSQLite
import TidemarkStore

/// Asks the hub for the size of each missing file, and fetches those that it has, the smallest first.
final class DownloadLane: FileLane {
    let operation: FileRequest.Operation = .download
    var state: FileLaneState = FileLaneState()
    /// Why the latest file that could not be fetched in this pass was not.
    var refusal: TidemarkError?
    /// Set if a file of this pass did not fit the store's disk.
    var lackOfRoom: TidemarkError?
    /// Whether this pass has left a file to another process that is fetching it.
    var hasLeftFile: Bool = false

    /// Nil for all that are missing.
    private let only: FileHash?
    private let storePath: String?

    init(only: FileHash?, storePath: String?) {
        self.only = only
        self.storePath = storePath
    }

    func hasWork(in schedule: any FileSchedule) throws -> Bool { try !wanted(in: schedule, limit: 1).isEmpty }

    private func wanted(in schedule: any FileSchedule, limit: Int) throws -> [FileRecord] {
        guard let only else { return try schedule.nextToFetch(limit: limit) }
        guard refusal == nil, let file = try schedule.record(of: only), !file.isHere else { return [] }
        return [file]
    }

    func fill(_ builder: inout FileMessageBuilder) throws -> [FileRecord] {
        let files = try wanted(in: builder.schedule, limit: builder.maxParts)
        for file in files where builder.room > 0 {
            // A file that has nothing to make way for need not be asked about first.
            guard file.progress != nil || files.count == 1 else {
                try builder.add(0..<0, of: file)
                continue
            }
            if only == nil, let storePath, LockFile.isHeld(.fetching(file.hash), database: storePath) {
                hasLeftFile = true
                continue
            }
            let offset = try file.progress ?? builder.catalog.bytesFetched(of: file)
            let left = file.progress == nil || file.isDamaged ? nil : file.size.map { max($0 - offset, 1) }
            try builder.add(offset..<offset + min(builder.room, left ?? .max), of: file)
        }
        return []
    }

    func record(_ answered: AnsweredPart, in recorder: FileRecorder) throws {
        let file = answered.file
        switch answered.answer.code {
        case .stored:
            try take(answered, in: recorder)
        case .postponed:
            break
        case .absent:
            try wait(for: file, in: recorder) {
                "\($0) has not reached the hub yet. Sync the device that attached it, and try again."
            }
        case .forbidden:
            try wait(for: file, in: recorder) {
                "The hub knows of no object in this device's scope that refers to \($0). Sync, and try again."
            }
        case .damaged:
            try giveUp(file, .forUpload, in: recorder) {
                "The hub's copy of \($0) is damaged. Sync a device that has the file, which then sends it again."
            }
        case .wanted, .unreferenced, .tooLarge, .noRoom, .mismatch, .unknown:
            try giveUp(file, .forUpload, in: recorder) {
                "The hub does not give \($0), for a reason that this release does not know. Upgrade Tidemark here."
            }
        }
    }

    private func take(_ answered: AnsweredPart, in recorder: FileRecorder) throws {
        let file = answered.file
        let size = answered.answer.size
        let fetched = try recorder.catalog.bytesFetched(of: file)
        guard try recorder.catalog.room().fits(max(size - fetched, 0), ofFile: size) else {
            try giveUp(file, .forOperator, code: .diskFull, in: recorder) {
                "The store's disk is too full for \($0), which has \(ByteSize.text(size)). Free some space, or sync with "
                    + "'--files on-demand'."
            }
            lackOfRoom = refusal
            return
        }
        let offset = answered.part.offset
        let outcome = try recorder.ledger.receive(
            answered.bytes, at: offset, of: file, size: size, random: recorder.random)
        if case .incomplete(_, let received) = outcome {
            try recorder.schedule.noteFetched(received < size ? received : 0, of: file)
        }
        if case .mismatch = outcome { try recorder.schedule.noteFetched(0, of: file) }
        switch outcome {
        case nil:
            break
        case .complete:
            state.noteWhole(file.hash, after: answered.bytes.count)
            try recorder.noteOnHub(file)
        case .incomplete(_, let received) where received > offset || answered.part.length == 0:
            state.noteAdvance(by: answered.bytes.count)
        case .incomplete, .mismatch:
            guard !state.survivesSetback(of: file.hash) else { return }
            try recorder.ledger.dropDraft(of: file)
            try giveUp(file, .afterSetbacks, in: recorder) {
                "What the hub sends as \($0) does not match its hash, so it was dropped. Ask its operator to check the hub."
            }
        }
    }

    /// Waits for what needs no person, so the status says nothing of it.
    private func wait(for file: FileRecord, in recorder: FileRecorder, because reason: (String) -> String) throws {
        try recorder.putOff(file, .forUpload)
        if only != nil { refusal = TidemarkError(.hub, reason(try recorder.catalog.title(of: file.hash)).asSentence) }
    }

    private func giveUp(
        _ file: FileRecord, _ wait: FileRecorder.Wait, code: TidemarkError.Code = .hub, in recorder: FileRecorder,
        because reason: @escaping (String) -> String
    ) throws {
        try recorder.putOff(file, wait, problem: reason)
        refusal = TidemarkError(code, reason(try recorder.catalog.title(of: file.hash)).asSentence)
    }
}

import TidemarkBase
import TidemarkProtocol
import TidemarkStore

/// Offers each unsettled file to the hub, and sends those that it wants, the smallest first.
final class UploadLane: FileLane {
    let operation: FileRequest.Operation = .upload
    var state: FileLaneState = FileLaneState()

    func hasWork(in schedule: any FileSchedule) throws -> Bool { try !schedule.nextToSend(limit: 1).isEmpty }

    func fill(_ builder: inout FileMessageBuilder) throws -> [FileRecord] {
        var damaged: [FileRecord] = []
        for file in try builder.schedule.nextToSend(limit: builder.maxParts) where builder.room > 0 {
            let size = file.size ?? 0
            let range = file.progress.map { ($0..<$0 + builder.room).clamped(to: 0..<size) } ?? 0..<0
            if try !builder.add(range, of: file) { damaged.append(file) }
        }
        return damaged
    }

    func record(_ answered: AnsweredPart, in recorder: FileRecorder) throws {
        let file = answered.file
        let size = ByteSize.text(file.size ?? 0)
        var isReferred: Bool { get throws { try recorder.catalog.referrer(of: file.hash) != nil } }
        switch answered.answer.code {
        case .stored:
            if answered.part.isLast { state.noteWhole(file.hash, after: answered.part.length) }
            try recorder.noteOnHub(file)
        case .wanted, .mismatch:
            try resume(answered, in: recorder)
        case .postponed:
            break
        case .unreferenced:
            try recorder.noteUnneeded(file)
        case .tooLarge where try !isReferred, .forbidden where try file.wasOnHub || !isReferred:
            try recorder.noteUnneeded(file)
        case .tooLarge:
            let limit = answered.maxFileBytes.map { "at most \(ByteSize.text($0))" } ?? "less"
            try recorder.putOff(file, .forOperator) {
                "\($0) has \(size), and the hub takes \(limit). Raise 'hub serve --max-file', attach a smaller "
                    + "file, or give it up with 'tidemark pending discard'."
            }
        case .noRoom:
            try recorder.putOff(file, .forOperator) {
                "The hub's disk is too full for \($0), which has \(size). Ask its operator to free some space."
            }
        case .forbidden:
            try recorder.putOff(file, .forOperator) {
                "This device's token may not send \($0). Get one that may write from the hub's operator."
            }
        case .absent, .damaged, .unknown:
            try recorder.putOff(file, .forOperator) {
                "The hub does not take \($0), for a reason that this release does not know. Upgrade Tidemark here."
            }
        }
    }

    /// Goes on from the offset that the hub names, unless the file keeps going back.
    private func resume(_ answered: AnsweredPart, in recorder: FileRecorder) throws {
        let file = answered.file
        let offset = answered.answer.offset
        let isSetback = file.progress != nil && offset <= answered.part.offset || answered.answer.code == .mismatch
        guard !isSetback || state.survivesSetback(of: file.hash) else {
            return try recorder.putOff(file, .afterSetbacks) {
                "\($0) keeps arriving wrong or in part at the hub. Run 'tidemark verify', and see the hub's log."
            }
        }
        if !isSetback { state.noteAdvance(by: answered.part.length) }
        try recorder.schedule.noteSent(offset, of: file)
    }
}

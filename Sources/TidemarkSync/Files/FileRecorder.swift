import TidemarkBase
import TidemarkProtocol
import TidemarkStore

/// The transaction in which one reply is stored, and the times at which files are tried again.
struct FileRecorder {
    enum Wait {
        /// The file has not reached the hub. The longer ago its reference came, the less often it is asked for.
        case forUpload
        /// Somebody may make room or raise a limit, and asking again costs little.
        case forOperator
        /// Trying again means moving the whole file again.
        case afterSetbacks
    }

    /// No file is put off for longer.
    static let maxWaitSeconds: Double = 3600

    let ledger: FileLedger
    let schedule: any FileScheduleWriter
    let catalog: FileCatalog
    let now: Instant
    let random: @Sendable () -> UInt64
    /// False if another process has heard from the hub meanwhile. A restore between the two replies could then go unnoticed,
    /// so this one is not the last word on any file.
    let maySettle: Bool

    /// Has a lane write down each answer of a reply, all in one transaction.
    static func record(
        _ reply: FileReply, to message: FileMessage, by lane: any FileLane, in store: Store, from peer: FilePeer,
        space: String
    ) throws {
        let asked = message.request.checkpoint
        guard !message.files.isEmpty || reply.isRestored || reply.head != asked else { return }
        let parts = message.parts(answeredBy: reply)
        try store.write(.pull, author: "sync", isDurable: parts.contains(where: \.completesDownload)) { transaction in
            guard try transaction.snapshot.syncRecord().space ?? space == space else {
                throw SyncFault(.passing, "The store has moved to another space. This sync will try again.")
            }
            let ledger = try FileLedger(in: transaction)
            let catalog = try transaction.files.catalog()
            let schedule = try peer.scheduleWriter(in: transaction)
            let checkpoint = try peer.schedule(in: transaction.snapshot)?.checkpoint()
            guard !reply.isRestored else {
                if checkpoint == asked { try schedule.startOver() }
                return
            }
            let recorder = FileRecorder(
                ledger: ledger, schedule: schedule, catalog: catalog, now: store.environment.now(),
                random: store.environment.random,
                maySettle: checkpoint == asked || checkpoint == reply.head)
            if recorder.maySettle { try schedule.save(reply.head) }
            for part in parts { try lane.record(part, in: recorder) }
            try transaction.scope.finishFiles()
        }
    }

    func noteOnHub(_ file: FileRecord) throws {
        if maySettle { try schedule.noteOnHub(file) }
    }

    func noteUnneeded(_ file: FileRecord) throws {
        if maySettle { try schedule.noteUnneeded(file) }
    }

    /// `problem` is given what a message calls the file.
    func putOff(_ file: FileRecord, _ wait: Wait, problem: ((String) -> String)? = nil) throws {
        let seconds =
            switch wait {
            case .forUpload: min(max(now.seconds(since: file.noted) / 4, 0.5), 300)
            case .forOperator: 30.0
            case .afterSetbacks: Self.maxWaitSeconds
            }
        let text = try problem.map { $0(try catalog.title(of: file.hash)).asSentence }
        try schedule.putOff(file, until: Instant(microseconds: now.microseconds + Int(seconds * 1e6)), problem: text)
    }
}

import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// A replica's side of the protocol for files. Like `SyncStateMachine`, it touches no network and never waits:
///
///     try files.begin()
///     while let message = try files.nextMessage() {
///         try files.receive(send(message), for: message, afterSeconds: time).store()
///     }
///     try files.conclude()
///
/// In such a *pass*, uploads and downloads take turns. A refusal in one direction stops only that one, and a file that cannot
/// move is put off, so neither holds up the rest.
///
/// Network and disk overlap in the middle of a large file. The next part is made ready while one travels, and may be sent
/// before the reply is stored.
package final class FileSync {
    package enum Goal: Equatable {
        case sending
        case sendingAndFetching
        /// A role shows the hub the object through which the file was asked for.
        case fetching(FileHash, referrer: ObjectKey? = nil)
    }

    /// How much a pass tries again.
    package enum Effort {
        /// It tries every file that was put off, and asks the hub whether it was restored.
        case thorough
        /// It tries the files whose time has come.
        case usual
        /// It also leaves alone a direction that the last pass found blocked.
        case sparing
    }

    /// A sound reply that has yet to be stored.
    package struct PendingReply {
        /// What `nextMessage` will return once the reply is stored. It may be sent at once.
        package var successor: FileMessage?
        /// Writes the reply to the store, in one transaction.
        package var store: () throws -> Void = {}
    }

    /// After so many parts of one file, the other files and the other direction get a turn.
    private static let maxSequels: Int = 15
    /// Hub processes on different databases would otherwise keep a pass going for ever.
    private static let maxRestoresInAPass: Int = 8

    let goal: Goal
    let uploads: UploadLane = UploadLane()
    let downloads: DownloadLane
    private let store: Store
    private let space: String
    let peer: FilePeer
    /// The lanes in use, in the order of their next turns.
    private var lanes: [any FileLane]
    private var needsAnswer: Bool = false
    private var restores: Int = 0
    /// The part that follows the one on its way, and how many such have been sent in a row.
    private var sequel: FileMessage?
    private var sequels: Int = 0

    package init(store: Store, space: String, goal: Goal, with peer: FilePeer = .mainHub) {
        self.peer = peer
        self.store = store
        self.space = space
        self.goal = goal
        switch goal {
        case .sending, .sendingAndFetching:
            downloads = DownloadLane(only: nil, storePath: store.database.path)
            lanes = goal == .sending ? [uploads] : [uploads, downloads]
        case .fetching(let hash, _):
            downloads = DownloadLane(only: hash, storePath: store.database.path)
            lanes = [downloads]
        }
    }

    /// The bytes by which transfers have advanced since this was made.
    package var bytesMoved: Int { uploads.state.bytes + downloads.state.bytes }

    /// What has stopped one direction, if anything has.
    var faultOfLane: SyncFault? { uploads.state.fault ?? downloads.state.fault }

    package func begin(_ effort: Effort = .thorough) throws {
        restores = 0
        sequel = nil
        downloads.refusal = nil
        downloads.lackOfRoom = nil
        downloads.hasLeftFile = false
        for lane in lanes where effort != .sparing {
            lane.state.fault = nil
            lane.state.pacer.forgetRefusals()
        }
        if case .fetching = goal { return }
        if effort == .thorough { try askWhetherHubWasRestored() }
        try retryFiles(evenIfEarly: effort == .thorough)
    }

    /// Makes the next pass hear from the hub even if nothing is to be moved, unless the hub has never had a file to lose.
    func askWhetherHubWasRestored() throws {
        needsAnswer = try store.read { try peer.schedule(in: $0)?.checkpoint() ?? .start } != .start
    }

    /// Lets the files that were put off have another turn once their time has come.
    func retryFiles(evenIfEarly: Bool = false) throws {
        guard let times = try store.read({ try peer.schedule(in: $0)?.retryTimes() }) else { return }
        let now = store.environment.now()
        // A later time than this was set by a clock that has since gone back.
        let waiting = now..<Instant(microseconds: now.microseconds + Int(FileRecorder.maxWaitSeconds * 1e6) + 1)
        guard evenIfEarly || !waiting.contains(times.lowerBound) || !waiting.contains(times.upperBound) else { return }
        try store.write(.pull, isDurable: false) {
            try peer.scheduleWriter(in: $0).retry(except: evenIfEarly ? nil : waiting)
        }
    }

    /// Whether the pass has anything to ask.
    func hasWork() throws -> Bool {
        try store.read { snapshot in
            guard let schedule = try peer.schedule(in: snapshot) else { return false }
            return try needsAnswer && faultOfLane == nil
                || lanes.contains { try $0.state.fault == nil && $0.hasWork(in: schedule) }
        }
    }

    /// The next message, or nil when the pass has ended.
    package func nextMessage() throws -> FileMessage? {
        if let sequel = sequel.take() {
            sequels += 1
            return sequel
        }
        sequels = 0
        for _ in lanes {
            let lane = lanes.removeFirst()
            lanes.append(lane)
            if lane.state.fault == nil, let message = try message(of: lane) { return message }
        }
        guard needsAnswer, faultOfLane == nil else { return nil }
        return try store.read { try builder(for: downloads, in: $0)?.message(inSpace: space) }
    }

    private func builder(for lane: any FileLane, in snapshot: Snapshot) throws -> FileMessageBuilder? {
        guard let catalog = try FileCatalog(in: snapshot), let schedule = try peer.schedule(in: snapshot) else {
            return nil
        }
        var builder = try FileMessageBuilder(
            lane.operation, in: snapshot, catalog: catalog, schedule: schedule, budget: lane.state.pacer.bytes)
        if case .fetching(_, let referrer) = goal { builder.givenReferrer = referrer }
        return builder
    }

    private func message(of lane: any FileLane) throws -> FileMessage? {
        while true {
            var damaged: [FileRecord] = []
            let message = try store.read { snapshot -> FileMessage? in
                guard var builder = try builder(for: lane, in: snapshot) else { return nil }
                damaged = try lane.fill(&builder)
                return builder.isEmpty ? nil : try builder.message(inSpace: space)
            }
            if damaged.isEmpty { return message }
            try store.write(.repair) { try damaged.forEach($0.files.markAsDamaged) }
        }
    }

    /// Makes the next part of the same file ready, for while a message is on its way. That is never the last part, since the
    /// answer to that one needs the latest checkpoint.
    package func prepareSequel(of message: FileMessage) throws {
        guard message.mayHaveSequel, sequels < Self.maxSequels, let part = message.request.parts.first else { return }
        let lane = lane(of: message)
        sequel = try store.read { snapshot in
            guard var builder = try builder(for: lane, in: snapshot) else { return nil }
            guard let file = try builder.schedule.record(of: part.hash), file.progress == part.offset else {
                return nil
            }
            let range = part.end..<part.end + builder.room
            guard range.upperBound < file.size ?? 0, try builder.add(range, of: file) else { return nil }
            return try builder.message(inSpace: space)
        }
    }

    /// Takes the response to the last message, or the failure to get one. If this or storing it throws, the pass is over.
    package func receive(
        _ result: Result<HubResponse, SyncFault>, for message: FileMessage, afterSeconds seconds: Double
    )
        throws -> PendingReply
    {
        let lane = lane(of: message)
        let prepared = sequel.take()
        let response = try? result.get()
        let reply: FileReply
        do throws(SyncFault) {
            // A hub of release 1 has no route for files, and so has no file.
            let hasNoFiles = response?.status == 404 && lane === downloads
            reply =
                hasNoFiles ? FileReply(lackingAllOf: message.request) : try result.get().fileReply(to: message.request)
        } catch {
            try messageFailed(message, in: lane, with: error, wasAnswered: response != nil)
            return PendingReply()
        }
        if response?.tookSecondAttempt == true {
            lane.state.pacer.wasCut()
        } else {
            lane.state.pacer.succeeded(withBytes: message.weight(answeredBy: reply), inSeconds: seconds)
            if message.wentWhole(by: reply) { sequel = prepared }
        }
        if reply.isRestored { try countRestore() }
        return PendingReply(successor: sequel) { [self] in
            try FileRecorder.record(reply, to: message, by: lane, in: store, from: peer, space: space)
            needsAnswer = false
        }
    }

    private func lane(of message: FileMessage) -> any FileLane {
        message.request.operation == .upload ? uploads : downloads
    }

    /// Records how the pass ended, and returns what has stopped all or half of it, if anything.
    @discardableResult
    package func conclude(interruptedBy interruption: SyncFault? = nil) throws -> SyncFault? {
        let fault = interruption ?? faultOfLane
        guard peer == .mainHub else { return fault }
        let problem = fault.map { SyncRecord.Problem(isBlocking: $0.isBlocking, reason: $0.reason) }
        let last = try store.read { try FileCatalog(in: $0) == nil ? nil : FileStatus.lastPass(in: $0) }
        guard let last, last.progress != nil || last.problem != problem else { return fault }
        try store.write(.pull, isDurable: false) { try FileLedger(in: $0).save(nil, problem: problem) }
        return fault
    }

    private func messageFailed(_ message: FileMessage, in lane: any FileLane, with fault: SyncFault, wasAnswered: Bool)
        throws
    {
        if fault.kind == .tooLarge {
            if lane.state.pacer.wasRefused(withBytes: message.weight) { return }
        } else if fault.mayBeDueToMessage, message.weight > ChunkPacer.minBytes {
            lane.state.pacer.wasCut()
        }
        guard wasAnswered, !fault.asksForPause, fault.kind != .cut else { throw fault }
        lane.state.fault = fault
    }

    private func countRestore() throws {
        restores += 1
        guard restores > Self.maxRestoresInAPass else { return }
        throw SyncFault(.passing, "The hub keeps losing its files. Check that all its processes use one database.")
    }
}

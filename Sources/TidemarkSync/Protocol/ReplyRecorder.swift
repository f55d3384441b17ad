import Tidemark
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles
import TidemarkStore

/// Writes to the store what a hub's replies mean for it.
///
/// Each reply is one transaction together with the progress that it makes, so after a crash the store has both or
/// neither. A reply to a request from before the replica started over is never applied.
final class ReplyRecorder {
    private static let noticeableOffsetSeconds: Int = 60
    private static let hubWasRestored: String =
        "The hub was restored, so everything is being compared with it again. "
        + "Its operator must revoke again the tokens that were revoked since the backup."
    private static let hubWasReplaced: String =
        "The hub was emptied or replaced, so everything is being compared with it again."
    private static let storeWasCopied: String =
        "This store was copied, or restored from a backup. "
        + "It has taken a new replica id, and lost nothing that the hub had."

    var onNotice: (String) -> Void = { _ in }

    private let store: Store
    private let address: HubAddress
    private let followsModel: Bool
    /// How far this device's clock was ahead of the hub's at the last reply.
    private var clockOffsetSeconds: Int?
    /// The hub's limit on a file as of the last reply, or nil for the usual one.
    var maxFileBytes: Int?
    /// The hub's identity, if the last reply named it.
    var identity: UInt64?

    init(store: Store, address: HubAddress, followsModel: Bool) {
        self.followsModel = followsModel
        self.store = store
        self.address = address
    }

    /// Measures this device's clock against the hub's, and gives notice when it first is far off.
    func noteClock(of reply: HubReply, to message: Message) {
        // The hub read its clock somewhere between sending and now. Of the offsets that fit, this takes the one nearest
        // to zero, so that a slow link is not taken for a wrong clock.
        let maxOffset = store.environment.now().seconds(since: reply.time)
        let minOffset = message.request.report?.time.seconds(since: reply.time) ?? maxOffset
        let offset = Int(min(max(0, minOffset), maxOffset).rounded())
        let isFarOff = abs(offset) >= Self.noticeableOffsetSeconds
        let wasFarOff = abs(clockOffsetSeconds ?? 0) >= Self.noticeableOffsetSeconds
        if isFarOff, !wasFarOff {
            let direction = offset > 0 ? "ahead of" : "behind"
            onNotice(
                "This device's clock is \(abs(offset).asSpan) \(direction) the hub's. Sync works, "
                    + "but of two edits made at once the faster clock's wins. Set the clock.")
        }
        clockOffsetSeconds = offset
    }

    /// Makes everything pending, for a hub that shares this replica's history only up to the position `known`. Returns whether
    /// that is another hub at another address.
    func startOver(known: Int, after message: Message) throws -> Bool {
        let before = try store.read { try $0.syncRecord() }
        let isSameHub = known > 0 || identity != nil && identity == before.identity
        let hasMoved = !isSameHub && before.answeringHub ?? before.hub != address.url
        try apply(message) { transaction, record in
            try transaction.replicator.markAllPending()
            try transaction.scope.noteRestoredHub()
            record.progress.startOver(known: known)
            if !isSameHub { record.identity = identity }
            guard !hasMoved else { return try transaction.roaming.begin() }
            notice(isSameHub ? Self.hubWasRestored : Self.hubWasReplaced, in: &record)
        }
        return hasMoved
    }

    /// Clears the objects that a comparison has found on the hub.
    func acknowledgeEqual(_ outcome: Reconciler.Outcome, after message: Message) throws {
        try apply(message) { transaction, record in
            try transaction.replicator.acknowledgeAll(
                except: outcome.differing.contains, through: outcome.change,
                evenIfUnsent: record.progress.checkpoints.isEmpty)
            record.progress.fetched(at: outcome.head)
        }
    }

    /// Takes on other rights. The scope is pulled again if a role is involved.
    func adopt(_ rights: Rights, from reply: HubReply, after message: Message) throws {
        try apply(message) { transaction, record in
            let head = reply.head.position
            if try transaction.scope.adopt(rights, atHead: head) { record.progress.pullFromStart(head: head) }
        }
    }

    /// Migrates to the published model, if there is a new one and this sync follows it.
    func followModel() throws {
        if followsModel, let notice = try store.followPublishedModel() { onNotice(notice) }
    }

    /// Merges a pulled page, and returns how many of its objects brought something new.
    func merge(page reply: HubReply, through: Checkpoint, for message: Message) throws -> Int {
        let page = try Self.objects(of: reply)
        // The model goes first, so that the page's objects are written once.
        let publications = page.states.filter { $0.key == .publishedModel }
        if followsModel, !publications.isEmpty {
            try apply(message) { transaction, _ in
                for object in publications { try transaction.replicator.merge(object.state, into: object.key) }
            }
            try followModel()
        }
        var changedObjects = 0
        try apply(message) { transaction, record in
            let merger = try PageMerger(page: page, transaction: transaction, epoch: record.progress.epoch)
            let wasSeen = through.position <= record.progress.seenThrough
            if !wasSeen {
                try DueReleases.update(
                    in: transaction, epoch: record.progress.epoch, adding: merger.supersededVersions())
            }
            changedObjects = try merger.merge(recordingConflicts: !wasSeen)
            try transaction.conflicts.noteDeviceNames(reply.deviceNames)
            if transaction.replicator.metOwnUnknownWrite {
                try transaction.replicator.renameReplica(to: store.environment.random())
                notice(Self.storeWasCopied, in: &record)
            }
            record.progress.pulled(through: through, head: reply.head)
            try transaction.scope.finishReply(asOf: reply.asOf, progress: record.progress)
            // A long pull that gets somewhere must not show the last round's failure until its end.
            if reply.head.position > through.position { record.problem = nil }
        }
        return changedObjects
    }

    /// Merges a page of objects that were pulled before without their companions, and returns how many brought something new.
    func merge(missedCompanions reply: HubReply, through position: Int, for message: Message) throws -> Int {
        let page = try Self.objects(of: reply)
        var changedObjects = 0
        try apply(message) { transaction, record in
            let merger = try PageMerger(page: page, transaction: transaction, epoch: record.progress.epoch)
            changedObjects = try merger.merge(recordingConflicts: true)
            record.progress.companionsThrough = min(position, record.progress.cursor)
            record.progress.fetched(at: reply.head)
        }
        return changedObjects
    }

    /// Clears the pending cells that the hub has taken, and notes which it has refused.
    ///
    /// - Returns: The change number of each object that has merged a version which no pull brings, and is still pending.
    func acknowledge(_ result: PushResult, of message: Message, endsProblem: Bool) throws -> [ObjectKey: Int] {
        var changes: [ObjectKey: Int] = [:]
        try apply(message) { transaction, record in
            try result.store(in: transaction)
            try DueReleases.update(
                in: transaction, epoch: record.progress.epoch, adding: result.releasable,
                removing: result.released)
            result.advance(&record.progress)
            try transaction.scope.finishReply(asOf: result.asOf, progress: record.progress)
            if endsProblem, record.problem != nil, try transaction.snapshot.refusalCount(of: .forbidden) == 0 {
                record.problem = nil
            }
            // Settling may give a row another number.
            if !result.objects.unpulled.isEmpty { try transaction.settle() }
            for (object, _) in result.objects.unpulled {
                guard let merged = try transaction.snapshot.load(object.key), merged.state.hasPendingCells else {
                    continue
                }
                changes[object.key] = merged.change
            }
        }
        return changes
    }

    /// Notes why the hub takes no push of an object, for the list of what is pending.
    func noteRefusal(_ reason: String, of key: ObjectKey) throws {
        try store.write { try $0.refusals.record(reason, of: key) }
    }

    /// Notes that the hub takes no pushes, and returns whether that needs a person here. It does not if the store knows that
    /// it is read-only, and has only tried to refill a restored hub.
    func noteReadOnlyToken() throws -> Bool {
        try store.write { transaction in
            let hasOwnWrites = try transaction.refusals.recordForAllPending("this device's token is read-only.")
            return hasOwnWrites || !transaction.scopeAtStart.rights.isReadOnly
        }
    }

    /// Makes the objects whose changes were discarded what the hub has.
    func replaceDiscarded(from reply: HubReply, for message: Message) throws {
        let states = Dictionary(try Self.objects(of: reply).states.map { ($0.key, $0) }) { _, later in later }
        try apply(message) { transaction, record in
            for key in message.discarded { try transaction.discarder.replace(key, with: states[key]?.state) }
            record.progress.fetched(at: reply.head)
        }
    }

    /// Stores how a round ended, for the status.
    func conclude(with fault: SyncFault?, wasInterrupted: Bool) throws {
        let problem = fault.map { SyncRecord.Problem(isBlocking: $0.isBlocking, reason: $0.reason) }
        try store.write { transaction in
            try transaction.replicator.updateSyncRecord { record in
                // An address that the store has not taken on says nothing about the store's status.
                let isSameHub = record.hub == nil || record.hub == address.url
                guard isSameHub, isSameSpace(record) else { return }
                record.problem = problem
                if let clockOffsetSeconds {
                    record.clockOffsetSeconds = clockOffsetSeconds
                    record.maxFileBytes = maxFileBytes
                }
                if !wasInterrupted { record.lastSync = store.environment.now().wholeSeconds }
            }
        }
    }

    private static func objects(of reply: HubReply) throws(SyncFault) -> ReplyObjects {
        do {
            return try ReplyObjects(of: reply)
        } catch {
            throw SyncFault(error)
        }
    }

    /// Changes the store for a reply, unless another process has started over since its request was made.
    private func apply(_ message: Message, _ body: (Transaction, inout SyncRecord) throws -> Void) throws {
        try store.write(.pull, author: "sync") { transaction in
            try transaction.replicator.updateSyncRecord { record in
                guard record.progress.epoch == message.progress.epoch, isSameSpace(record) else {
                    let reason = "Another sync of this store started over. This one will try again."
                    throw SyncFault(.passing, reason)
                }
                record.hub = address.url
                record.answeringHub = address.url
                record.identity = identity ?? record.identity
                record.space = address.space
                try body(transaction, &record)
            }
        }
    }

    private func isSameSpace(_ record: SyncRecord) -> Bool {
        record.space == nil || record.space == address.space
    }

    private func notice(_ text: String, in record: inout SyncRecord) {
        record.notice = "\(store.environment.now().wholeSeconds.rfc3339): \(text)"
        onNotice(text)
    }
}

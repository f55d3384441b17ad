import Tidemark
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// Writes to the store what a hub's replies mean for it.
///
/// Each reply is one transaction together with the progress that it makes, so after a crash the store has both or
/// neither. A reply to a request from before the replica started over is never applied.
final class ReplyRecorder {
    private static let noticeableOffsetSeconds: Int = 60
    private static let hubWasRestored: String =
        "The hub was restored, emptied or replaced, so everything is being compared with it again. "
        + "If it was restored, its operator must revoke again the tokens that were revoked "
        + "since the backup."
    private static let storeWasCopied: String =
        "This store was copied, or restored from a backup. "
        + "It has taken a new replica id, and lost nothing that the hub had."

    var onNotice: (String) -> Void = { _ in }

    private let store: Store
    private let address: HubAddress
    /// How far this device's clock was ahead of the hub's at the last reply.
    private var clockOffsetSeconds: Int?

    init(store: Store, address: HubAddress) {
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

    /// Makes everything pending, for a hub that shares this replica's history only up to the position `known`.
    func startOver(known: Int, after message: Message) throws {
        try apply(message) { transaction, record in
            try transaction.replicator.markAllPending()
            record.progress.startOver(known: known)
            notice(Self.hubWasRestored, in: &record)
        }
    }

    /// Merges a pulled page, and returns how many of its objects brought something new.
    func merge(page reply: HubReply, through: Checkpoint, for message: Message) throws -> Int {
        let objects: [WireObject]
        do throws(Wire.Fault) {
            objects = try WireObject.all(in: reply.objects)
        } catch {
            throw SyncFault(error)
        }
        // Sorted, the page touches each part of the store's indexes once.
        let order = objects.map(\.key).sortedIndexes()
        let states = order.map { (objects[$0].key, objects[$0].encodedState) }
        var changedObjects = 0
        try apply(message) { transaction, record in
            let wasSeen = through.position <= record.progress.seenThrough
            if !wasSeen {
                let due = try Self.superseded(among: reply.displaced, of: objects, in: transaction.snapshot)
                try DueReleases.update(in: transaction, epoch: record.progress.epoch, adding: due)
            }
            changedObjects = try transaction.replicator.merge(all: states, recordingConflicts: !wasSeen)
            if transaction.replicator.metOwnUnknownWrite {
                try transaction.replicator.renameReplica(to: store.environment.random())
                notice(Self.storeWasCopied, in: &record)
            }
            record.progress.pulled(through: through, head: reply.head)
            // A long pull that gets somewhere must not show the last round's failure until its end.
            if reply.head.position > through.position { record.problem = nil }
        }
        return changedObjects
    }

    /// Clears the pending cells that the hub has taken. What they overwrote is merged first, so that it is listed.
    func acknowledge(_ result: PushResult, of message: Message, endsProblem: Bool) throws {
        try apply(message) { transaction, record in
            for object in result.overwritten {
                try transaction.replicator.merge(object.state, into: object.key)
            }
            try transaction.replicator.acknowledge(result.taken)
            try DueReleases.update(
                in: transaction, epoch: record.progress.epoch, adding: result.releasable,
                removing: result.released)
            result.advance(&record.progress)
            if endsProblem { record.problem = nil }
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
                if let clockOffsetSeconds { record.clockOffsetSeconds = clockOffsetSeconds }
                if !wasInterrupted { record.lastSync = store.environment.now().wholeSeconds }
            }
        }
    }

    /// The positions of the displaced versions whose every value is about to meet a pending write that beats it.
    private static func superseded(
        among displaced: [DisplacedVersion], of page: [WireObject], in snapshot: Snapshot
    ) throws -> [Int] {
        var positions: [Int] = []
        for version in displaced {
            guard page.indices.contains(version.index) else {
                throw SyncFault(.malformed("it calls an object displaced that the page lacks"))
            }
            let object = page[version.index]
            let pending = try snapshot.pendingCells(of: object.key)
            if try pending.supersedes(object.state) { positions.append(version.position) }
        }
        return positions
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

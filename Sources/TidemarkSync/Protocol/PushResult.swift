import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles
import TidemarkStore

/// A hub's reply to a push, checked and matched with the objects that were sent.
///
/// An object counts as taken only if the reply has no outcome for it, so an unknown code never clears a pending write.
struct PushResult {
    /// An object that the hub will not take as it is.
    struct Refusal {
        let object: PendingObject
        let outcome: PushOutcome
    }

    /// The objects that the hub has merged, in the order of the store.
    let taken: [PendingObject]
    private(set) var refusals: [Refusal] = []
    /// Whether some objects need another push: the hub left them until this replica has pulled, or took part of them.
    private(set) var hasChangedObjects: Bool = false
    /// Its states are the versions that a forced push had not seen.
    let objects: ReplyObjects
    /// For a role, the time by which the hub measured ages.
    let asOf: Instant?
    /// The displaced versions that this replica may release once it has stored this result.
    let releasable: [Int]
    /// The displaced versions that the hub has forgotten. A hub that cannot do so skips the request's list.
    let released: [Int]

    private let deviceNames: [UInt64: String]
    private let previousHead: Int
    private let head: Checkpoint

    init(_ reply: HubReply, to message: Message) throws(Wire.Fault) {
        let sent = message.objects
        let answersSentObjects = reply.outcomes.entries.allSatisfy { entry in
            entry.indexes.allSatisfy(sent.indices.contains)
        }
        guard let previousHead = reply.previousHead, answersSentObjects else {
            throw .malformed("it does not answer the push")
        }
        self.previousHead = previousHead
        head = reply.head
        deviceNames = reply.deviceNames
        objects = try ReplyObjects(of: reply)
        hasChangedObjects = !objects.partlyTaken.isEmpty
        asOf = reply.asOf
        releasable = reply.kept
        released = reply.capabilities.contains(.releases) ? message.request.released : []

        // The reply counts objects in the order of the message, which is not that of `sent`.
        let order = message.page?.order ?? []
        var untaken: Set<Int> = []
        for entry in reply.outcomes.entries {
            let indexes = entry.indexes.map { order[$0] }
            untaken.formUnion(indexes)
            if entry.outcome.code == .changed {
                hasChangedObjects = hasChangedObjects || !indexes.isEmpty
            } else {
                refusals += indexes.map { Refusal(object: sent[$0], outcome: entry.outcome) }
            }
        }
        if untaken.isEmpty {
            taken = sent
        } else {
            taken = sent.indices.filter { !untaken.contains($0) }.map { sent[$0] }
        }
    }

    /// Writes what the result means for the objects. What they met on the hub is merged first, so that it is listed.
    func store(in transaction: Transaction) throws {
        let scope = transaction.scope
        let metKeys = Set(objects.states.map(\.key))
        if !metKeys.isEmpty {
            for object in taken where metKeys.contains(object.key) { try transaction.discarder.resume(object) }
        }
        for object in objects.states {
            try transaction.replicator.merge(object.state, into: object.key)
        }
        for (object, _) in objects.unpulled {
            try transaction.replicator.merge(object.state, into: object.key)
            try scope.noteShown(object.key, object.state)
        }
        for notice in objects.notices {
            try scope.noteOutside(notice.object.key, receipt: notice.object.state, hasLeft: notice.hasLeft)
        }
        try transaction.conflicts.noteDeviceNames(deviceNames)
        try transaction.replicator.acknowledge(taken)
        try scope.noteTaken(taken.lazy.map(\.key))
        try storeRefusals(in: transaction)
    }

    private func storeRefusals(in transaction: Transaction) throws {
        let receipts = Dictionary(objects.partlyTaken.map { ($0.key, $0) }) { _, later in later }
        for refusal in refusals {
            let key = refusal.object.key
            guard refusal.outcome.code == .forbidden else {
                try transaction.refusals.record(refusal.outcome.reason, of: key)
                continue
            }
            if let receipt = try receipts[key]?.state {
                let sent = try ObjectState(decoding: refusal.object.encodedCells)
                try transaction.replicator.acknowledge(
                    ObjectState(cells: sent.cells.filter(receipt.isReceipt)), of: key)
                try transaction.scope.noteTaken([key])
            }
            try transaction.refusals.record(
                forbidding: refusal.object, because: refusal.outcome.reason, under: transaction.scopeAtStart.rights,
                tookSome: receipts[key] != nil)
        }
    }

    /// Notes the positions that the push took, which this replica need not pull. If the hub took only part of an object, it
    /// pulls them all the same, since what is left may say nothing new beside the result.
    func advance(_ progress: inout SyncProgress) {
        progress.pushed(after: objects.partlyTaken.isEmpty ? previousHead : head.position, head: head)
    }
}

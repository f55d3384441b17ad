import Tidemark
import TidemarkBase
import TidemarkProtocol
import TidemarkStore

/// Asks one side hub, and keeps the store's record of it. It knows the hub by its identity, so another may take its address.
final class SideLink {
    /// Thrown when the hub is not the one, or not at the place, that the record says. The exchange then begins again.
    struct Change: Error {}

    /// A reply, with the record from which its request was made.
    struct Answer {
        let reply: HubReply
        let record: SideHubRecord
    }

    private static let wasRestored: String =
        "was restored, or is an earlier copy of one that this store has met. Everything is compared with it again."

    let store: Store
    let address: HubAddress
    var send: SideSync.Send = { _, _ in throw CancellationError() }
    var onNotice: (String) -> Void = { _ in }
    /// That of the record, once the hub has been greeted.
    private(set) var number: Int?

    init(store: Store, address: HubAddress) {
        self.store = store
        self.address = address
    }

    /// Asks who the hub is. Returns its reply, and whether the store had never synced with it.
    func greet() throws -> (reply: HubReply, isFirstMeeting: Bool) {
        number = nil
        let reply = try exchange(HubRequest(.wait, cursor: 0, checkpoints: []))
        let record = try store.write(.pull) {
            try SideHubBook(in: $0).meet(reply.identity, at: address.url, space: address.space)
        }
        number = record.number
        return (reply, record.lastSync == nil)
    }

    func forgetHub() { number = nil }

    func record(in snapshot: Snapshot) throws -> SideHubRecord {
        guard let record = try SideHubRecord.all(in: snapshot).first(where: { $0.number == number }) else {
            throw Change()
        }
        return record
    }

    func request(_ operation: HubRequest.Operation, from record: SideHubRecord) -> HubRequest {
        var request = HubRequest(operation, cursor: record.progress.cursor, checkpoints: record.progress.checkpoints)
        request.asksForIdentity = true
        return request
    }

    /// Sends a request that was made from this record.
    func ask(_ request: HubRequest, from record: SideHubRecord) throws -> Answer {
        let answer = Answer(reply: try exchange(request), record: record)
        guard record.identity == nil || answer.reply.identity == record.identity else { throw Change() }
        guard let known = answer.reply.knownPosition else { return answer }
        try apply(answer) { transaction, record in
            record.progress.startOver(known: known)
            try Outbox(of: record, in: transaction.snapshot).startOver()
            try SideFileSchedule(of: record.number, in: transaction.snapshot)?.startOver()
        }
        onNotice("The side hub \(address.url.printable()) \(Self.wasRestored)")
        throw Change()
    }

    /// Changes the store for a reply in one transaction, unless another process has started over since its request was made.
    func apply(_ answer: Answer, _ body: (Transaction, inout SideHubRecord) throws -> Void) throws {
        try store.write(.pull, author: "sync") { transaction in
            var record = try record(in: transaction.snapshot)
            guard record.progress.epoch == answer.record.progress.epoch else { throw Change() }
            if record.identity != answer.reply.identity {
                // A hub gets its identity with its first commit.
                let isKnown = try SideHubRecord.all(in: transaction.snapshot).contains {
                    $0.identity == answer.reply.identity
                }
                guard record.identity == nil, !isKnown else { throw Change() }
                record.identity = answer.reply.identity
            }
            try body(transaction, &record)
            try SideHubBook(in: transaction).save(record)
        }
    }

    private func exchange(_ request: HubRequest) throws -> HubReply {
        let reply = try send(request.path(space: address.space), request.encoded()).reply()
        guard reply.capabilities.contains(.meetings) else {
            throw SyncFault(
                .blocking, "The hub at \(address.url) runs release 1, which cannot be a side hub. Upgrade it.")
        }
        guard reply.rights == nil else {
            let cause =
                "The token for \(address.url) has a role or is read-only, and a side hub needs one for the whole space."
            throw SyncFault(.blocking, "\(cause) Make one there with 'tidemark hub token add'.")
        }
        return reply
    }
}

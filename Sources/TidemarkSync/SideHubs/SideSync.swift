import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// A replica's exchange of objects with one side hub. It is given the way to send a message, so it touches no network itself.
///
/// It pulls up to the hub's head, and then pushes the whole state of each object in the hub's `Outbox`. As on the main hub, an object
/// is taken only from a device that has pulled its latest version. So rival writes always meet on a device, which lists the loser.
package final class SideSync {
    package typealias Send = (_ path: String, _ body: Bytes) throws -> HubResponse

    /// A side hub gets no forced push. An object that changes there this often in a row waits for the next exchange.
    private static let maxPasses: Int = 8

    /// How many objects the hub has taken that changed it, and how many have brought something new, since this was made.
    package private(set) var pushed: Int = 0
    package private(set) var pulled: Int = 0
    /// Grows with each reply that gets somewhere.
    package private(set) var steps: Int = 0
    package var onNotice: (String) -> Void {
        get { link.onNotice }
        set { link.onNotice = newValue }
    }
    /// The number of the hub's record, once it has been met.
    package var hubNumber: Int? { link.number }

    private let store: Store
    private let link: SideLink
    private let followsModel: Bool
    private let minObjectsToReconcile: Int
    private var pullBudget: PageBudget
    private var pushBudget: PageBudget
    private var firstMeeting: FirstMeeting = FirstMeeting()
    private var reconciled: Reconciler.Outcome?
    private var unsent: UnsentObjects = UnsentObjects()

    package init(
        store: Store, address: HubAddress, pageBytes: Int = Wire.pageBytes, followsModel: Bool = true,
        minObjectsToReconcile: Int? = nil
    ) {
        self.store = store
        self.followsModel = followsModel
        self.minObjectsToReconcile = minObjectsToReconcile ?? Reconciler.usualMinObjects
        link = SideLink(store: store, address: address)
        pullBudget = PageBudget(maxBytes: pageBytes)
        pushBudget = PageBudget(maxBytes: pageBytes)
    }

    /// Runs one exchange. Returns why some objects stay unsent, if any do, and throws if it is interrupted.
    package func run(sending send: @escaping Send) throws -> SyncFault? {
        guard try store.read({ try $0.scope().rights.isUnrestricted }) else {
            let cause = "This store has a role or a read-only token, and a side hub gets and gives the whole space."
            throw SyncFault(.blocking, "\(cause) Sync it with its main hub alone.")
        }
        link.send = send
        pushBudget.forgetRefusals()
        for _ in 0..<Self.maxPasses {
            do {
                if link.number == nil { try meet() }
                try pull()
                guard try push() else { continue }
                // Others' versions may lie between this store's own.
                if try store.read({ try link.record(in: $0).progress.pulledShare }) != nil { try pull() }
                if let text = firstMeeting.end(pushed: pushed, pulled: pulled) { onNotice(text) }
                return unsent.faultOfObjects
            } catch is SideLink.Change {
                link.forgetHub()
            }
        }
        throw SyncFault(.passing, "The side hub \(link.address.url) keeps changing. \(SyncFault.willRetry)")
    }

    /// Makes the next exchange ask who the hub is, as it must when a stick may have been swapped.
    package func forgetHub() { link.forgetHub() }

    /// Whether the store has written anything since the last exchange.
    func hasNews() throws -> Bool {
        try store.read { snapshot in
            let record = try SideHubRecord.all(in: snapshot).first {
                $0.number == link.number || link.number == nil && $0.address == link.address.url
            }
            return try record.map { try Outbox(of: $0, in: snapshot).hasNews() } ?? true
        }
    }

    /// A long poll that ends when the hub has something past the store's cursor.
    func longPoll() throws -> (path: String, body: Bytes) {
        var request = link.request(.wait, from: try store.read(link.record))
        request.checkpoints = Array(request.checkpoints.prefix(1))
        request.waitSeconds = Wire.maxWaitSeconds
        request.asksForIdentity = false
        return (request.path(space: link.address.space), try request.encoded())
    }

    // MARK: Meeting

    /// Compares by digests if the hub may lack most of what the store has, as at a first meeting or after a restore.
    private func meet() throws {
        reconciled = nil
        let (greeting, isFirstMeeting) = try link.greet()
        if isFirstMeeting { try firstMeeting.begin(of: store, pushed: pushed, pulled: pulled) }
        let isFarApart = try store.read { snapshot in
            let count = try Outbox(of: link.record(in: snapshot), in: snapshot).count()
            return try count >= minObjectsToReconcile && snapshot.rowCount(upTo: 2 * count + 1) <= 2 * count
        }
        guard isFarApart,
            var reconciler = try Reconciler(of: store, withHubAt: greeting.head, minObjects: minObjectsToReconcile)
        else { return }
        while let question = reconciler.question {
            let record = try store.read(link.record)
            var request = link.request(.digest, from: record)
            request.ranges = question.ranges
            request.splitDigits = question.splitDigits
            let answer = try link.ask(request, from: record)
            // Later answers must come from a hub that still has what this one had.
            try link.apply(answer) { _, record in record.progress.fetched(at: answer.reply.head) }
            try reconciler.take(answer.reply)
            steps += 1
            guard let outcome = reconciler.outcome else { continue }
            try link.apply(answer) { transaction, record in
                try Outbox(of: record, in: transaction.snapshot).keep(
                    only: outcome.differing.contains, asOf: outcome.change)
                try SideFileSchedule(of: record.number, in: transaction.snapshot)?.startOver()
            }
            reconciled = outcome
        }
    }

    // MARK: Pulling

    private func pull() throws {
        var target = Int.max
        while case let record = try store.read(link.record), record.progress.cursor < target {
            var request = link.request(.pull, from: record)
            request.until = record.progress.pullLimit
            request.pageBytes = pullBudget.bytes
            request.skipsDisplaced = true
            request.replica = try store.read(\.replica)
            reconciled?.narrow(&request)
            let answer = try noticingCuts(of: \.pullBudget) { try link.ask(request, from: record) }
            target = min(target, answer.reply.head.position)
            guard record.progress.cursor < target else { return }
            guard let through = answer.reply.through, through.position > record.progress.cursor else {
                throw SyncFault(Wire.Fault.malformed("a page does not move the cursor"))
            }
            pullBudget.succeeded(usingBytes: answer.reply.objects.count, bodyBytes: 0)
            try merge(answer, through: through)
        }
    }

    private func merge(_ answer: SideLink.Answer, through: Checkpoint) throws {
        let reply = answer.reply
        let objects = try Result { () throws(Wire.Fault) in try WireObject.all(in: reply.objects) }.mapError(
            SyncFault.init
        ).get()
        let states = objects.map(\.key).sortedIndexes().map { (objects[$0].key, objects[$0].encodedState) }
        var newCount = 0
        try link.apply(answer) { transaction, record in
            let outbox = Outbox(of: record, in: transaction.snapshot)
            try outbox.gather()
            newCount = try transaction.replicator.merge(all: states, recordingConflicts: true, updating: outbox)
            try transaction.settle()
            try outbox.skipWritten()
            try transaction.conflicts.noteDeviceNames(reply.deviceNames)
            try SideFileSchedule(of: record.number, in: transaction.snapshot)?.add(
                filesIn: reply.objects, at: store.environment.now())
            record.progress.pulled(through: through, head: reply.head)
        }
        pulled += newCount
        steps += 1
        if followsModel, let notice = try store.followPublishedModel() { onNotice(notice) }
    }

    // MARK: Pushing

    /// Returns false if some objects had changed on the hub, and need another pass.
    private func push() throws -> Bool {
        unsent = UnsentObjects()
        if try hasNews() {
            try store.write(.pull, isDurable: false) {
                try Outbox(of: link.record(in: $0.snapshot), in: $0.snapshot).gather()
            }
        }
        var place = Outbox.Place()
        var entry: Int?
        var tookAll = true
        while true {
            let (record, page, replica) = try store.read { snapshot in
                let record = try link.record(in: snapshot)
                let page = try SidePage(
                    of: Outbox(of: record, in: snapshot), in: snapshot, after: place, budget: pushBudget.bytes)
                return (record, page, snapshot.replica)
            }
            guard let end = page.end else { return tookAll }
            for key in page.tooLarge { unsent.add(key, because: PushOutcome(.tooLarge)) }
            var request = link.request(.push, from: record)
            request.objects = page.encoded
            request.carried = page.carried
            request.replica = replica
            request.entry = entry
            do {
                let answer = try noticingCuts(of: \.pushBudget) { try link.ask(request, from: record) }
                pushBudget.succeeded(usingBytes: page.encoded.count, bodyBytes: page.encoded.count)
                entry = answer.reply.entry ?? entry
                tookAll = try acknowledge(page, by: answer) && tookAll
            } catch let fault as SyncFault where fault.kind == .tooLarge {
                guard page.objects.count <= 1 else {
                    pushBudget.wasRefused(usingBytes: page.encoded.count, bodyBytes: page.encoded.count)
                    continue
                }
                for object in page.objects { unsent.add(object.key, because: PushOutcome(.tooLarge)) }
            }
            place = end
        }
    }

    /// Returns false if some objects had changed on the hub.
    private func acknowledge(_ page: SidePage, by answer: SideLink.Answer) throws -> Bool {
        let reply = answer.reply
        let untaken = Set(reply.outcomes.entries.flatMap(\.indexes))
        guard let previousHead = reply.previousHead, untaken.allSatisfy(page.objects.indices.contains) else {
            throw SyncFault(Wire.Fault.malformed("it does not answer the push"))
        }
        for entry in reply.outcomes.entries {
            for index in entry.indexes { unsent.add(page.objects[index].key, because: entry.outcome) }
        }
        let taken = page.objects.indices.filter { !untaken.contains($0) }.map { page.objects[$0] }
        try link.apply(answer) { transaction, record in
            let outbox = Outbox(of: record, in: transaction.snapshot)
            for key in taken.map(\.key) + page.vanished { try outbox.remove(key, readAt: page.readAt) }
            try taken.forEach(transaction.replicator.noteOnSideHub)
            try SideFileSchedule(of: record.number, in: transaction.snapshot)?.add(
                filesIn: page.encoded, at: store.environment.now())
            record.progress.pushed(after: previousHead, head: reply.head)
        }
        pushed += max(reply.head.position - previousHead, 0)
        if !taken.isEmpty { steps += 1 }
        return reply.changed.isEmpty
    }

    private func noticingCuts(
        of budget: ReferenceWritableKeyPath<SideSync, PageBudget>, _ ask: () throws -> SideLink.Answer
    ) throws -> SideLink.Answer {
        do {
            return try ask()
        } catch let fault as SyncFault where fault.mayBeDueToMessage && fault.kind != .tooLarge {
            self[keyPath: budget].wasCut()
            throw fault
        }
    }
}

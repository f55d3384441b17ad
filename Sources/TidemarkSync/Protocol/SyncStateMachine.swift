import Tidemark
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles
import TidemarkStore

/// A replica's side of the protocol. It says what to send and takes what came back. It touches no network and never
/// waits, so a test can drive it one message at a time:
///
///     try machine.begin()
///     while let message = try machine.nextMessage() {
///         try machine.receive(send(message), for: message).store()
///     }
///     try machine.conclude()
///
/// `SyncRound` has the states and their transitions. Here `nextMessage` does the work of each state, and `receive` turns
/// each response into an event.
///
/// Neither direction holds up the other. A round whose pull keeps failing still pushes before it ends with that
/// failure, and an object that is very large, or whose push keeps failing, goes last (see `PushTriage`).
///
/// Network and disk can overlap: the next page is read while a push travels, and a reply can give the next request
/// before it is stored. If storing it then fails, that is no worse than two lost replies.
package final class SyncStateMachine {
    /// A sound reply that has yet to be stored.
    package struct PendingReply {
        /// What `nextMessage` will return once the reply is stored. It may be sent at once.
        package var successor: Message?
        /// Writes the reply to the store, in one transaction.
        package var store: () throws -> Void = {}
    }

    private static let changedPassesBeforeForcing: Int = 3
    private static let failedPullsBeforePushing: Int = 2
    /// Without pulls the cursor stands still, and the hub refuses even a second edit of what this replica has just sent.
    private static let failedPullsBeforeForcing: Int = 5
    /// Hub processes whose clocks are far apart would otherwise send a round back to its start for ever.
    private static let maxScopesInARound: Int = 8

    /// How many objects the hub has taken since this was made.
    package private(set) var pushed: Int = 0
    /// How many objects have brought something new since this was made.
    package private(set) var pulled: Int = 0
    /// Grows whenever a reply moves the cursor or clears an object.
    package private(set) var steps: Int = 0
    /// The store's change up to which this round has looked for pending objects.
    package private(set) var scannedThrough: Int = 0
    /// Is told what sync noticed and dealt with, such as a restored hub.
    package var onNotice: (String) -> Void {
        get { recorder.onNotice }
        set { recorder.onNotice = newValue }
    }

    let messages: MessageBuilder

    private let store: Store
    private let recorder: ReplyRecorder
    private var reconciliation: MainReconciliation
    private var firstMeeting: FirstMeeting = FirstMeeting()
    private var round: SyncRound = SyncRound()
    private var unsent: UnsentObjects = UnsentObjects()
    private var triage: PushTriage = PushTriage()
    private var pullBudget: PageBudget
    private var pushBudget: PageBudget
    /// The hub's head as its last reply named it, or nil if the round must ask for it again.
    private var head: Int? = 0
    /// What the hub can do, as its last reply said. Several hub processes may differ during an upgrade.
    private var hubCapabilities: Capabilities = .current
    /// The page that follows the push that is on its way.
    private var preparedPage: PushPage?
    /// The message that the last reply gave ahead of time.
    private var successor: Message?
    /// How many passes in a row have met objects that had changed.
    private var changedPasses: Int = 0
    /// How many pulls in a row have failed although the hub was within reach.
    private var failedPulls: Int = 0
    /// Whether the last page could not be stored, as on a full disk. The next round then pushes first.
    private var couldNotStorePage: Bool = false
    /// How many times this round has been given another scope.
    private var scopeChanges: Int = 0
    /// Whether the pass leaves out what the role was refused. The first pass tries all of it again.
    private var holdsBackRefused: Bool = false

    /// - Parameter followsModel: Whether the store migrates to a model that is published in its space.
    package init(
        store: Store, address: HubAddress, pageBytes: Int = Wire.pageBytes, followsModel: Bool = true,
        minObjectsToReconcile: Int? = nil
    ) {
        reconciliation = MainReconciliation(
            store: store, minObjects: minObjectsToReconcile ?? Reconciler.usualMinObjects)
        self.store = store
        recorder = ReplyRecorder(store: store, address: address, followsModel: followsModel)
        messages = MessageBuilder(store: store, space: address.space)
        pullBudget = PageBudget(maxBytes: pageBytes)
        pushBudget = PageBudget(maxBytes: pageBytes)
    }

    /// Starts a round. It may push at once only if the last one ended caught up and the hub has reported nothing since.
    package func begin(pullingFirst: Bool = true) throws {
        try recorder.followModel()
        if pullingFirst, try store.read({ try !$0.syncRecord().hasEverSynced }) { try noteFirstMeeting() }
        scopeChanges = 0
        unsent = UnsentObjects()
        preparedPage = nil
        successor = nil
        pushBudget.forgetRefusals()
        if couldNotStorePage { head = nil }
        messages.abbreviatesPushes = !pullingFirst
        round.handle(.began(pullingFirst: pullingFirst && !couldNotStorePage))
        couldNotStorePage = false
    }

    /// The next message, or nil when the round has ended. A round that pushed after its pull failed throws that failure
    /// in the end.
    package func nextMessage() throws -> Message? {
        if let successor = successor.take() { return successor }
        while true {
            switch round.state {
            case .fetchingDiscarded(let limit, _):
                if let fetch = try messages.fetchDiscarded(limit: limit) { return fetch }
                round.handle(.fetchFinished)
            case .pulling(let target):
                if target == nil, let message = try reconciliation.nextMessage(from: messages) { return message }
                if let pull = try messages.pull(before: target, bytes: pullBudget.bytes) { return pull }
                let hubHasCompanions = hubCapabilities.contains(.companions)
                if hubHasCompanions, let pull = try messages.pullMissedCompanions(bytes: pullBudget.bytes) {
                    return pull
                }
                round.handle(.pullFinished)
            case .startingPass:
                try startPass()
            case .pushing(let cursor, let through):
                if let push = try push(after: cursor, through: through) { return push }
                round.handle(.sweepFinished)
            case .releasing:
                if hubCapabilities.contains(.releases), let release = try messages.release() { return release }
                finishSweep()
            case .ended:
                try round.throwPullFault()
                return nil
            }
        }
    }

    /// Reads the page that follows a push, for while that push is on its way.
    package func prepareSequel(of message: Message) throws {
        guard message.hasSequel, let last = message.objects.last else { return }
        guard case .pushing(_, let through) = round.state else { return }
        preparedPage = try store.read { try page(after: last.cursor, through: through, in: $0) }
    }

    /// Takes the response to the last message, or the failure to get one. If this or storing it throws, the round is
    /// over, and the next must be begun with a pull, since a push may have been merged unheard.
    package func receive(_ result: Result<HubResponse, SyncFault>, for message: Message) throws -> PendingReply {
        let nextPage = preparedPage.take()
        let response: HubResponse
        let reply: HubReply
        do throws(SyncFault) {
            response = try result.get()
            reply = try response.reply()
        } catch {
            try messageFailed(message, with: error)
            return PendingReply()
        }
        head = reply.head.position
        hubCapabilities = reply.capabilities
        recorder.maxFileBytes = reply.maxFileBytes
        recorder.identity = reply.identity
        if !response.wasPolled { recorder.noteClock(of: reply, to: message) }
        do {
            let pending = try replyArrived(reply, to: message, nextPage: nextPage)
            successor = pending.successor
            return pending
        } catch let fault as Wire.Fault {
            try messageFailed(message, with: SyncFault(fault))
            return PendingReply()
        }
    }

    /// Records how the round ended, and returns what is wrong, if anything.
    @discardableResult
    package func conclude(interruptedBy interruption: SyncFault? = nil) throws -> SyncFault? {
        let fault = try interruption ?? store.read(unsent.fault)
        // A round that is tried again after a fault goes on with its entry.
        if interruption == nil { messages.historyEntry = nil }
        try recorder.conclude(with: fault, wasInterrupted: interruption != nil)
        if interruption == nil, let text = firstMeeting.end(pushed: pushed, pulled: pulled) { onNotice(text) }
        return fault
    }

    private func noteFirstMeeting() throws { try firstMeeting.begin(of: store, pushed: pushed, pulled: pulled) }

    /// A long poll that ends when the hub has something past this replica's cursor. See `PolledPage`.
    package func longPoll() throws -> Message { try messages.wait() }

    /// Whether the reply to a long poll calls for a round.
    func callsForRound(_ reply: HubReply) throws -> Bool {
        if reply.knownPosition != nil || reply.rights != nil { return true }
        return try store.read { snapshot in
            if try reply.latestNews > snapshot.syncRecord().progress.cursor { return true }
            return try snapshot.hasEvictionsDue(at: reply.time)
        }
    }

    // MARK: Sending

    private func startPass() throws {
        if !hubCapabilities.contains(.companions), try store.read({ try $0.mayHaveCompanions() }) {
            try store.write(.pull, author: "sync") { try $0.replicator.dropCompanionsWithoutAdds() }
        }
        scannedThrough = try store.read(\.lastChange)
        unsent = UnsentObjects()
        triage.startPass()
        round.handle(.passBegan(through: scannedThrough))
    }

    private func finishSweep() {
        if triage.startNextSweep() {
            round.handle(.secondSweepBegan(through: scannedThrough))
        } else {
            countChangedPass()
            holdsBackRefused = true
            round.handle(.passFinished(head: head))
        }
    }

    /// A pass that follows no pull does not count, since the hub was bound to find its objects changed.
    private func countChangedPass() {
        guard round.pullFault == nil else { return }
        changedPasses = round.needsPass ? changedPasses + 1 : 0
    }

    /// The next push of this sweep, or nil if no object is left for it.
    private func push(after cursor: PendingCursor, through: Int) throws -> Message? {
        try store.read { snapshot in
            guard let page = try page(after: cursor, through: through, in: snapshot) else { return nil }
            return try messages.push(page, isForced: mustForce(in: snapshot), in: snapshot)
        }
    }

    private func page(after cursor: PendingCursor, through: Int, in snapshot: Snapshot) throws -> PushPage? {
        let checksRefusals = try holdsBackRefused && snapshot.hasRefusals()
        let checksDiscards = try !snapshot.discardedKeys(limit: 1).isEmpty
        let page = try PushPage(
            from: snapshot, after: cursor, through: through, budget: pushBudget.bytes, for: hubCapabilities,
            unsent: &unsent
        ) { object in
            if checksRefusals, let refusal = try snapshot.refusal(of: object.key), refusal.holdsBack(object) {
                return false
            }
            if checksDiscards, try snapshot.showsDiscardedChanges(of: object.key) { return false }
            return triage.admits(object)
        }
        return page.objects.isEmpty ? nil : page
    }

    /// Whether the hub must merge even objects that have changed, because waiting for a quiet moment has not worked.
    private func mustForce(in snapshot: Snapshot) throws -> Bool {
        if changedPasses >= Self.changedPassesBeforeForcing { return true }
        guard failedPulls >= Self.failedPullsBeforeForcing else { return false }
        // After a hub's restore everything is pending, and forcing it would list what was seen before as conflicts.
        let progress = try snapshot.syncRecord().progress
        return progress.cursor >= progress.seenThrough
    }

    private func movePast(_ message: Message) {
        guard let last = message.objects.last else { return }
        round.handle(.pushed(upTo: last.cursor))
    }

    // MARK: Replies

    private func replyArrived(_ reply: HubReply, to message: Message, nextPage: PushPage?) throws -> PendingReply {
        if let known = reply.knownPosition {
            return try hubWasRestored(known: known, answering: message)
        }
        // A hub that knows no roles has restricted nobody.
        let hubLacksRights = message.request.scope.rightsVersion != nil && !reply.capabilities.contains(.roles)
        if let rights = hubLacksRights ? .unrestricted : reply.rights {
            return try scopeChanged(to: rights, by: reply, answering: message)
        }
        if message.isForReconciling {
            guard let outcome = try reconciliation.take(reply, to: message) else { return PendingReply() }
            return PendingReply { [self] in
                try recorder.acknowledgeEqual(outcome, after: message)
                messages.reconciled = (outcome, message.progress.epoch)
                steps += 1
            }
        }
        if message.request.operation == .digest {
            return PendingReply { [self] in
                try recorder.replaceDiscarded(from: reply, for: message)
                steps += 1
            }
        }
        if message.request.onlyWithCompanions {
            guard let through = reply.through, through.position > message.request.cursor else {
                throw Wire.Fault.malformed("a page does not move the cursor")
            }
            return PendingReply { [self] in
                pulled += try recorder.merge(missedCompanions: reply, through: through.position, for: message)
                steps += 1
            }
        }
        if message.request.operation == .pull {
            return try pageArrived(reply, for: message)
        }
        messages.historyEntry = reply.entry ?? messages.historyEntry
        return try pushWasAnswered(PushResult(reply, to: message), for: message, nextPage: nextPage)
    }

    private func hubWasRestored(known: Int, answering message: Message) throws -> PendingReply {
        let highestPosition = message.request.checkpoints.first?.position ?? 0
        guard known < highestPosition else {
            throw Wire.Fault.malformed("it denies a place that it knows")
        }
        startOver()
        // The pull that follows names all checkpoints, and so learns how much the hub has kept.
        guard message.request.checkpoints == message.progress.checkpoints else { return PendingReply() }
        return PendingReply { [self] in
            if try recorder.startOver(known: known, after: message) { try noteFirstMeeting() }
        }
    }

    private func scopeChanged(to rights: Rights, by reply: HubReply, answering message: Message) throws -> PendingReply
    {
        scopeChanges += 1
        guard scopeChanges <= Self.maxScopesInARound else {
            let remedy = "Check that the clocks of the hub's processes agree."
            throw SyncFault(.passing, "The hub keeps giving this device another scope. \(remedy)")
        }
        startOver()
        return PendingReply { [recorder] in try recorder.adopt(rights, from: reply, after: message) }
    }

    private func startOver() {
        round.handle(.startedOver)
        messages.seenVersions = SeenVersions()
        messages.historyEntry = nil
        messages.abbreviatesPushes = false
    }

    private func pageArrived(_ sent: HubReply, for message: Message) throws -> PendingReply {
        guard let reply = try sent.completed(from: store) else {
            guard message.request.base != nil else { throw Wire.Fault.malformed("it abridges a state unasked") }
            messages.wantsWholeStates = true
            return PendingReply()
        }
        messages.wantsWholeStates = false
        let noProgress = Wire.Fault.malformed("a page does not move the cursor")
        guard let through = reply.through else { throw noProgress }
        let head = reply.head.position
        let movesCursor = through.position > message.request.cursor
        let wasCaughtUp = head <= message.request.cursor
        guard movesCursor || wasCaughtUp else { throw noProgress }
        round.handle(.pageArrived(head: head))
        guard case .pulling(let target?) = round.state else { throw noProgress }
        failedPulls = 0
        pullBudget.succeeded(usingBytes: reply.objects.count, bodyBytes: 0)

        var progress = message.progress
        progress.pulled(through: through, head: reply.head)
        var successor: Message?
        if progress.cursor < target {
            successor = try messages.pull(before: target, bytes: pullBudget.bytes, assuming: progress)
        }
        return PendingReply(successor: successor) { [self] in
            do {
                pulled += try recorder.merge(page: reply, through: through, for: message)
            } catch {
                couldNotStorePage = true
                throw error
            }
            if movesCursor { steps += 1 }
        }
    }

    private func pushWasAnswered(_ result: PushResult, for message: Message, nextPage: PushPage?) throws
        -> PendingReply
    {
        for refusal in result.refusals {
            unsent.add(refusal.object.key, because: refusal.outcome)
        }
        if result.hasChangedObjects { round.handle(.objectsHadChanged) }
        movePast(message)
        pushBudget.succeeded(usingBytes: message.request.objects.count, bodyBytes: message.body.count)

        var progress = message.progress
        result.advance(&progress)
        // No long poll wakes a role for what others write, so its round must itself pull until it is caught up.
        if result.asOf != nil, progress.cursor < progress.head { head = nil }
        var successor: Message?
        if let nextPage {
            let isForced = message.request.isForced
            successor = try store.read { snapshot in
                try messages.push(nextPage, isForced: isForced, in: snapshot, assuming: progress)
            }
        }
        return PendingReply(successor: successor) { [self] in
            let tookAny = !result.taken.isEmpty
            let hasNoFault = !unsent.hasFault && round.pullFault == nil && !triage.hasFailedObjects
            let changes = try recorder.acknowledge(result, of: message, endsProblem: tookAny && hasNoFault)
            messages.seenVersions.update(from: result, changes: changes)
            pushed += result.taken.count
            if tookAny { steps += 1 }
        }
    }

    // MARK: Failures

    /// Returns if the rest of the round can go on without this message, and otherwise throws the fault.
    private func messageFailed(_ message: Message, with fault: SyncFault) throws {
        if message.isForReconciling {
            reconciliation.noteFailure(fault)
            throw fault
        } else if message.request.operation == .pull {
            try pullFailed(with: fault)
        } else if message.request.operation == .digest {
            guard fault.kind == .tooLarge, message.discarded.count > 1 else { throw fault }
            round.handle(.fetchWasTooLarge)
        } else if case .releasing = round.state {
            // No write depends on a release, so a device that may not push is not blocked by one.
            guard fault.isBlocking else { throw fault }
            finishSweep()
        } else {
            try pushFailed(message, with: fault)
        }
    }

    private func pullFailed(with fault: SyncFault) throws {
        guard fault.mayBeDueToMessage else { throw fault }
        pullBudget.wasCut()
        failedPulls += 1
        let isStuck = failedPulls >= Self.failedPullsBeforePushing || fault.isStalledReply
        guard isStuck, round.needsPass, !fault.asksForPause else { throw fault }
        round.handle(.pullGotStuck(fault))
    }

    private func pushFailed(_ message: Message, with fault: SyncFault) throws {
        let objectBytes = message.request.objects.count
        switch fault.kind {
        case .tooLarge where message.objects.count == 1:
            unsent.add(message.objects[0].key, because: PushOutcome(.tooLarge))
            try recorder.noteRefusal(fault.reason, of: message.objects[0].key)
            movePast(message)
        case .tooLarge:
            pushBudget.wasRefused(usingBytes: objectBytes, bodyBytes: message.body.count)
        case .blocking:
            if try !fault.isReadOnlyToken || recorder.noteReadOnlyToken() { unsent.refusal = fault }
            round.handle(.pushesForbidden)
        case .cut, .passing:
            if fault.asksForPause { throw fault }
            // While a suspect fails no pass ends, and a busy object must still get its forced push.
            if triage.sweep == .suspects { countChangedPass() }
            triage.noteFailure(of: message.objects)
            if triage.failures > 1, message.objects.count > 1 {
                pushBudget.halve(usedBytes: objectBytes)
            } else if fault.mayBeDueToMessage {
                pushBudget.wasCut()
            }
            throw fault
        }
    }
}

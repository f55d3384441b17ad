import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// A page that came with the reply to a long poll. It saves the next round its first request.
///
/// Much may have happened while the poll was held. So the page stands in only for a pull that would have asked for the same,
/// and is dropped otherwise.
package struct PolledPage {
    /// A reply that seems older or younger by more than this has lain unread, or a clock has changed. A pull tells which.
    private static let maxClockStepSeconds: Double = 10

    private let response: HubResponse
    private let wait: Message
    private let start: Checkpoint
    private let time: Instant
    private let asOf: Instant?

    /// Returns nil if the reply has no page. `reply` is what `response` holds.
    package init?(_ reply: HubReply, in response: HubResponse, to wait: Message) {
        guard reply.through != nil else { return nil }
        self.response = response
        self.wait = wait
        start = reply.after ?? wait.request.checkpoints.first ?? .start
        time = reply.time
        asOf = reply.asOf
    }

    /// The response for the first message of a round, if this page is one.
    package func response(to message: Message, of store: Store) throws -> HubResponse? {
        guard isAskedFor(by: message.request), message.progress.epoch == wait.progress.epoch else { return nil }
        let knownOffset = try store.read { try $0.syncRecord().clockOffsetSeconds } ?? 0
        let offset = store.environment.now().seconds(since: time)
        guard abs(offset - Double(knownOffset)) <= Self.maxClockStepSeconds else { return nil }
        var answer = response
        answer.wasPolled = true
        return answer
    }

    private func isAskedFor(by pull: HubRequest) -> Bool {
        let isPlain = pull.operation == .pull && pull.until == nil && pull.within == nil && !pull.onlyWithCompanions
        let startsHere =
            pull.cursor == start.position && pull.base ?? 0 == start.position
            && pull.checkpoints.first ?? .start == start
        // The page has neither the displaced versions nor the names that a pending write would need.
        return isPlain && startsHere && pull.skipsDisplaced && isInScope(pull.scope)
    }

    private func isInScope(_ scope: ScopeClaim) -> Bool {
        let claimed = wait.request.scope
        guard scope.rightsVersion == claimed.rightsVersion, scope.since == claimed.since else { return false }
        guard let asOf, let latest = scope.asOf else { return true }
        return asOf >= latest
    }
}

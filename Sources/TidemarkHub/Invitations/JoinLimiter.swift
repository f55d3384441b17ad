import TidemarkBase
import TidemarkOS
import TidemarkProtocol

/// Limits the rate of refused attempts to join, without letting them hold up an attempt that will succeed.
///
/// Addresses are of no use for that, since a proxy or a shop's router gives many devices the same. Instead each invitation
/// that has ended has its own allowance of refusals, and all wrong secrets share one. An attempt past its allowance costs the
/// database nothing. The memory is bounded by the number of invitations that a hub keeps.
final class JoinLimiter: Sendable {
    private struct State {
        /// The hashes of the hub's invitations.
        var known: Set<Bytes> = []
        var knownAt: Double = -.infinity
        /// By invitation, and under nil for wrong secrets: when its allowance will be whole again.
        var recoversAt: [Bytes?: Double] = [:]
    }

    /// This many refusals may come at once.
    static let burst: Int = 20
    /// After that, one may come in this time. It is also for how long a new invitation may count as a wrong one.
    static let secondsPerRefusal: Double = 1

    private let state: Locked<State> = Locked(State())

    /// Whether an attempt with this invitation may go to the database. `now` is in seconds of a monotonic clock.
    func admits(_ hash: Bytes, at now: Double, knownHashes: () throws -> [Bytes]) rethrows -> Bool {
        let isStale = state.with { now - $0.knownAt >= Self.secondsPerRefusal }
        if isStale {
            let known = Set(try knownHashes())
            state.with { state in
                state.known = known
                state.knownAt = now
                state.recoversAt = state.recoversAt.filter { $0.value > now }
            }
        }
        let recoversAt = state.with { $0.recoversAt[$0.known.contains(hash) ? hash : nil] ?? now }
        return recoversAt - now <= Double(Self.burst - 1) * Self.secondsPerRefusal
    }

    /// A live invitation is never charged, so that none of its holders can hold up the others.
    func note(_ refusal: HubProblem.Code, of hash: Bytes, at now: Double) {
        let hasEnded = [.spentInvitation, .expiredInvitation, .revokedInvitation].contains(refusal)
        state.with { state in
            let isKnown = state.known.contains(hash)
            guard hasEnded || !isKnown else { return }
            let key = isKnown ? hash : nil
            state.recoversAt[key] = max(state.recoversAt[key] ?? now, now) + Self.secondsPerRefusal
        }
    }
}

import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// `POST /v1/spaces/SPACE/join`, by which a device with an invitation registers its token.
///
/// It has a thread of its own, so no number of attempts holds up the devices that sync.
struct JoinRoute: Sendable {
    private let storage: any HubStorage
    private let database: StorageGuard
    private let limiter: JoinLimiter = JoinLimiter()
    private let pool: WorkerPool = WorkerPool(name: "tidemark.hub.join", width: 1)

    init(storage: any HubStorage, database: StorageGuard) {
        self.storage = storage
        self.database = database
    }

    /// Returns nil for any other path.
    func route(_ request: HTTPRequest) throws -> HTTPRoute? {
        guard request.path.last == JoinRequest.operation, let space = try request.postedSpace() else { return nil }
        return .answering(on: pool, bodyLimit: JoinRequest.maxBytes) { body in
            do {
                return .json(try join(JoinRequest(decoding: body.bytes), to: space).json)
            } catch {
                return HTTPResponse { throw error }
            }
        }
    }

    private func join(_ request: JoinRequest, to space: String) throws -> JoinReply {
        let hash = InvitationCode.hash(ofSecret: request.secret)
        let isAdmitted = try limiter.admits(hash, at: monotonicSeconds()) { try database.run(storage.invitationHashes) }
        guard isAdmitted else {
            let detail = "The hub has refused too many attempts to join. Check the invitation, and try again shortly."
            throw HTTPResponse.refusal(.tooManyAttempts, detail).adding("Retry-After", "2")
        }
        let applicant = Applicant(
            invitation: hash, space: space, token: Grant.hash(of: request.token), name: request.name)
        do {
            let entry = try database.run { try storage.redeem(applicant, at: Environment.system.now()) }
            if let invitation = entry.usedInvitation {
                Log.write(
                    .info, "\(entry.name.quoted) has joined \(space.quoted) with the invitation \(invitation.id).")
            }
            return JoinReply(name: entry.name)
        } catch let refusal as HubRefusal {
            limiter.note(refusal.code, of: hash, at: monotonicSeconds())
            throw refusal
        }
    }
}

import Tidemark
import TidemarkBase
import TidemarkProtocol

/// What came back over HTTP, from a hub or from something on the way to it.
package struct HubResponse: Sendable {
    package let status: Int
    package let body: Bytes
    /// The header `Retry-After`.
    package var retryAfterSeconds: Double?
    /// Where a redirect points.
    package var redirect: String?
    /// Whether the connection was cut, and the request sent again on a new one.
    package var tookSecondAttempt: Bool = false
    /// Whether it came to a long poll before the request that it answers was made.
    var wasPolled: Bool = false

    package init(status: Int, body: Bytes) {
        self.status = status
        self.body = body
    }

    /// The hub's reply, or what the response means instead.
    package func reply() throws(SyncFault) -> HubReply {
        guard status == 200 else {
            var fault = fault(HubProblem(decoding: body))
            fault.retryAfterSeconds = retryAfterSeconds
            throw fault
        }
        do {
            return try HubReply(decoding: body)
        } catch {
            throw SyncFault(error)
        }
    }

    /// The hub's answer to a join, or what the response means instead.
    func joinReply() throws(SyncFault) -> JoinReply {
        guard status == 200 else {
            var fault = faultOfJoin(HubProblem(decoding: body))
            fault.retryAfterSeconds = retryAfterSeconds
            throw fault
        }
        do {
            return try JoinReply(decoding: body)
        } catch {
            throw SyncFault(error)
        }
    }

    /// The hub's answer about files, or what the response means instead.
    func fileReply(to request: FileRequest) throws(SyncFault) -> FileReply {
        guard status == 200 else {
            var fault = faultOfFiles(HubProblem(decoding: body))
            fault.retryAfterSeconds = retryAfterSeconds
            throw fault
        }
        do {
            return try FileReply(decoding: body, answering: request)
        } catch {
            throw SyncFault(error)
        }
    }

    private func faultOfFiles(_ problem: HubProblem?) -> SyncFault {
        if let problem, problem.code == .malformedMessage {
            return SyncFault(.cut, "A part of a file was damaged on its way. \(problem.detail) \(SyncFault.willRetry)")
        }
        guard status == 404 else { return fault(problem) }
        return SyncFault(
            .blocking,
            "The hub takes no files. Upgrade it if it runs release 1, or let its proxy pass the routes 'upload' and "
                + "'download'. Nothing is lost, and the objects sync.")
    }

    private func faultOfJoin(_ problem: HubProblem?) -> SyncFault {
        guard let problem else { return fault(nil) }
        switch problem.code {
        case .unknownInvitation, .spentInvitation, .expiredInvitation, .revokedInvitation, .revokedToken:
            let remedy = "Ask the hub's operator for a new invitation, from 'tidemark hub invite'."
            return SyncFault(.blocking, "\(problem.detail) \(remedy)")
        case .tooManyAttempts:
            return SyncFault(.passing, problem.detail)
        case nil where status == 404:
            // A hub that knows invitations gives a code for a route that it lacks.
            let cause = "The hub runs a release of Tidemark that knows no invitations."
            return SyncFault(.blocking, "\(cause) Upgrade the hub, and join again with the same invitation.")
        default:
            return fault(problem)
        }
    }

    /// The status decides what a replica does, since a proxy gives no code. The code picks the remedy.
    private func fault(_ problem: HubProblem?) -> SyncFault {
        var said = "The hub answered \(status)."
        if let problem { said = "The hub answered \(status): \(problem.detail)" }
        switch status {
        case 401 where problem?.code == .expiredToken:
            let remedy = "Its operator can extend it with 'tidemark hub token set NAME --expires 90d'."
            return SyncFault(.blocking, "\(said) Nothing here is lost. \(remedy)")
        case 401 where problem?.code == .revokedToken:
            let remedy = "Get a new token or invitation from the hub's operator."
            return SyncFault(.blocking, "\(said) Nothing here is lost. \(remedy)")
        case 401:
            return SyncFault(
                .blocking,
                "\(said) It may have been revoked, or the hub wiped or restored; nothing here is lost. "
                    + "Join with a new invitation. Or make a token there with 'tidemark hub token add', and put it in "
                    + "the token file or TIDEMARK_TOKEN; the system service then needs a restart. A side hub's token comes only from "
                    + "--token-file of 'sync --via', or from \"via\" in the config.")
        case 403 where problem?.code == .readOnlyToken:
            var fault = SyncFault(.blocking, "\(said) Get another token from the hub's operator.")
            fault.isReadOnlyToken = true
            return fault
        case 403 where problem?.code == .historyForbidden:
            return SyncFault(.blocking, "\(said) Run this on a device that holds the whole space.")
        case 403 where problem?.code == .unknownRole:
            return SyncFault(.blocking, "\(said) Nothing here is lost. Ask the hub's operator to apply the rules.")
        case 403:
            return SyncFault(.blocking, "\(said) Check --space, or get another token from the hub's operator.")
        case 413:
            return SyncFault(.tooLarge, "\(said) Raise the body limit of the proxy before the hub.")
        case 300..<400:
            let target = (redirect ?? "nowhere").quoted
            return SyncFault(
                .passing,
                "The hub's address redirects to \(target), which is not followed. "
                    + "Sign in to the network if it asks, or pass the hub's final address.")
        case 408, 500, 502, 504:
            // A proxy answers so when it gives up on one large or slow message.
            var fault = SyncFault(.passing, "\(said) \(SyncFault.willRetry)")
            fault.mayBeDueToMessage = true
            return fault
        case 425, 429, 500...:
            return SyncFault(.passing, "\(said) \(SyncFault.willRetry)")
        default:
            guard problem == nil else { return SyncFault(.blocking, said) }
            return SyncFault(.blocking, "\(said) Check that the address is that of a Tidemark hub.")
        }
    }
}

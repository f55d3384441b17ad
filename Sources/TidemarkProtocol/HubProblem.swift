import TidemarkBase

/// The body with which a hub refuses a whole request, in the form of RFC 9457.
///
/// A replica acts on the HTTP status and the code. The detail is only ever shown to a person.
package struct HubProblem: Equatable, Sendable {
    package enum Code: String, CaseIterable, Sendable {
        case malformedMessage
        case otherVersion
        case invalidSpaceName
        case tokenNeeded
        case unknownToken
        case adminToken
        case otherSpace
        case readOnlyToken
        case messageTooLarge
        case expiredToken
        case unknownRole
        case upgradeNeeded
        case revokedToken
        case unknownRoute
        case unknownInvitation
        case spentInvitation
        case expiredInvitation
        case revokedInvitation
        case tooManyAttempts
        case historyForbidden

        fileprivate var status: (number: Int, title: String) {
            switch self {
            case .malformedMessage, .otherVersion, .invalidSpaceName: (400, "Bad Request")
            case .tokenNeeded, .unknownToken, .expiredToken, .revokedToken: (401, "Unauthorized")
            case .adminToken, .otherSpace, .readOnlyToken, .unknownRole, .upgradeNeeded, .historyForbidden:
                (403, "Forbidden")
            case .unknownInvitation, .spentInvitation, .expiredInvitation, .revokedInvitation: (403, "Forbidden")
            case .unknownRoute: (404, "Not Found")
            case .messageTooLarge: (413, "Content Too Large")
            case .tooManyAttempts: (429, "Too Many Requests")
            }
        }
    }

    package static let mediaType: String = "application/problem+json"

    /// Nil if the sender gave none, as release 1 does, or one that this build does not know.
    package let code: Code?
    /// What went wrong, short and safe to print.
    package let detail: String

    /// The HTTP status and the body that state a problem.
    package static func encoded(_ code: Code, _ detail: String) -> (status: Int, body: JSONValue) {
        let body: JSONValue = [
            "title": JSONValue(code.status.title),
            "status": JSONValue(code.status.number),
            "detail": JSONValue(detail),
            "code": JSONValue(code.rawValue),
        ]
        return (code.status.number, body)
    }

    /// Nil if the body is something else, such as a proxy's error page.
    package init?(decoding body: Bytes) {
        guard let fields = try? body.jsonFields() else { return nil }
        let members = Header(fields: fields)
        guard let text = try? members.optional("detail", \.string) else { return nil }
        let name = try? members.optional("code", \.string)
        code = name.flatMap(Code.init(rawValue:))
        detail = Wire.excerpt(of: text)
    }
}

import TidemarkBase
import TidemarkProtocol
import TidemarkService

// How the protocol's paths, messages and refusals look in HTTP.

extension HTTPRequest {
    /// The space in `/v1/spaces/SPACE/OPERATION`, or nil for a path of another form. It throws unless the request is a POST
    /// in this hub's version of the protocol.
    func postedSpace() throws -> String? {
        guard path.count == 4, path[1] == "spaces" else { return nil }
        guard path[0] == "v\(Wire.version)" else { throw HTTPResponse.otherVersion }
        guard method == "POST" else { throw HTTPResponse.notAllowed("POST") }
        guard Wire.isValidSpaceName(path[2]) else { throw HTTPResponse.refusal(.invalidSpaceName, Wire.spaceNameRule) }
        return path[2]
    }
}

extension HTTPResponse {
    static var unknownToken: HTTPResponse {
        unauthorised("This hub does not know the token.", code: .unknownToken)
    }

    static func unauthorised(_ cause: String, code: HubProblem.Code = .tokenNeeded) -> HTTPResponse {
        refusal(code, cause).adding("WWW-Authenticate", "Bearer")
    }

    /// The HTTP form of a reply, or of the failure to make one.
    init(replying reply: () throws -> HubReply) {
        self.init(maxInMemory: 128 << 10) { try reply().encoded() }
    }

    /// The HTTP form of an encoded message, or of the failure to make one. A larger one than `maxInMemory` waits in a scratch
    /// file, since many slow devices may each wait for one.
    init(maxInMemory: Int, encoding message: () throws -> Bytes) {
        do {
            self = .message(try message(), maxInMemory: maxInMemory)
        } catch let fault as Wire.Fault {
            self = .refusal(for: fault)
        } catch let refusal as HubRefusal {
            self = .refusal(refusal.code, refusal.detail)
        } catch {
            self.init(error: error)
        }
    }

    fileprivate static var otherVersion: HTTPResponse {
        let detail = "This hub speaks version \(Wire.version) of the protocol. Upgrade the hub."
        return refusal(.otherVersion, detail)
    }

    static func refusal(_ code: HubProblem.Code, _ detail: String) -> HTTPResponse {
        let problem = HubProblem.encoded(code, detail)
        return json(problem.body, status: problem.status, type: HubProblem.mediaType)
    }

    private static func refusal(for fault: Wire.Fault) -> HTTPResponse {
        switch fault {
        case .foreign:
            return refusal(.malformedMessage, "The body is no Tidemark message.")
        case .otherVersion:
            return otherVersion
        case .tooLarge:
            let detail =
                "A message may inflate to \(Wire.bodyBytes >> 20) MiB, and one of files may carry "
                + "\(ByteSize.text(FileRequest.maxBytes)). Send or ask for less."
            return refusal(.messageTooLarge, detail)
        case .malformed(let reason):
            return refusal(.malformedMessage, "The message is malformed: \(reason).")
        }
    }

    private static func message(_ bytes: Bytes, maxInMemory: Int) -> HTTPResponse {
        var body = SpooledBody(folder: nil, maxInMemory: maxInMemory)
        do {
            try body.append(bytes)
            return body.response(type: Wire.mediaType)
        } catch {
            // With no room for a scratch file, pulls must still work.
            return HTTPResponse(type: Wire.mediaType, body: bytes)
        }
    }
}

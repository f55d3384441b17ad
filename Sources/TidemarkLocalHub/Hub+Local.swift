import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

extension Hub {
    /// What a server would answer to a POST, or nil for a long poll that has no news. Whoever can reach the hub needs no token.
    func response(to body: Bytes, at path: String) throws -> HubResponse? {
        let segments = path.split(separator: "/").map(String.init)
        guard segments.count == 4 else { return HubResponse(status: 404, body: "") }
        do {
            if let operation = FileRequest.Operation(rawValue: segments[3]) {
                let reply = try FileHub(of: self).answer(FileRequest(operation, decoding: body), space: segments[2])
                return HubResponse(status: 200, body: try reply.encoded())
            }
            guard let operation = HubRequest.Operation(rawValue: segments[3]) else {
                return HubResponse(status: 404, body: "")
            }
            let request = try HubRequest(operation, decoding: body)
            let reply = try answer(request, space: segments[2])
            let hasNews = reply.knownPosition != nil || reply.rights != nil || reply.latestNews > request.cursor
            guard request.waitSeconds == 0 || hasNews else { return nil }
            return HubResponse(status: 200, body: try reply.encoded())
        } catch Wire.Fault.tooLarge {
            return HubResponse(status: 413, body: "")
        }
    }
}

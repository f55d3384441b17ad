import Testing
import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol

/// Long polls that a real hub holds while others push.
@Suite struct HeldPollTests {
    private let scratch: Scratch
    private let hub: RawHTTP
    private var tokens: [String: String] = [:]

    init() throws {
        scratch = try Scratch()
        for name in ["a", "b", "c"] {
            tokens[name] = try scratch.run("hub", "token", "add", name, "--data", "hub.db").lines[0]
        }
        tokens["admin"] = try scratch.run("hub", "token", "add", "admin", "--admin", "--data", "hub.db").lines[0]
        hub = .port(try scratch.startHub(open: false).port)
    }

    private func send(_ request: HubRequest, as name: String) throws -> File {
        let body = try request.encoded()
        let lines = [
            "POST \(request.path(space: "default")) HTTP/1.1", "Host: test", "Connection: close",
            "Authorization: Bearer \(try #require(tokens[name]))", "Content-Length: \(body.count)",
        ]
        let connection = try hub.connect()
        try connection.write(Bytes(Array((lines.joined(separator: "\r\n") + "\r\n\r\n").utf8) + body))
        return connection
    }

    private func reply(on connection: File) throws -> HubReply {
        _ = try RawHTTP.read(connection, through: "\r\n\r\n")
        return try HubReply(decoding: connection.readAll(limit: 1 << 20))
    }

    /// Returns once the hub holds the poll.
    private func wait(as name: String, poll: Int?) throws -> File {
        var request = HubRequest(.wait, cursor: 0, checkpoints: [])
        request.waitSeconds = Wire.maxWaitSeconds
        request.poll = poll
        let before = try heldPolls()
        let connection = try send(request, as: name)
        try eventually("the hub holds the poll") { try heldPolls() > before }
        return connection
    }

    private func heldPolls() throws -> Int {
        let metrics = try hub.request(
            "GET", "/metrics", headers: ["Authorization: Bearer \(try #require(tokens["admin"]))"])
        return try #require(metrics.body.firstMatch(of: /\ntidemark_hub_long_polls (\d+)/).flatMap { Int($0.1) })
    }

    @discardableResult
    private func push(_ id: String, as name: String, poll: Int? = nil) throws -> HubReply {
        var objects: [UInt8] = []
        let state = ObjectState(creating: [], at: Stamp(time: 1, replica: 1))
        objects.append(object: ObjectKey(entity: "e", id: Bytes(id)), encodedState: state.encoded)
        var request = HubRequest(.push, cursor: 0, checkpoints: [])
        request.objects = Bytes(objects)
        request.poll = poll
        return try reply(on: send(request, as: name))
    }

    private func ids(in reply: HubReply) throws -> [String] {
        try WireObject.all(in: reply.objects).map(\.key.id.string)
    }

    @Test func onlyAPollWithANumberGetsThePage() throws {
        let numbered = try wait(as: "a", poll: 7)
        let plain = try wait(as: "b", poll: nil)
        let head = try push("first", as: "c").head
        let page = try reply(on: numbered)
        #expect(try ids(in: page) == ["first"] && page.through == head)
        let news = try reply(on: plain)
        #expect(news.objects.isEmpty && news.head == head)
    }

    @Test func aPushSparesThePollOfItsOwnDeviceAndNoOther() throws {
        let own = try wait(as: "a", poll: 7)
        let other = try wait(as: "b", poll: 7)
        let head = try push("own", as: "a", poll: 7).head
        #expect(try ids(in: reply(on: other)) == ["own"])
        try push("later", as: "c")
        let page = try reply(on: own)
        #expect(try ids(in: page) == ["later"] && page.after == head)
    }

    @Test func aRevokedTokenGetsNothingThatWasPushedSince() throws {
        let revoked = try wait(as: "a", poll: 7)
        try scratch.run("hub", "token", "revoke", "a", "--data", "hub.db")
        try push("secret", as: "c")
        _ = try RawHTTP.read(revoked, through: "\r\n\r\n")
        let body = try revoked.readAll(limit: 1 << 20)
        #expect(try body.string.contains("unknownToken") || HubReply(decoding: body).objects.isEmpty)
    }
}

import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol

@testable import TidemarkSync

extension Scratch {
    /// Runs `hub invite` on `hub.db`, and returns the line.
    func invite(to url: String, _ flags: String...) throws -> String {
        let child = try spawn([Self.executable, "hub", "invite", "--data", "hub.db", "--url", url] + flags)
        try #require(child.wait() == 0 && child.lines.count == 1, "\(child.errors)")
        return child.lines[0]
    }

    func read(_ name: String) throws -> String { try String(contentsOf: url(name), encoding: .utf8) }

    func json(_ arguments: String...) throws -> JSONValue {
        let child = try spawn([Self.executable] + arguments + ["--json"])
        try #require(child.wait() == 0, "\(child.errors)")
        return try JSONValue(parsing: child.output)
    }
}

@Suite(.serialized) struct JoinTests {
    private let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func tokenNames() throws -> [String] {
        try scratch.json("hub", "token", "list", "--data", "hub.db").all { $0["name"]?.string } ?? []
    }

    private func token(in file: String) throws -> String {
        try #require(try JSONValue(parsing: scratch.read(file))["token"]?.string)
    }

    private func waitForStatus(of store: String, toSay words: String) throws {
        try eventually(words) { try scratch.run("status", "--store", store).output.contains(words) }
    }

    @Test func aJoinedStoreTrustsThePrivateCertificateAndNeedsNoFlags() throws {
        try scratch.writeLoopbackIdentity("hub.pem")
        let hub = try scratch.startHub(open: false, flags: ["--tls-cert", "hub.pem", "--tls-key", "hub.pem"])
        let untrusting = try scratch.run("join", scratch.invite(to: hub.url), "--store", "b.db", status: 3)
        #expect(untrusting.errors.contains("not trusted"))

        let code = try scratch.invite(to: hub.url, "--ca-file", "hub.pem", "--space", "north")
        #expect(try InvitationCode(parsing: Bytes(code)).certificates.count == 1)
        try scratch.run("put", "e", "before", "{}", "--store", "a.db")
        let joined = try scratch.run("join", "-", "--name", "till", "--store", "a.db", input: code + "\r\n")
        #expect(joined.lines == ["Joined the space 'north' as till.", "1 pushed, 0 pulled"])
        #expect(Path.status(of: scratch.path("a.db.credentials")).map { $0.st_mode & 0o777 } == 0o600)
        for command in ["sync", "verify"] { try scratch.run(command, "--store", "a.db") }
        _ = try scratch.startDaemon("a.db")
        try scratch.run("put", "e", "after", "{}", "--store", "a.db")
        try scratch.run("status", "--wait", "60", "--store", "a.db")

        try scratch.run("backup", "copy.db", "--store", "a.db")
        let secrets = [Bytes(try token(in: "a.db.credentials")), try InvitationCode(parsing: Bytes(code)).secret]
        for name in try scratch.names() where !["a.db.credentials", "a.db.sock"].contains(name) {
            let content = Bytes(Array(try Data(contentsOf: scratch.url(name))))
            #expect(!secrets.contains(where: content.contains(run:)), "\(name)")
        }
    }

    @Test func repeatingAfterALostReplyUsesUpNothing() throws {
        let port = try freePort()
        let code = try scratch.invite(to: "http://127.0.0.1:\(port)")
        let unanswered = try scratch.run("join", code, "--timeout", "0.2", "--store", "a.db", status: 3)
        #expect(unanswered.errors.contains("uses up nothing"))
        // The request arrives after all, and nobody hears the reply.
        _ = try scratch.startHub(port: port, open: false)
        let secret = try InvitationCode(parsing: Bytes(code)).secret
        let request = JoinRequest(secret: secret, token: try token(in: "a.db.joining"), name: "first")
        #expect(
            try RawHTTP.port(port).request("POST", "/v1/spaces/default/join", body: request.encoded()).status == 200)

        for _ in 0..<2 { #expect(try scratch.json("join", code, "--store", "a.db")["name"] == "first") }
        #expect(try tokenNames() == ["first"] && !scratch.names().contains("a.db.joining"))
        #expect(try scratch.run("join", code, "--store", "b.db", status: 3).errors.contains("used up"))
    }

    @Test func aRefusedJoinLeavesAStoreAsItWas() throws {
        let hub = try scratch.startHub(open: false)
        let first = try scratch.invite(to: hub.url, "--uses", "2")
        try scratch.run("join", first, "--name", "a", "--store", "a.db")
        let revoked = try scratch.invite(to: hub.url)
        try scratch.run("hub", "invite", "revoke", "-", "--data", "hub.db", input: revoked)
        #expect(
            try scratch.run("join", revoked, "--store", "a.db", status: 3).errors.contains("invitation was revoked"))
        let elsewhere = try scratch.invite(to: hub.url, "--space", "south")
        #expect(try scratch.run("join", elsewhere, "--store", "a.db", status: 2).errors.contains("--rebind"))
        let cut = try scratch.run("join", String(first.dropLast(9)), "--store", "new.db", status: 1)
        #expect(try cut.errors.contains("cut short") && !scratch.names().contains("new.db"))
        try scratch.run("sync", "--store", "a.db")
        let listed = try scratch.json("hub", "invite", "list", "--data", "hub.db").all { $0["used"]?.integer }
        #expect(listed?.sorted() == [0, 0, 1])

        try scratch.run("hub", "token", "revoke", "a", "--data", "hub.db")
        #expect(try scratch.run("sync", "--store", "a.db", status: 3).errors.contains("token was revoked"))
        try scratch.run("join", first, "--store", "a.db", status: 3)
        try scratch.run("join", elsewhere, "--rebind", "--name", "a", "--store", "a.db")
        #expect(try scratch.json("status", "--store", "a.db")["space"] == "south" && tokenNames() == ["a"])
    }

    @Test func wrongAttemptsAreLimitedWhileFiveHundredTillsJoin() throws {
        let code = try InvitationCode(parsing: Bytes(scratch.invite(to: "http://127.0.0.1:1", "--uses", "500")))
        let hub = RawHTTP.port(try scratch.startHub(open: false).port)
        func attempt(_ secret: Bytes) throws -> Int {
            let request = JoinRequest(secret: secret, token: TokenText.random(), name: "till")
            return try hub.request("POST", "/v1/spaces/default/join", body: request.encoded()).status
        }
        try eventually("wrong attempts are limited") { try attempt("wrong") == 429 }
        for number in 0..<500 {
            #expect(try [403, 429].contains(attempt(Bytes("wrong \(number)"))))
            #expect(try attempt(code.secret) == 200)
        }
        #expect(try Set(tokenNames()).count == 500)
    }

    @Test func aHubOfReleaseOneIsToldFromAWrongAddress() throws {
        let body = #"{"title":"Not Found","status":404,"detail":"This Tidemark hub has no such route."}"#
        let fault = #expect(throws: SyncFault.self) { try HubResponse(status: 404, body: Bytes(body)).joinReply() }
        #expect(fault?.reason.contains("Upgrade the hub") ?? false)
        let code = try scratch.invite(to: scratch.startHub(open: false).url + "/wrong")
        #expect(try scratch.run("join", code, "--store", "a.db", status: 3).errors.contains("Check the hub's address"))
    }

    @MainActor @Test func aProgramJoinsAndThenSyncsWithoutAConfiguration() async throws {
        let code = try scratch.invite(to: scratch.startHub(open: false).url, "--uses", "2")
        let container = try PersistentContainer(store: .onDisk(scratch.url("app.db")))
        #expect(try await container.join(code, as: "app").name == "app")
        try scratch.run("put", "e", "x", "{}", "--store", "b.db")
        try scratch.run("join", code, "--store", "b.db")
        #expect(try await container.sync().pulled == 1)
        let engine = try SyncEngine(container: container)
        try scratch.run("put", "e", "y", "{}", "--store", "b.db")
        try scratch.run("sync", "--store", "b.db")
        try eventually("the engine pulls") { try container.status().objects == 2 }
        engine.stop()
        await #expect(throws: TidemarkError.self) { try await PersistentContainer(store: .inMemory).join(code) }
    }

    @Test func aDaemonKeepsTryingAndEachCopyOfAnImageGetsItsOwnToken() throws {
        let port = try freePort()
        let code = try scratch.invite(to: "http://127.0.0.1:\(port)", "--uses", "3", "--space", "north")
        let settings = ["TIDEMARK_INVITATION_FILE": try scratch.write("invitation", String(code.dropLast(5)))]
        let original = try scratch.startDaemon("a.db", environment: settings)
        try waitForStatus(of: "a.db", toSay: "cut short")
        try scratch.write("invitation", code)
        try waitForStatus(of: "a.db", toSay: "offline")
        _ = try scratch.startHub(port: port, open: false)
        try scratch.run("status", "--wait", "60", "--store", "a.db")
        #expect(original.stop() == 0 && original.errors.contains("Joined as"))

        // The image was booted before it was copied, and the copy has another machine id.
        try scratch.run("backup", "b.db", "--store", "a.db")
        try scratch.write(
            "b.db.credentials", scratch.read("a.db.credentials").replacing(Machine.identity, with: "other"))
        // systemd hands over an invitation and a blank token.
        try scratch.write("handed/invitation", code)
        try scratch.write("handed/token", "\n")
        _ = try scratch.startDaemon("a.db", environment: settings)
        let copy = try scratch.startDaemon("b.db", environment: ["CREDENTIALS_DIRECTORY": scratch.path("handed")])
        try eventually("the copy joins") { copy.errors.contains("Joined as") }
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try waitForStatus(of: "b.db", toSay: "1 object")
        #expect(try tokenNames().count == 2 && token(in: "a.db.credentials") != token(in: "b.db.credentials"))
        #expect(
            try scratch.json("status", "--store", "a.db")["replica"]
                != scratch.json("status", "--store", "b.db")["replica"])
    }
}

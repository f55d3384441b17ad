import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol

@testable import TidemarkHub

/// A running hub's memory, health and sessions, on both kinds of database.
@Suite(.serialized) struct HubProcessTests {
    typealias Kind = StorageContractTests.Kind

    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func health(_ port: Int) throws -> Int { try RawHTTP.port(port).request("GET", "/healthz").status }

    private func push(_ field: Field, time: UInt64, to ids: Range<Int>, after place: Checkpoint) -> HubRequest {
        let state = ObjectState(creating: [field], at: Stamp(time: time, replica: 1)).encoded
        var objects: [UInt8] = []
        for id in ids { objects.append(object: ObjectKey(entity: "e", id: Bytes("\(1000 + id)")), encodedState: state) }
        var request = HubRequest(.push, cursor: place.position, checkpoints: [place])
        request.objects = Bytes(objects)
        return request
    }

    private func send(_ request: HubRequest, to port: Int) throws -> HubReply {
        let body = try request.encoded()
        let head = "POST \(request.path(space: "s")) HTTP/1.0\r\nContent-Length: \(body.count)\r\n\r\n"
        let connection = try RawHTTP.port(port).connect()
        try connection.write(Bytes(Array(head.utf8) + body))
        let response = try connection.readAll(limit: 1 << 20)
        let separator = try #require(response.firstRange(of: "\r\n\r\n".utf8))
        return try HubReply(decoding: response.slice(from: separator.upperBound))
    }

    @Test(arguments: Kind.allCases)
    func smallEditsOfLargeObjectsTakeLittleMemory(_ kind: Kind) throws {
        let postgres = kind == .postgres ? try Postgres() : nil
        defer { postgres?.stop() }
        let data = postgres?.url ?? scratch.path("hub.db")
        let storage: any HubStorage = try postgres.map { try PostgresStorage(url: $0.url) } ?? SQLiteStorage(path: data)
        defer { storage.close() }
        let large = Field(name: "large", value: Bytes("\"" + String(repeating: "x", count: 4 << 20) + "\""))
        let state = ObjectState(creating: [large], at: Stamp(time: 1, replica: 1)).encoded
        let head = Checkpoint(position: 40, token: 1)
        try storage.write(space: "s") { space in
            for id in 0..<40 {
                let key = ObjectKey(entity: "e", id: Bytes("\(1000 + id)"))
                try space.replace([], with: [Version(key: key, position: id + 1, state: state)])
            }
            try space.advance(to: head)
        }

        let hub = try scratch.startHub(data: data)
        let edit = Field(name: "seen", value: "true")
        let first = try send(push(edit, time: 2, to: 0..<40, after: head), to: hub.port)
        #expect(first.changed == Array(32..<40), "one push reads at most 128 MiB")
        let second = try send(push(edit, time: 2, to: 32..<40, after: first.head), to: hub.port)
        #expect(second.head.position == 80)

        let status = try File(path: "/proc/\(hub.process.id)/status").readAll(limit: 1 << 16).string
        let peakKiB = try #require(status.firstMatch(of: /VmHWM:\s*(\d+)/).flatMap { Int($0.1) })
        #expect(peakKiB < 192 << 10)
    }

    @Test func aFullDiskIsUnhealthyUntilThereIsRoom() throws {
        let script = "mkdir disk && mount -t tmpfs -o size=2m tmpfs disk && exec \"$@\""
        let port = try freePort()
        let hub = try scratch.spawn([
            "unshare", "-Urm", "sh", "-c", script, "sh", Scratch.executable, "hub", "serve", "--data", "disk/hub.db",
            "--listen", "127.0.0.1:\(port)", "--no-auth",
        ])
        try eventually("the hub listens") { hub.errors.contains("Serving") }
        #expect(try health(port) == 200)

        let filler = "/proc/\(hub.id)/cwd/disk/filler"
        try scratch.spawn(["dd", "if=/dev/zero", "of=\(filler)", "bs=4096", "count=1024"]).wait()
        let answer = try RawHTTP.port(port).request("GET", "/healthz")
        #expect(answer.status == 503)
        #expect(answer.body.contains("disk is full"))
        try Path.remove(filler)
        #expect(try health(port) == 200)
    }

    @Test func pushesToSeparateSpacesWaitForTheDiskSideBySide() throws {
        let postgres = try Postgres()
        let storage = try PostgresStorage(url: postgres.url)
        defer { storage.close() }
        @Sendable func push(to space: String, position: Int) throws {
            try storage.write(space: space) { try $0.advance(to: Checkpoint(position: position, token: 1)) }
        }
        for space in ["a", "b"] { try push(to: space, position: 1) }
        // Every commit now waits for a standby that never comes.
        let admin = try PostgresConnection(url: postgres.url, name: "test")
        func setStandby(_ name: String) throws {
            try admin.execute("ALTER SYSTEM SET synchronous_standby_names = '\(name)'")
            try admin.execute("SELECT pg_reload_conf()")
            try eventually("the setting holds") { try admin.text(from: "SHOW synchronous_standby_names") ?? "" == name }
        }
        try setStandby("absent")
        let isDone = Locked(false)
        let pushers = ["a", "b"].map { space in
            Worker(name: "test.push") {
                for position in (2...).lazy.prefix(while: { _ in !isDone.current }) {
                    #expect(throws: Never.self) { try push(to: space, position: position) }
                }
            }
        }
        try eventually("both commits wait for the standby") {
            try admin.text(from: "SELECT count(*)::text FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "2"
        }
        isDone.with { $0 = true }
        try setStandby("")
        for pusher in pushers { #expect(pusher.join(seconds: 90)) }
    }

    @Test func aStandbyIsUnhealthyUntilItIsPromoted() throws {
        let postgres = try Postgres()
        let hub = try scratch.startHub(data: postgres.url)
        #expect(try health(hub.port) == 200)
        let folder = try PostgresConnection(url: postgres.url, name: "test").rows("SHOW data_directory")[0][0].string
        postgres.stop()
        try Path.createFile(try #require(folder) + "/standby.signal")
        let port = try #require(postgres.url.firstMatch(of: /:(\d+)\//)).1
        let standby = try scratch.spawn([
            Scratch.project + "/scripts/server", "postgres", try #require(folder), String(port),
        ])
        defer { standby.stop(SIGQUIT) }
        try eventually("the standby is ready") { standby.errors.contains("ready to accept read-only") }

        #expect(try health(hub.port) == 503)
        #expect(hub.process.errors.contains("standby"))
        #expect(try send(HubRequest(.pull, cursor: 0, checkpoints: []), to: hub.port).head == .start)
        try PostgresConnection(url: postgres.url, name: "test").execute("SELECT pg_promote()")
        try eventually("it is healthy") { try health(hub.port) == 200 }
    }

    @Test func aHubWhoseWritesFailIsUnhealthy() throws {
        let postgres = try Postgres()
        let hub = try scratch.startHub(data: postgres.url)
        #expect(try health(hub.port) == 200)
        let connection = try PostgresConnection(url: postgres.url, name: "test")
        try connection.execute("ALTER TABLE tidemark_versions ADD CONSTRAINT never CHECK (false)")
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try scratch.run("sync", "--hub", hub.url, "--timeout", "1", "--store", "a.db", status: 3)
        #expect(try health(hub.port) == 503)
        try connection.execute("ALTER TABLE tidemark_versions DROP CONSTRAINT never")
        try eventually("it is healthy") { try health(hub.port) == 200 }
    }

    @Test func aResultThatEndsInsideADecryptedRecordArrives() throws {
        let postgres = try Postgres()
        let port = try #require(postgres.url.firstMatch(of: /:(\d+)\//).flatMap { Int($0.1) })
        try scratch.writeLoopbackIdentity("relay.pem")
        let relay = try Relay(to: port, "postgres-tls", "relay.pem", in: scratch)
        let url = "postgresql://tidemark@127.0.0.1:\(relay.port)/postgres?sslmode=require&gssencmode=disable"
        for rows in 5...12 {
            // A new connection has the smallest buffer, in which part of a row leaves too little room for a record.
            let connection = try PostgresConnection(url: url, name: "test")
            #expect(try connection.rows("SELECT repeat('x', 6000) FROM generate_series(1, \(rows))").count == rows)
            let again = try PostgresConnection(url: url, name: "test")
            #expect(try again.rows("SELECT repeat('x', \(5900 + 100 * rows)) FROM generate_series(1, 5)").count == 5)
        }
    }

    private func signIn(at port: Int, token: String) throws -> String {
        let connection = try RawHTTP.port(port).connect()
        let form = "token=\(token)"
        try connection.write(Bytes("POST /sign-in HTTP/1.0\r\nContent-Length: \(form.utf8.count)\r\n\r\n\(form)"))
        return String(try #require(connection.readAll(limit: 4096).string.firstMatch(of: /tidemark=([^;]+)/)).1)
    }

    private func pageStatus(at port: Int, cookie: String) throws -> Int {
        try RawHTTP.port(port).request("GET", "/", headers: ["Cookie: tidemark=\(cookie)"]).status
    }

    @Test(arguments: Kind.allCases)
    func aSessionHoldsAtEveryProcessAndABackupCannotMakeOne(_ kind: Kind) throws {
        let postgres = kind == .postgres ? try Postgres() : nil
        defer { postgres?.stop() }
        let data = postgres?.url ?? "hub.db"
        let token = try scratch.run("hub", "token", "add", "boss", "--admin", "--data", data).lines[0]
        let first = try scratch.startHub(open: false, data: data)
        let cookie = try signIn(at: first.port, token: token)
        #expect(try pageStatus(at: first.port, cookie: cookie) == 200)
        first.process.stop()
        let second = try scratch.startHub(open: false, data: data)
        #expect(try pageStatus(at: second.port, cookie: cookie) == 200)

        try scratch.run("hub", "backup", "copy.db", "--data", data)
        let copy = try SQLiteStorage(path: scratch.path("copy.db"), creating: false)
        let grant = try #require(try copy.grant(named: "boss"))
        let fromCopy = AdminSessions(storage: copy).start(for: grant, now: Environment.system.now())
        let parts = cookie.split(separator: ".")
        let asInRelease1 =
            "\(parts[0]).\(parts[1]).\(blake2b(Array(grant.hash) + parts[1].utf8, length: 32).hexadecimal)"
        let prolonged = "\(parts[0]).\(parts[1])0.\(parts[2])"
        for wrong in [fromCopy, asInRelease1, prolonged] {
            #expect(try pageStatus(at: second.port, cookie: wrong) == 401)
        }

        try scratch.run("hub", "token", "revoke", "boss", "--data", data)
        try scratch.run("hub", "token", "add", "boss", "--admin", "--data", data)
        #expect(try pageStatus(at: second.port, cookie: cookie) == 401)
    }
}

import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

@Suite struct FleetTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func token(_ name: String, _ flags: String..., data: String = "hub.db") throws -> String {
        let child = try scratch.spawn([Scratch.executable, "hub", "token", "add", name, "--data", data] + flags)
        try #require(child.wait() == 0, "\(child.errors)")
        return child.lines[0]
    }

    private func makeCertificate(_ name: String) throws {
        let command =
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout \(name).key -out \(name).pem -subj /CN=\(name) -addext subjectAltName=IP:127.0.0.1"
        try #require(scratch.spawn(["sh", "-c", command]).wait() == 0)
    }

    @Test func revokingEndsALongPollAndAdminsSeeOnlyTheirSpace() throws {
        let hub = try scratch.startHub(open: false)
        let (http, device, admin) = (
            RawHTTP.port(hub.port), try token(#"a"\b"#, "--space", "one"), try token("all", "--admin")
        )
        func get(_ path: String, _ token: String) throws -> (status: Int, body: String) {
            try http.request("GET", path, headers: ["Authorization: Bearer \(token)"])
        }
        var wait = HubRequest(.wait, cursor: 0, checkpoints: [])
        wait.waitSeconds = 45
        let (poll, body) = (try http.connect(), try wait.encoded())
        try poll.write(
            Bytes(
                Array(
                    "POST /v1/spaces/one/wait HTTP/1.0\r\nAuthorization: Bearer \(device)\r\nContent-Length: \(body.count)\r\n\r\n"
                        .utf8) + body))
        try eventually("it waits") { try get("/metrics", admin).body.contains("tidemark_hub_long_polls 1") }

        #expect(
            try get("/metrics", admin).body.contains(#"{device="a\"\\b",space="one"}"#)
                && get("/", admin).body.contains("a&#34;\\b"))
        let other = try token("other", "--admin", "--space", "two")
        for path in ["/", "/metrics"] {
            #expect(
                try get(path, device).status == 403 && get(path, "none").status == 401
                    && !get(path, other).body.contains(#"\b"#))
        }
        #expect(
            try http.request("POST", "/v1/spaces/one/wait", headers: ["Authorization: Bearer \(admin)"], body: body)
                .status == 403)
        #expect(
            try http.request(
                "GET", "/healthz",
                headers: ["Padding: " + String(repeating: "x", count: 31 << 10) + String(repeating: "y", count: 1500)]
            ).status == 431)

        try scratch.run("hub", "token", "revoke", #"a"\b"#, "--data", "hub.db")
        #expect(try poll.readAll(limit: 4096).string.contains(" 401 ") && !hub.process.errors.contains(device))
    }

    @Test func theStatusFollowsWhatADeviceLastDid() throws {
        let hub = try scratch.startHub(open: false)
        let tokens = try ["a": token("a"), "b": token("b"), "r": token("r", "--read-only")]
        func sync(_ name: String, space: String = "default", status: Int32 = 0) throws {
            try scratch.run(
                "sync", "--hub", hub.url, "--space", space, "--store", name,
                environment: ["TIDEMARK_TOKEN": tokens[name] ?? ""], status: status)
        }
        for name in ["a", "b"] { try scratch.run("put", "e", "x", #"{"p":"\#(name)"}"#, "--store", name) }
        try sync("r", space: "wrong", status: 3)
        for name in ["b", "a", "r"] { try sync(name) }
        try eventually("only the conflict is left") {
            let text = try scratch.run("hub", "status", "--data", "hub.db").output
            return text.hasPrefix("1 of 3") && text.contains("1 conflict")
        }
        try Path.remove(scratch.path("hub.db"))
        #expect(try RawHTTP.port(hub.port).request("GET", "/healthz").status == 503)
    }

    @Test func aCertificateIsVerifiedAndReloaded() throws {
        for name in ["old", "new"] { try makeCertificate(name) }
        func install(_ certificate: String, _ key: String) throws {
            try #require(
                scratch.spawn(["sh", "-c", "cp \(certificate).pem hub.pem; cp \(key).key hub.key"]).wait() == 0)
        }
        try install("old", "old")
        let hub = try scratch.startHub(flags: ["--tls-cert", "hub.pem", "--tls-key", "hub.key"])
        #expect(try scratch.run("sync", "--hub", hub.url, "--store", "a.db", status: 3).errors.contains("--ca-file"))
        for (key, logged, trusted) in [("old", "the old ones stay", "old.pem"), ("new", "Reloaded", "new.pem")] {
            try install("new", key)
            kill(hub.process.id, SIGHUP)
            try eventually(logged) { hub.process.errors.contains(logged) }
            try scratch.run("sync", "--ca-file", trusted, "--store", "a.db")
        }
    }

    @Test func itWorksBehindNginxWithAPrefixAndFollowsNoRedirect() throws {
        let (hub, port) = (try scratch.startHub(open: false), try freePort())
        let nginx = try scratch.startNginx(
            """
            log_format brief '$request $http_authorization $status'; access_log access.log brief;
              server { listen 127.0.0.1:\(port);
                location /tidemark/ { proxy_pass \(hub.url)/; }
                location /moved/ { return 307 http://localhost:\(port)/elsewhere; } }
            """)
        try eventually("nginx listens: \(nginx.errors)") {
            (try? RawHTTP.port(port).request("GET", "/tidemark/healthz").status) == 200
        }
        let noise = (0..<40).map {
            #"{"id":\#($0),"p":"\#((0..<5000).map { _ in UInt64.random(in: 0 ... .max).hexadecimal }.joined())"}"#
        }
        try scratch.run("import", "-", "--entity", "e", "--store", "a.db", input: noise.joined())
        let environment = ["TIDEMARK_TOKEN": try token("a")]
        for store in ["a.db", "b.db"] {
            try scratch.run(
                "sync", "--hub", "http://127.0.0.1:\(port)/tidemark/", "--store", store, environment: environment)
        }
        #expect(try scratch.run("query", "e", "--count", "--store", "b.db").lines == ["40"])
        try scratch.run(
            "sync", "--hub", "http://127.0.0.1:\(port)/moved", "--timeout", "0.5", "--store", "c.db",
            environment: environment, status: 3)
        // Here nginx stands in for a proxy, so the name is never looked up.
        let proxied = try scratch.run(
            "sync", "--hub", "http://hub.invalid/tidemark", "--store", "d.db",
            environment: environment.merging(["http_proxy": "http://127.0.0.1:\(port)"]) { $1 })
        #expect(proxied.output.contains("40 pulled") && proxied.errors.contains("plain HTTP"))
        let log = try String(contentsOf: scratch.url("access.log"), encoding: .utf8)
        #expect(log.contains(" 413\n") && log.contains(" 307\n") && !log.contains("elsewhere"))
    }

    @Test func aFleetMovesToPostgresWithNewTokensAndOutlivesItsRestart() throws {
        let (old, postgres) = (try scratch.startHub(open: false), try Postgres())
        try scratch.write("a.token", token("a"))
        try scratch.run("put", "e", "before", "{}", "--store", "a.db")
        try scratch.run("sync", "--hub", old.url, "--token-file", "a.token", "--store", "a.db")
        let hubs = try (0..<2).map { _ in try scratch.startHub(open: false, data: postgres.url) }
        #expect(
            try scratch.run("sync", "--hub", hubs[0].url, "--token-file", "a.token", "--store", "a.db", status: 3)
                .errors.contains("wiped"))
        for (name, hub) in zip(["a", "b"], hubs) {
            try scratch.write("\(name).token", token(name, data: postgres.url))
            _ = try scratch.startDaemon(
                "\(name).db", hub: hub.url, environment: ["TIDEMARK_TOKEN_FILE": "\(name).token"])
        }
        func arrives(_ id: String) throws {
            try eventually(id) { try scratch.run("get", "e", id, "--store", "b.db", status: nil).wait() == 0 }
        }
        try arrives("before")

        postgres.stop()
        try scratch.run("put", "e", "during", "{}", "--store", "a.db")
        #expect(try RawHTTP.port(hubs[0].port).request("GET", "/healthz").status == 503)
        try eventually("offline") { try scratch.run("status", "--store", "a.db").output.contains("503") }
        try postgres.start()
        try arrives("during")
        #expect(hubs.allSatisfy { !$0.process.errors.contains("secret") })
        #expect(try scratch.run("hub", "status", "--data", postgres.url).output.hasPrefix("2 devices, all well"))
    }

    @Test func aClientWithManyJobsTakesTurnsAndABlockedGroupHoldsNobodyUp() {
        let (pool, order, gate, done) = (
            WorkerPool(name: "test", width: 2, widthOfGroup: 1), Locked(""), DispatchSemaphore(value: 0),
            DispatchSemaphore(value: 0)
        )
        func add(_ client: String, in group: String) {
            pool.run(for: WorkerPool.Owner(client: client, group: group)) {
                order.with { $0 += client }
                done.signal()
            }
        }
        pool.run(for: WorkerPool.Owner(client: "slow", group: "one")) { gate.wait() }
        for client in ["a", "a", "a", "b"] { add(client, in: "one") }
        add("c", in: "two")
        done.wait()
        gate.signal()
        for _ in 0..<4 { done.wait() }
        #expect(order.current == "cabaa")
    }
}

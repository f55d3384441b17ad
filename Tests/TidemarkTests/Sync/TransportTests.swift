import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkSync

@Suite struct TransportTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func isSynced(_ store: String) throws -> Bool {
        try JSONValue(parsing: scratch.run("status", "--json", "--store", store).output)["state"] == "synced"
    }

    @Test func anUploadMovesWhileTheKernelsQueueShrinks() {
        var timer = SilenceTimer(allowedSeconds: 30, now: 0)
        for second in 0...100 {
            #expect(timer.check(sent: 1000, queued: 1000 - 10 * second, received: 0, now: Double(second)) != nil)
        }
        #expect(timer.check(sent: 1000, queued: 0, received: 0, now: 159) != nil)
        #expect(timer.check(sent: 1000, queued: 0, received: 0, now: 160) == nil)
    }

    @Test func aQueueThatStandsOrGrowsIsSilence() {
        var timer = SilenceTimer(allowedSeconds: 30, now: 0)
        #expect(timer.check(sent: 1000, queued: 1000, received: 0, now: 0) != nil)
        #expect(timer.check(sent: 1000, queued: 1200, received: 0, now: 29) != nil)
        #expect(timer.check(sent: 1000, queued: 1200, received: 0, now: 30) == nil)
    }

    @Test func aSlowUploadIsSentOnce() throws {
        let relay = try Relay(to: scratch.startHub().port, "slow", "200000", in: scratch)
        var random = SeededRandom(1)
        let noise = (0..<200_000).map { _ in random.next().hexadecimal }.joined()
        try scratch.run("import", "-", "--entity", "e", "--store", "a.db", input: #"{"id":1,"p":"\#(noise)"}"#)
        let sync = try scratch.run(
            "sync", "--hub", "http://127.0.0.1:\(relay.port)", "--timeout", "3", "--store", "a.db")
        #expect(sync.output == "1 pushed, 0 pulled\n")
        #expect(relay.connections == 1)
    }

    @Test(arguments: [
        "http://127.0.0.1:1", "https://127.9.9.9/x", "http://127.1", "HTTP://LocalHost:8470", "http://hub.localhost",
        "http://[::1]:1", "http://[::ffff:127.0.0.1]", "http://0.0.0.0:1",
    ])
    func theseAddressesAreThisMachine(_ url: String) { #expect(HubAddress(url: url, space: "s").isLoopback) }

    @Test(arguments: [
        "http://127.0.0.1.example", "http://localhost.example", "http://192.0.2.1", "http://[2001:db8::1]",
    ])
    func theseAddressesAreNot(_ url: String) { #expect(!HubAddress(url: url, space: "s").isLoopback) }

    @Test(arguments: ["http_proxy", "ALL_PROXY"])
    func aLoopbackHubIsReachedWithoutTheProxy(_ variable: String) throws {
        let hub = try scratch.startHub()
        let proxy = try Relay(to: hub.port, "plain", in: scratch)
        try scratch.run(
            "sync", "--hub", hub.url, "--store", "a.db", environment: [variable: "http://127.0.0.1:\(proxy.port)"])
        #expect(proxy.connections == 0)
    }

    @Test func aResolverThatNeverAnswersDoesNotOutlastTheTimeout() throws {
        try scratch.write(
            "resolver.c",
            """
            #include <unistd.h>
            int getaddrinfo(void) { write(2, "resolving\\n", 10); for (;;) pause(); }
            """)
        try #require(scratch.spawn(["clang", "-shared", "-fPIC", "-o", "resolver.so", "resolver.c"]).wait() == 0)
        let sync = try scratch.start(
            "sync", "--hub", "https://hub.invalid", "--timeout", "0.5", "--store", "a.db",
            environment: ["LD_PRELOAD": scratch.path("resolver.so")])
        try eventually("it gives up") { sync.errors.contains("stayed silent") }
        #expect(sync.errors.contains("resolving"))
        #expect(sync.wait() == 3)
    }

    @Test func aDaemonReadsARenewedAuthority() throws {
        let flags = ["--tls-cert", "hub.pem", "--tls-key", "hub.pem"]
        try scratch.writeLoopbackIdentity("hub.pem")
        let hub = try scratch.startHub(flags: flags)
        _ = try scratch.startDaemon("a.db", hub: hub.url, environment: ["TIDEMARK_CA_FILE": "hub.pem"])
        try eventually("it syncs") { try isSynced("a.db") }

        hub.process.stop(SIGKILL)
        try scratch.writeLoopbackIdentity("hub.pem")
        _ = try scratch.startHub(port: hub.port, flags: flags)
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try eventually("it syncs again") { try isSynced("a.db") }
    }

    @Test func aDeadHTTP2ConnectionIsNotUsedAgain() throws {
        let hub = try scratch.startHub()
        let port = try freePort()
        try scratch.writeLoopbackIdentity("proxy.pem")
        _ = try scratch.startNginx(
            """
            access_log access.log;
              server { listen 127.0.0.1:\(port) ssl http2; ssl_certificate proxy.pem; ssl_certificate_key proxy.pem;
                location / { proxy_pass \(hub.url); } }
            """)
        let relay = try Relay(to: port, "freezing", in: scratch)
        _ = try scratch.startDaemon(
            "a.db", hub: "https://127.0.0.1:\(relay.port)",
            environment: ["TIDEMARK_CA_FILE": "proxy.pem", "TIDEMARK_TIMEOUT": "2"])
        try eventually("it syncs") { try isSynced("a.db") }

        kill(relay.process.id, SIGUSR1)
        try eventually("the connection is dead") { relay.process.output.contains("frozen") }
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try eventually("it syncs again") { try isSynced("a.db") }
        #expect(try String(contentsOf: scratch.url("access.log"), encoding: .utf8).contains("push HTTP/2"))
    }
}

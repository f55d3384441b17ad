import Foundation
import Testing
import TidemarkBase
import TidemarkOS

@Suite struct WebTests {
    static let secret = "a-secret-that-is-long-enough"

    let scratch: Scratch
    let port: Int
    let bearer = "Authorization: Bearer " + secret

    init() throws {
        scratch = try Scratch()
        port = try freePort()
        try scratch.run("put", "e", "1", #"{"n": 1}"#, "--store", "a.db")
        try scratch.write("pages/index.html", "Own page")
        try scratch.write("pages/.hidden", "Hidden")
        symlink(try scratch.write("secret", Self.secret + "\n"), scratch.path("pages/link"))
        let daemon = try scratch.start(
            "daemon", "--store", "a.db", "--listen", "127.0.0.1:\(port)", "--web-token-file", "secret", "--web", "pages"
        )
        try eventually("the daemon listens") { daemon.errors.contains("Serving") }
        #expect(!daemon.errors.contains(Self.secret))
    }

    func reply(_ method: String, _ path: String, _ headers: String...) throws -> String {
        let connection = try RawHTTP.port(port).connect()
        let host = headers.contains { $0.hasPrefix("Host") } ? [] : ["Host: 127.0.0.1:\(port)"]
        try connection.write(
            Bytes(
                (["\(method) \(path) HTTP/1.1", "Connection: close"] + host + headers).joined(separator: "\r\n")
                    + "\r\n\r\n"))
        return String(try connection.readAll(limit: 1 << 20).string.dropFirst(9))
    }

    @Test func onlyTheSecretFromTheSameOriginGetsIn() throws {
        #expect(try reply("GET", "/v1/status").hasPrefix("401") && reply("GET", "/?token=wrong").hasPrefix("401"))
        let welcome = try reply("GET", "/?a=b&token=" + Self.secret)
        #expect(
            welcome.contains("Location: /?a=b\r\n") && welcome.contains("HttpOnly; SameSite=Strict")
                && !welcome.contains(Self.secret))
        let cookie = "Cookie: " + (try #require(welcome.firstMatch(of: /tidemark_\d+=\w+/))).0
        #expect(try reply("GET", "/v1/status", cookie).hasPrefix("200"))
        #expect(try reply("GET", "/v1/status", bearer, "Host: rebound.example:\(port)").hasPrefix("403"))
        #expect(try reply("GET", "/v1/status", cookie, "Sec-Fetch-Site: same-site").hasPrefix("403"))
        #expect(try reply("DELETE", "/v1/objects/e/1", cookie).hasPrefix("403"))
        #expect(try reply("DELETE", "/v1/objects/e/1", cookie, "Origin: http://127.0.0.1:1").hasPrefix("403"))
        #expect(try reply("DELETE", "/v1/objects/e/1", cookie, "Origin: http://127.0.0.1:\(port)").hasPrefix("204"))
    }

    @Test func noPathLeadsOutOfTheFolderOfPages() throws {
        #expect(try reply("GET", "/", bearer).hasSuffix("Own page"))
        for path in ["/../secret", "/%2e%2e%2fsecret", "/link", "/.hidden", "/missing"] {
            #expect(try reply("GET", path, bearer).hasPrefix("404"))
        }
    }

    @Test func aStreamWithAConditionPassesNginxAndSaysWhatLeaves() throws {
        let front = try freePort()
        _ = try scratch.startNginx(
            "access_log off; server { listen 127.0.0.1:\(front); location / { proxy_pass http://unix:\(scratch.path("a.db.sock")); } }"
        )
        try eventually("nginx listens") { (try? RawHTTP.port(front).connect()) != nil }
        let stream = try RawHTTP.port(front).connect()
        try stream.write("GET /v1/changes?entity=e&where=n%3C5 HTTP/1.0\r\n\r\n")
        _ = try RawHTTP.read(stream, through: ": connected\n\n")
        for (id, number) in [("2", 9), ("2", 8), ("3", 2), ("1", 7)] {
            try scratch.run("put", "e", id, #"{"n": \#(number)}"#, "--store", "a.db")
        }
        let events = try RawHTTP.read(stream, through: "null}").split(separator: "\n").filter { $0.hasPrefix("data") }
        #expect(
            events == [
                #"data: {"change":"insert","entity":"e","id":"3","values":{"n":2}}"#,
                #"data: {"change":"delete","entity":"e","id":"1","unmatched":true,"values":null}"#,
            ])
    }

    @Test func theSocketTakesTablesAndGivesSums() throws {
        let socket = RawHTTP.socket(scratch.path("a.db.sock"))
        #expect(
            try socket.request(
                "POST", "/v1/import?entity=t", headers: ["Content-Type: text/csv"], body: "id;p\n1;0.1\n2;0.2\n"
            ).status == 200)
        #expect(try socket.request("GET", "/v1/objects/t?select=sum(p)&csv").body == "sum(p)\n0.3\n")
        #expect(
            try socket.request("POST", "/v1/conflicts/1/dismiss").status == 404
                && socket.request("GET", "/v1/model").status == 404)
    }
}

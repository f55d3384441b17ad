import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS

@Suite struct FileSocketTests {
    struct Reply {
        let status: Int
        let headers: [String: String]
        let body: Data
    }

    let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
    }

    func ask(
        _ method: String, _ path: String = "e/x/photo", _ headers: String..., body: Data = Data(),
        of store: String = "a.db"
    ) throws -> Reply {
        let connection = try RawHTTP.socket(scratch.path(store + ".sock")).connect()
        let start = [
            "\(method) /v1/objects/\(path) HTTP/1.1", "Host: test", "Connection: close",
            "Content-Length: \(body.count)",
        ]
        try connection.write(Bytes(Array(((start + headers).joined(separator: "\r\n") + "\r\n\r\n").utf8) + body))
        let lines = try RawHTTP.read(connection, through: "\r\n\r\n").components(separatedBy: "\r\n")
        let fields = lines.compactMap { $0.firstMatch(of: /^([\w-]+): (.*)/) }.map { (String($0.1), String($0.2)) }
        return Reply(
            status: Int(lines[0].dropFirst(9).prefix(3)) ?? 0, headers: Dictionary(uniqueKeysWithValues: fields),
            body: Data(try connection.readAll(limit: 10 << 20)))
    }

    @Test func itServesRangesAndConditions() throws {
        _ = try scratch.startDaemon("a.db")
        let video = noise(5_000_000)
        let put = try ask("PUT", "e/x/photo", "Content-Type: video/mp4", body: video)
        let tag = try #require(put.headers["ETag"])
        #expect(try put.status == 201 && ask("GET").body == video)
        let ranges = [
            "0-0": 0..<1, "131071-400000": 131_071..<400_001, "4999990-": 4_999_990..<5_000_000,
            "-7": 4_999_993..<5_000_000, "9-99999999999999999999": 9..<5_000_000,
        ]
        for (text, range) in ranges {
            let reply = try ask("GET", "e/x/photo", "Range: bytes=\(text)", "If-Range: \(tag)")
            #expect(reply.status == 206 && reply.body == video[range], "\(text)")
            #expect(reply.headers["Content-Range"] == "bytes \(range.lowerBound)-\(range.upperBound - 1)/5000000")
        }
        let statuses = [
            "Range: bytes=5000000-": 416, "Range: bytes=-0": 416, "Range: bytes=9-1": 200, "Range: bytes=0-1,5-6": 200,
            "Range: bytes=-": 200,
            "Range: bytes=0-1\r\nIf-Range: \"old\"": 200, "If-None-Match: \(tag)": 304, "If-Match: \"old\"": 412,
        ]
        for (header, status) in statuses { #expect(try ask("HEAD", "e/x/photo", header).status == status, "\(header)") }
        let head = try ask("HEAD")
        #expect(
            head.headers["Content-Length"] == "5000000" && head.headers["Content-Type"] == "video/mp4"
                && head.body.isEmpty)
        #expect(try ask("PUT", "e/x/photo", "If-None-Match: *").status == 412)
        #expect(
            try ask("PUT", "e/x/photo", "If-Match: \(tag)").status == 200 && ask("GET").headers["Content-Length"] == "0"
        )
        #expect(try [ask("PUT", "e/y/photo"), ask("GET", "e/x/other"), ask("POST")].map(\.status) == [404, 404, 405])
    }

    @Test func aPageNeverRunsAndANameOrATypeStaysText() throws {
        _ = try scratch.startDaemon("a.db")
        for type in ["text/html", "image/svg+xml"] {
            _ = try ask("PUT", "e/x/photo", "Content-Type: \(type)", body: Data("<script>".utf8))
            let headers = try ask("GET").headers
            #expect(headers["Content-Disposition"] == "attachment" && headers["X-Content-Type-Options"] == "nosniff")
            #expect(headers["Content-Security-Policy"] == "sandbox; default-src 'none'")
        }
        var reference = try #require(
            FileReference(JSONValue(parsing: scratch.run("get", "e", "x", "--store", "a.db").output)["photo"] ?? .null))
        reference.name = "é\"; a\r\nSet-Cookie: b"
        reference.type = "image/png\r\nSet-Cookie: b"
        try scratch.run("put", "e", "x", JSONValue(members: [("photo", reference.json)]).description, "--store", "a.db")
        let headers = try ask("GET").headers
        #expect(headers["Set-Cookie"] == nil && headers["Content-Type"] == "application/octet-stream")
        #expect(
            headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A9%22%3B%20a%0D%0ASet-Cookie%3A%20b")
    }

    @Test func aDaemonFetchesOnDemandAndKeepsItsCacheWithinItsSize() throws {
        let hub = try scratch.startHub()
        try scratch.run("attach", "e", "x", "photo", "-", "--store", "a.db", input: "a photo")
        try scratch.run("sync", "--hub", hub.url, "--store", "a.db")
        _ = try scratch.startDaemon(
            "b.db", hub: hub.url, environment: ["TIDEMARK_FILE_CACHE": "0", "TIDEMARK_TIMEOUT": "1"])
        func isMissing() throws -> Bool {
            try scratch.run("status", "--json", "--store", "b.db").output.contains(#""missing":1"#)
        }
        try eventually("the reference arrives", isMissing)
        #expect(try ask("GET", of: "b.db").body == Data("a photo".utf8))
        try eventually("the cache drops it", isMissing)
        hub.process.stop()
        #expect(try ask("GET", of: "b.db").status == 502)
    }
}

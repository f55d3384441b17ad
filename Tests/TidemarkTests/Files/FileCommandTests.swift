import CSQLite
import Foundation
import Testing
import Tidemark
import TidemarkOS

@Suite struct FileCommandTests {
    static let model =
        #"{"entities": {"Find": {"key": "id", "attributes": {"id": "string", "photo": "file?", "note": "string?"}}}}"#

    let scratch: Scratch
    let video = noise(3_000_000)

    init() throws {
        scratch = try Scratch()
        try scratch.run("model", "apply", scratch.write("model.json", Self.model), "--store", "a.db")
        try scratch.run("put", "Find", "1", "{}", "--store", "a.db")
        try video.write(to: scratch.url("video.mp4"))
    }

    func attachVideo() throws { try scratch.run("attach", "Find", "1", "photo", "video.mp4", "--store", "a.db") }

    func photo(_ id: String = "1", in store: String) throws -> Data {
        try scratch.run("cat", "Find", id, "photo", "--store", store).data
    }

    /// Runs a statement as another program would, and returns the number that it gives, if any.
    @discardableResult
    func sql(in database: String, _ text: String) throws -> Int {
        var (connection, statement): (OpaquePointer?, OpaquePointer?) = (nil, nil)
        defer {
            sqlite3_finalize(statement)
            sqlite3_close(connection)
        }
        try #require(sqlite3_open(scratch.path(database), &connection) == SQLITE_OK)
        sqlite3_busy_timeout(connection, 60_000)
        try #require(sqlite3_prepare_v2(connection, text, -1, &statement, nil) == SQLITE_OK)
        return sqlite3_step(statement) == SQLITE_ROW ? Int(sqlite3_column_int64(statement, 0)) : 0
    }

    func damage(_ store: String) throws {
        try sql(in: store, "UPDATE tm_chunks SET bytes = zeroblob(length(bytes)) WHERE start > 2000000")
    }

    @Test func theHashIsTheOneThatB2sumPrints() throws {
        let reference = try scratch.run("attach", "Find", "1", "photo", "video.mp4", "--json", "--store", "a.db").output
        let sum = try scratch.spawn(["b2sum", "-l", "256", "video.mp4"])
        sum.wait()
        #expect(
            reference == #"{"$file":"\#(sum.output.prefix(64))","size":3000000,"type":"video/mp4","name":"video.mp4"}"#
                + "\n")
    }

    @Test func attachAndCatNameWhatIsWrong() throws {
        try scratch.write("huge", "")
        try FileHandle(forWritingTo: scratch.url("huge")).truncate(atOffset: (4 << 30) + 1)
        let cases: [([String], Int32, String)] = [
            (["attach", "Find", "2", "photo", "video.mp4"], 1, "There is no Find '2'"),
            (["attach", "Find", "1", "photo", "nothing.jpg"], 1, "'nothing.jpg' cannot be read"),
            (["attach", "Find", "1", "photo", "."], 1, "is a folder"),
            (["attach", "Find", "1", "photo", "huge"], 1, "larger than the 4 GiB"),
            (["attach", "Find", "1", "note", "video.mp4"], 1, "cannot hold a file"),
            (["attach", "Find", "1", "photo", "video.mp4", "--type", "a/b\r\nX: 1"], 2, "is no media type"),
            (["attach", "Find", "1", "photo", "video.mp4", "--if", "note == 'x'"], 1, "does not meet"),
            (["cat", "Find", "1", "photo"], 1, "has no file"),
            (["sync", "--files", "some"], 2, "'all' or 'on-demand'"),
            (["sync", "--file-cache", "much"], 2, "takes a size"),
        ]
        for (arguments, status, words) in cases {
            let run = try scratch.spawn([Scratch.executable] + arguments + ["--store", "a.db"])
            #expect(run.wait() == status && run.errors.contains(words), "\(arguments): \(run.errors)")
        }
    }

    @Test func anImportTakesPathsUnderItsFolderAndNoOthers() throws {
        try scratch.write("photos/day 1/a.jpg", "first")
        try scratch.write("photos-private/secret", "secret")
        let files = FileManager.default
        try files.createSymbolicLink(atPath: scratch.path("photos/inside.jpg"), withDestinationPath: "day 1/a.jpg")
        try files.createSymbolicLink(atPath: scratch.path("photos/outside"), withDestinationPath: "../photos-private")
        mkfifo(scratch.path("photos/pipe"), 0o600)
        @discardableResult
        func load(_ paths: [String], _ flags: String..., status: Int32) throws -> Child {
            let lines = paths.enumerated().map { #"{"id": "p\#($0)", "photo": \#(JSONValue($1))}"# }.joined(
                separator: "\n")
            let run = try scratch.spawn(
                [Scratch.executable, "import", "-", "--entity", "Find", "--files", "photos", "--store", "a.db"] + flags,
                input: lines)
            #expect(run.wait() == status, "\(run.errors)")
            return run
        }
        let good = ["day 1/a.jpg", "day 1\\a.jpg", "./inside.jpg", scratch.path("photos/day 1/a.jpg"), ""]
        let bad = [
            "../photos-private/secret", "outside/secret", scratch.path("video.mp4"), "nothing.jpg", "pipe", "day 1",
        ]
        let refusal = try load(good + bad, status: 1).errors
        #expect(
            refusal.matches(of: /leads out of/).count == 3 && refusal.contains("is no file under")
                && refusal.matches(of: /no ordinary file/).count == 2)
        try load(good, "--dry-run", status: 0)
        #expect(try sql(in: "a.db", "SELECT count(*) FROM sqlite_schema WHERE name = 'tm_chunks'") == 0)
        #expect(try load(good + bad, "--skip-invalid", "--json", status: 0).output.contains(#""inserted":5"#))
        #expect(try load(good, "--json", status: 0).output.contains(#""unchanged":5"#))
        for id in 0..<4 { #expect(try photo("p\(id)", in: "a.db") == Data("first".utf8)) }
    }

    @Test func anExportWithFilesIsImportedWholeAndNoNameLeavesItsFolder() throws {
        try scratch.run(
            "attach", "Find", "1", "photo", "video.mp4", "--name", "../../.\u{1B}evil.mp4", "--store", "a.db")
        let export = try scratch.run("export", "--files", "out", "--store", "a.db").output
        let written = try FileManager.default.subpathsOfDirectory(atPath: scratch.path("out")).sorted()
        #expect(written.count == 2 && written[1].hasSuffix("/_.._._evil.mp4"))
        try scratch.run("import", "-", "--files", "out", "--store", "b.db", input: export)
        #expect(try photo(in: "b.db") == video)

        try scratch.run("import", "-", "--store", "c.db", input: export)
        #expect(
            try scratch.run("export", "--files", "none", "--store", "c.db", status: 3).errors.contains(
                "Find '1': The file"))
        try scratch.write("out/" + written[1], "changed")
        let refusal = try scratch.run("import", "-", "--files", "out", "--store", "c.db", input: export, status: 1)
        #expect(refusal.errors.contains("has changed since it was exported"))
        try Data(count: video.count).write(to: scratch.url("out/" + written[1]))
        try scratch.run("export", "--files", "out", "--store", "a.db")
        #expect(try Data(contentsOf: scratch.url("out/" + written[1])) == video)
        #expect(
            try scratch.run("import", "-", "--files", "none", "--store", "d.db", input: export).errors.contains(
                "1 reference came without"))
    }

    @Test func aFileInsideAnArrayIsNamedByItsPath() throws {
        let reference = try scratch.run("attach", "Find", "1", "photo", "video.mp4", "--json", "--store", "a.db").output
        try scratch.run("put", "Find", "1", #"{"more": [7, \#(reference)]}"#, "--store", "a.db")
        #expect(
            try scratch.run("cat", "Find", "1", "more", "--store", "a.db", status: 1).errors.contains("by its path"))
        #expect(try scratch.run("cat", "Find", "1", "more.1", "--store", "a.db").data == video)
    }

    @Test func whatAKilledAttachLeftGoesAndWhatARunningOneHasWrittenStays() throws {
        try attachVideo()
        mkfifo(scratch.path("pipe"), 0o600)
        let attach = try scratch.start("attach", "Find", "1", "photo", "pipe", "--store", "a.db")
        let pipe = try FileHandle(forWritingTo: scratch.url("pipe"))
        try pipe.write(contentsOf: noise(2_500_000, seed: 2))
        func drafts() throws -> Int {
            try sql(in: "a.db", "SELECT count(*) FROM tm_contents WHERE expires IS NOT NULL")
        }
        try eventually("it has written some") { try drafts() == 1 }
        try scratch.run("compact", "--store", "a.db")
        #expect(try drafts() == 1)
        attach.stop(SIGKILL)
        try scratch.run("compact", "--store", "a.db")
        #expect(try drafts() == 0 && photo(in: "a.db") == video)
        try pipe.close()
    }

    @Test func verifyNamesADamagedFileAndARepairOrCatFetchesItAgain() throws {
        let hub = try scratch.startHub()
        try attachVideo()
        try scratch.run("verify", "--hub", hub.url, "--store", "a.db")
        try damage("a.db")
        #expect(
            try scratch.run("verify", "--store", "a.db", status: 1).output.contains("Find '1': the bytes of its file"))
        try scratch.run("verify", "--repair", "--store", "a.db")
        try scratch.run("verify", "--store", "a.db")
        try damage("a.db")
        #expect(try photo(in: "a.db") == video)
    }

    @Test(arguments: [false, true])
    func filesPassNginxAndOutliveTheHubInItsBackup(isOnPostgres: Bool) throws {
        let postgres = isOnPostgres ? try Postgres() : nil
        let data = postgres?.url ?? "hub.db"
        let hubs = try (0..<2).map { _ in try scratch.startHub(data: data) }
        let port = try freePort()
        _ = try scratch.startNginx(
            """
            access_log access.log; upstream hubs { \(hubs.map { "server 127.0.0.1:\($0.port);" }.joined()) }
            server { listen 127.0.0.1:\(port); location / { proxy_pass http://hubs; } }
            """)
        try attachVideo()
        for store in ["a.db", "b.db"] { try scratch.run("sync", "--hub", "http://127.0.0.1:\(port)", "--store", store) }
        #expect(try !String(contentsOf: scratch.url("access.log"), encoding: .utf8).contains(#"" 413 "#))
        try scratch.run("hub", "backup", "saved.db", "--data", data)
        try scratch.run("backup", "copy.db", "--store", "b.db")
        try scratch.run("sync", "--hub", scratch.startHub(data: "saved.db").url, "--store", "c.db")
        #expect(try photo(in: "c.db") == video && photo(in: "copy.db") == video)

        try scratch.run("delete", "Find", "1", "--erase", "--store", "a.db")
        try scratch.run("sync", "--store", "a.db")
        try scratch.run("hub", "backup", "erased.db", "--data", data)
        #expect(try sql(in: "erased.db", "SELECT count(*) FROM tidemark_files") == 0)
    }

    @Test func aDaemonSendsAFileAgainToAHubThatIsRestoredBeneathIt() throws {
        var hub = try scratch.startHub(flags: ["--max-file", "1M"])
        try attachVideo()
        let daemon = try scratch.startDaemon("a.db", hub: hub.url)
        try eventually("it logs the refusal") { daemon.errors.contains("the hub takes at most 1 MiB") }
        try scratch.run("hub", "backup", "before.db", "--data", "hub.db")
        for data in ["hub.db", "before.db"] {
            hub.process.stop()
            hub = try scratch.startHub(port: hub.port, data: data)
            try eventually("\(data) has the file") { try sql(in: data, "SELECT count(*) FROM tidemark_files") == 1 }
        }
    }

    /// A small tmpfs in a namespace of its own.
    @Test func aFileThatDoesNotFitADiskHoldsUpNoOtherAndNoObject() throws {
        try noise(9_000_000).write(to: scratch.url("large"))
        let script = """
            set -e; mkdir disk; mount -t tmpfs -o size=8m none disk
            "$0" hub serve --data disk/hub.db --listen 127.0.0.1:0 --no-auth 2> hub.log & trap "kill $!" EXIT
            until url=$(grep -o 'http://[0-9.:]*' hub.log); do sleep 0.05; done
            mkdir small; mount -t tmpfs -o size=8m none small; "$0" put e x '{}' --store small/b.db
            "$0" attach e x photo large --store small/b.db || echo "attach: $?"
            cat large | "$0" attach e x photo - --store small/b.db || echo "pipe: $?"
            "$0" attach Find 1 photo large --store a.db; "$0" put Find 2 '{}' --store a.db; echo little | "$0" attach Find 2 photo - --store a.db
            "$0" sync --hub $url --store a.db || echo "hub: $?"
            mount -o remount,size=64m disk; "$0" sync --store a.db
            "$0" sync --hub $url --store small/b.db || echo "fetch: $?"
            echo "small: $("$0" cat Find 2 photo --store small/b.db)"
            mount -o remount,size=64m small; "$0" cat Find 1 photo --store small/b.db | cmp - large
            """
        let run = try scratch.spawn(["unshare", "-Urm", "sh", "-c", script, Scratch.executable])
        #expect(run.wait() == 0, "\(run.errors)")
        #expect(
            run.lines.filter { $0.contains(": ") } == ["attach: 4", "pipe: 4", "hub: 3", "fetch: 4", "small: little"])
        #expect(run.errors.contains("The hub's disk is too full for the file 'large'"))
    }
}

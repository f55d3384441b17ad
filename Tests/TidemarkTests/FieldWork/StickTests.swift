import Foundation
import Testing
import Tidemark
import TidemarkOS

@Suite struct StickTests {
    let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        try Path.createFolder(scratch.path("stick"))
        let lines = (0..<3000).map {
            #"{"id": "\#($0)", "text": "\#(UUID().uuidString) \#(String(repeating: "x", count: 300))"}"#
        }
        try scratch.run("import", scratch.write("e.jsonl", lines.joined(separator: "\n")), "--store", "a.db")
    }

    @discardableResult
    func sync(_ store: String, via hub: String = "stick/hub.db", status: Int32 = 0) throws -> Child {
        try scratch.run("sync", "--via", hub, "--store", store, status: status)
    }

    func requireThatTheStickCarriesAll() throws {
        try sync("a.db")
        try sync("b.db")
        #expect(try scratch.run("export", "--store", "a.db").output == scratch.run("export", "--store", "b.db").output)
        #expect(try Path.names(in: scratch.path("stick")) == ["hub.db"])
    }

    @Test func aStickThatGoesWithoutItsPhotoIsNamedAtBothEnds() throws {
        try scratch.run("attach", "e", "1", "photo", scratch.write("well.jpg", "a well"), "--store", "a.db")
        #expect(try !sync("a.db").errors.contains("lacks"))
        try scratch.run("sync", "--via", "stick/hub.db", "--files", "on-demand", "--store", "b.db")
        let giving = try scratch.run("sync", "--via", "stick/second.db", "--files", "on-demand", "--store", "b.db")
        #expect(giving.errors.contains("lacks 1 file"))
        #expect(try sync("c.db", via: "stick/second.db").errors.contains("lacks 1 file"))
    }

    @Test func aFileOfAnotherKindIsNamedAndLeftAlone() throws {
        try scratch.run("backup", "stick/store.db", "--store", "a.db")
        try scratch.write("stick/notes.txt", String(repeating: "Not a database. ", count: 500))
        for name in ["stick/store.db", "stick/notes.txt"] {
            let before = try Data(contentsOf: scratch.url(name))
            #expect(try sync("a.db", via: name, status: 3).errors.contains(name))
            #expect(try Data(contentsOf: scratch.url(name)) == before)
        }
        #expect(try sync("a.db", via: "nowhere/hub.db", status: 3).errors.contains("Plug the stick in"))
        #expect(try sync("a.db", via: "stick", status: 3).errors.contains("is a folder"))
        #expect(try sync("a.db", via: "127.0.0.1:8470", status: 2).errors.contains("http://"))
        #expect(try sync("a.db", via: "a.db", status: 2).errors.contains("the store itself"))
    }

    /// Whether the system lets a process mount in a namespace of its own.
    static func mayMount() throws -> Bool {
        try withExtendedLifetime(Scratch()) {
            try $0.spawn(["unshare", "-rm", "mount", "-t", "tmpfs", "none", "."]).wait() == 0
        }
    }

    @Test(.enabled(if: try mayMount()))
    func aStickThatIsFullOrReadOnlyIsNamedAndWorksLater() throws {
        let sync = "\(Scratch.executable) sync --via stick/hub.db --store a.db"
        let script = """
            mount -t tmpfs -o size=600k none stick; \(sync); echo $?
            mount -o remount,ro,size=9m stick; \(sync); echo $?
            \(Scratch.executable) sync --via stick/hub.db --store reader.db > /dev/null; echo $?
            mount -o remount,rw stick; \(sync) > /dev/null; echo $?; cp stick/hub.db .
            """
        let run = try scratch.spawn(["unshare", "-rm", "sh", "-c", script])
        run.wait()
        #expect(run.lines == ["3", "3", "0", "0"], "\(run.errors)")
        #expect(run.errors.contains("4 GiB") && run.errors.contains("read-only"), "\(run.errors)")
        try self.sync("b.db", via: "hub.db")
        #expect(try scratch.run("query", "e", "--count", "--store", "b.db").output == "3000\n")
    }

    @Test func anExchangeThatIsCutOffLosesNothing() throws {
        let sync = try scratch.start("sync", "--via", "stick/hub.db", "--store", "a.db")
        try eventually("the stick is written") { Path.status(of: scratch.path("stick/hub.db"))?.st_size ?? 0 > 0 }
        sync.stop(SIGKILL)
        try requireThatTheStickCarriesAll()
    }

    @Test func aStickThatHasLostItsLatestWritesGetsThemAgain() throws {
        try sync("a.db")
        let earlier = try Data(contentsOf: scratch.url("stick/hub.db"))
        try scratch.run("put", "e", "1", #"{"text": "new"}"#, "--store", "a.db")
        try sync("a.db")
        try earlier.write(to: scratch.url("stick/hub.db"))
        try requireThatTheStickCarriesAll()
        #expect(try scratch.run("conflicts", "--json", "--store", "a.db").output == "[]\n")
    }

    @Test func aFirstMeetingOfTwoSetsOfObjectsIsAnnounced() throws {
        try sync("a.db")
        try scratch.run("put", "e", "own", "{}", "--store", "b.db")
        #expect(try sync("b.db").errors.contains("1 went to the hub, and 3,000 came from it"))
        #expect(try sync("b.db").errors == "")
    }

    @Test func aDaemonFillsAStickThatComesLaterAndTheStatusSaysSo() throws {
        let config = try scratch.write("config.json", #"{"via": [{"hub": "later/hub.db"}, "stick/hub.db"]}"#)
        _ = try scratch.start("daemon", "--store", "a.db", "--config", config)
        func states() throws -> [String] {
            try JSONValue(parsing: scratch.run("status", "--json", "--store", "a.db").output)["hubs"]?.elements?
                .compactMap { $0["state"]?.string } ?? []
        }
        try eventually("one stick is filled") { try states() == ["offline", "synced"] }
        try Path.createFolder(scratch.path("later"))
        try eventually("both are") { try states() == ["synced", "synced"] }
        try sync("b.db", via: "later/hub.db")
        #expect(try scratch.run("query", "e", "--count", "--store", "b.db").output == "3000\n")
    }

    @Test func aRestrictedTokenIsRefusedOnASideHubAndSoIsItsStore() throws {
        let token = try scratch.run("hub", "token", "add", "viewer", "--read-only", "--data", "hub.db").output
        let file = try scratch.write("token", token)
        let hub = try scratch.startHub(open: false)
        #expect(
            try scratch.run("sync", "--via", hub.url, "--token-file", file, "--store", "a.db", status: 3).errors
                .contains("role"))
        try scratch.run("sync", "--hub", hub.url, "--token-file", file, "--store", "viewer.db")
        #expect(try sync("viewer.db", status: 3).errors.contains("main hub alone"))
    }
}

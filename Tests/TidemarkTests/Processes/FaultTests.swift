import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkOS
import TidemarkService
import TidemarkStore
import TidemarkSync

@Suite struct FaultTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    func objects(in store: String) throws -> Int { try Store(path: scratch.path(store)).status().objects }

    func records(_ count: Int) -> String {
        var random = SeededRandom(count)
        return (0..<count).map {
            "{\"id\":\($0),\"p\":\"\((0..<8).map { _ in random.next().hexadecimal }.joined())\"}\n"
        }.joined()
    }

    /// The single seeds are rare histories: a revival that meets an erasure, an erasure that overtakes a push, a create that
    /// is sent again to a restored hub, an edit that goes back to an earlier value, one that equals a restored hub's, a revival of a value that was replaced, and an edit that only looks like one.
    @Test(arguments: [
        ["1", "40"], ["75", "1"], ["179", "1"], ["684", "1"], ["900", "1"], ["2000064", "1"], ["2001709", "1"],
        ["2002489", "1"],
    ])
    func theSimulatorsFixedSeedsHold(range: [String]) throws {
        let run = try scratch.spawn([Path.folder(of: Scratch.executable) + "/tidemark-simulator", "equals"] + range)
        #expect(run.wait() == 0, "\(run.output.suffix(4000))")
    }

    @Test func killingImporterDaemonAndHubLosesNothingAcknowledged() throws {
        var random = SeededRandom(5)
        var hub = try scratch.startHub()
        try scratch.write("e.jsonl", records(3000))
        for turn in 1...8 {
            try scratch.run("put", "kept", "\(turn)", "{}", "--store", "a.db")
            let victims =
                try ["a.db", "b.db"].map { try scratch.start("daemon", "--hub", hub.url, "--store", $0) }
                + [scratch.start("import", "e.jsonl", "--store", "a.db"), hub.process]
            for victim in victims.shuffled(using: &random) {
                pause(seconds: Double(random.below(30 * turn)) / 1000)
                victim.stop(SIGKILL)
            }
            #expect(try [turn, turn + 3000].contains(objects(in: "a.db")))
            hub = try scratch.startHub(port: hub.port)
        }
        try scratch.run("import", "e.jsonl", "--store", "a.db")
        for store in ["a.db", "b.db"] { try scratch.run("verify", "--hub", hub.url, "--store", store) }
        #expect(try objects(in: "b.db") == 3008)
    }

    /// A small tmpfs in a namespace of its own, with a file that takes up nearly all of it.
    @Test func aFullDiskUnderStoreOrHubLosesNothingAndRecovers() throws {
        try scratch.write("e.jsonl", records(4000))
        let script = """
            set -e; mkdir disk; mount -t tmpfs -o size=8m none disk
            fill() { head -c 8m /dev/zero > disk/filler 2>/dev/null || truncate -s -200k disk/filler; }
            "$0" put e kept '{}' --store disk/a.db
            "$0" hub serve --data disk/hub.db --listen 127.0.0.1:0 --no-auth 2> hub.log & trap "kill $!" EXIT
            until url=$(grep -o 'http://[0-9.:]*' hub.log); do sleep 0.05; done
            fill; "$0" import e.jsonl --store disk/a.db || echo "store: $?"
            "$0" import e.jsonl --store b.db; "$0" sync --hub $url --store b.db --timeout 1 || echo "hub: $?"
            rm disk/filler; "$0" sync --store b.db
            fill; "$0" sync --hub $url --store disk/a.db || echo "pull: $?"
            rm disk/filler; "$0" verify --store disk/a.db; "$0" query e --count --store disk/a.db
            """
        let run = try scratch.spawn(["unshare", "-Urm", "sh", "-c", script, Scratch.executable])
        #expect(run.wait() == 0, "\(run.errors)")
        #expect(
            run.lines.filter { $0.contains(": ") } == ["store: 4", "hub: 3", "pull: 4"] && run.lines.last == "4001")
        #expect(run.errors.contains("answered 507") && run.errors.contains("disk is full"))
    }

    @Test func aCopyAndARestoredStoreJustSyncAndSaySo() throws {
        let hub = try scratch.startHub()
        try scratch.run("put", "e", "1", "{}", "--store", "a.db")
        try scratch.run("sync", "--hub", hub.url, "--store", "a.db")
        try FileManager.default.copyItem(atPath: scratch.path("a.db"), toPath: scratch.path("copy.db"))
        for (store, id) in [("a.db", "2"), ("copy.db", "3")] { try scratch.run("put", "e", id, "{}", "--store", store) }
        try scratch.run("sync", "--store", "a.db")
        #expect(try scratch.run("sync", "--store", "copy.db").errors.contains("copied, or restored"))
        try scratch.run("sync", "--store", "a.db")
        #expect(try objects(in: "a.db") == 3 && objects(in: "copy.db") == 3)
    }

    @Test func aSilentConnectionIsAbandonedAndRetryAfterIsHonoured() throws {
        let silent = try Listener(address: "127.0.0.1:0")
        #expect(
            try scratch.run("sync", "--hub", "http://127.0.0.1:\(silent.port)", "--timeout", "0.5", status: 3).errors
                .contains("silent"))
        let (listener, requests) = (try Listener(address: "127.0.0.1:0"), Locked(0))
        let busy = try HTTPServer(on: listener, counting: ResponseCounts()) { _ in
            requests.with { $0 += 1 }
            throw HTTPResponse.problem(429, "Later.").adding("Retry-After", "120")
        }
        defer { busy.stop() }
        try scratch.run("sync", "--hub", "http://127.0.0.1:\(listener.port)", status: 3)
        #expect(requests.current == 1)
        extendLifetime(silent)
    }

    @Test func verifyNamesAndRepairsWhatWasChangedBehindItsBack() throws {
        let hub = try scratch.startHub()
        try scratch.run("model", "apply", Scratch.project + "/Config/expenses.model.json", "--store", "a.db")
        try scratch.run("import", Scratch.project + "/Config/expenses.json", "--entity", "Expense", "--store", "a.db")
        try scratch.run("put", "Tag", "red", #"{"expenses":["e1"]}"#, "--store", "a.db")
        try scratch.run("verify", "--hub", hub.url, "--store", "a.db")
        let before = try scratch.run("export", "--store", "a.db").output
        try Store(path: scratch.path("a.db")).database.write {
            try $0.execute(
                """
                UPDATE Expense SET title = 'zzz' WHERE id = 'e1'; DELETE FROM Expense WHERE id = 'e2';
                UPDATE Expense SET quantity = 9 WHERE id = 'e3'; DELETE FROM tm_links
                """
            )
        }
        #expect(
            try scratch.run("verify", "--store", "a.db", status: 1).lines.map { $0.prefix(12) }.sorted() == [
                "Expense 'e1'", "Expense 'e2'", "Expense 'e3'", "Tag 'red': a",
            ])
        try scratch.run("verify", "--repair", "--store", "a.db")
        try scratch.run("verify", "--store", "a.db")
        #expect(try scratch.run("export", "--store", "a.db").output == before && objects(in: "a.db") == 4)
        #expect(
            try JSONValue(parsing: scratch.run("conflicts", "--json", "--store", "a.db").output).elements?.map {
                $0["discarded"]
            } == [9, "zzz"])
        try scratch.run("conflicts", "dismiss", "all", "--store", "a.db")
        try scratch.run("conflicts", "restore", "1", "--store", "a.db", status: 1)
    }

    @Test func erasingTakesTheValueOutOfAnOpenStore() throws {
        _ = try scratch.startDaemon("a.db")
        try scratch.run("put", "e", "x", #"{"p":"a secret"}"#, "--store", "a.db")
        try scratch.run("delete", "e", "x", "--erase", "--store", "a.db")
        for name in ["a.db", "a.db-wal"] {
            #expect(try Data(contentsOf: scratch.url(name)).range(of: Data("a secret".utf8)) == nil)
        }
    }
}

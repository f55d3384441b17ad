import Foundation
import Testing
import Tidemark
import TidemarkOS

@Suite struct KeyringCommandTests {
    let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        try scratch.run("keyring", "new", "keys")
        try scratch.run("model", "apply", scratch.write("model.json", SealingTests.model), "--store", "a.db")
        try put("first-marker")
    }

    func put(_ name: String) throws {
        try scratch.run("put", "Item", "1", #"{"name": "\#(name)"}"#, "--keyring", "keys", "--store", "a.db")
    }

    @Test func aKeyringIsPrivateAndNeverReplaced() throws {
        #expect(Path.status(of: scratch.path("keys")).map { $0.st_mode & 0o777 } == 0o600)
        let before = try String(contentsOfFile: scratch.path("keys"), encoding: .utf8)
        #expect(try scratch.run("keyring", "new", "keys", status: 1).errors.contains("keyring rotate"))
        try scratch.run("keyring", "rotate", "keys")
        #expect(try String(contentsOfFile: scratch.path("keys"), encoding: .utf8).hasPrefix(before))
    }

    @Test func aKeyringThatIsMissingOrDamagedIsNamedWithoutItsSecret() throws {
        let text = try String(contentsOfFile: scratch.path("keys"), encoding: .utf8)
        let secret = String(text.dropLast().suffix(64))
        try scratch.write("short", String(text.dropLast(3)))
        try scratch.write("changed", text.replacing(secret, with: String(secret.reversed())))
        try scratch.write("empty", "")
        for name in ["missing", "short", "changed", "empty"] {
            let errors = try scratch.run("get", "Item", "1", "--keyring", name, "--store", "a.db", status: 1).errors
            #expect(errors.contains("The keyring") && errors.contains(name) && !errors.contains(secret.prefix(16)))
        }
        try scratch.write("keys", "\u{FEFF}" + text.uppercased().replacing("\n", with: " \r\n\r\n"))
        try put("second")
    }

    @Test func historyAndUndoWorkInTheClearAndNoHubHoldsThat() throws {
        let hub = try scratch.startHub()
        func run(_ first: String, _ second: String, _ third: String) throws -> String {
            try scratch.run(first, second, third, "--hub", hub.url, "--keyring", "keys", "--store", "a.db").output
        }
        _ = try run("sync", "--timeout", "60")
        try put("second-marker")
        _ = try run("sync", "--timeout", "60")
        #expect(try run("history", "Item", "1").contains("first-marker"))
        try scratch.run("keyring", "rotate", "keys")
        try scratch.run("keyring", "reseal", "--keyring", "keys", "--store", "a.db")
        _ = try run("sync", "--timeout", "60")
        _ = try run("undo", "2", "--json")
        #expect(try scratch.run("get", "Item", "1", "--store", "a.db").output.contains("first-marker"))
        _ = try run("sync", "--timeout", "60")
        for name in try scratch.names() where name.hasPrefix("hub.db") {
            #expect(try Data(contentsOf: scratch.url(name)).range(of: Data("-marker".utf8)) == nil)
        }
    }

    @Test func aDaemonWithTheKeyOpensWhatAnotherProcessPulls() throws {
        try scratch.run("model", "apply", "model.json", "--store", "b.db")
        try scratch.write("credentials/keyring", String(contentsOfFile: scratch.path("keys"), encoding: .utf8))
        _ = try scratch.startDaemon("b.db", environment: ["CREDENTIALS_DIRECTORY": scratch.path("credentials")])
        for store in ["a.db", "b.db"] { try scratch.run("sync", "--via", "stick.db", "--store", store) }
        try eventually("the value shows") {
            try scratch.run("get", "Item", "1", "--store", "b.db").output.contains("first-marker")
        }
        try scratch.run("put", "Item", "1", #"{"site": "hill"}"#, "--store", "b.db")
        #expect(try scratch.run("get", "Item", "1", "--store", "b.db").output.contains("first-marker"))
    }

    @Test func aRuleCannotGoByASealedAttribute() throws {
        try scratch.run("model", "publish", "--store", "a.db")
        try scratch.run("sync", "--hub", scratch.startHub().url, "--store", "a.db")
        let rules = try scratch.write("rules.json", #"{"roles": {"nurse": {"Item": {"where": {"name": "$who"}}}}}"#)
        #expect(
            try scratch.run("hub", "rules", "apply", rules, "--data", "hub.db", status: 1).errors.contains("sealed"))
    }
}

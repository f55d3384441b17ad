import Foundation
import Testing
import Tidemark

@Suite struct CommandTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test func objectsGoInAndComeOut() throws {
        try scratch.write("notes.json", #"[{"id": 1, "text": "a"}, {"id": -2}]"#)
        #expect(try scratch.run("import", "notes.json").output == "2 inserted, 0 updated, 0 unchanged\n")
        try scratch.run("put", "notes", "1", "-", input: #"{"done": true}"#)
        #expect(try scratch.run("get", "notes", "1").output == #"{"done":true,"id":1,"text":"a"}"# + "\n")
        try scratch.run("delete", "notes", "1", "3", status: 1)
        try scratch.run("delete", "notes", "1")
        #expect(try scratch.run("export").lines == [#"{"entity":"notes","id":"-2","values":{"id":-2}}"#])
        #expect(
            try scratch.run("get", "note", "-2", status: 1).errors
                == "tidemark: There is no note '-2'. Did you mean 'notes'?\n")
    }

    @Test func readingNeverCreatesAStoreAndWritingSaysSo() throws {
        for command in ["status", "export"] { try scratch.run(command, "--store", "a.db", status: 1) }
        #expect(try !scratch.names().contains { $0.hasPrefix("a.db") })
        #expect(try scratch.run("put", "e", "x", "{}", "--store", "a.db").errors == "Created a store at a.db.\n")
    }

    @Test func mistakesGetSuggestions() throws {
        #expect(
            try scratch.run("improt", status: 2).errors
                == "tidemark: There is no command 'improt'. Did you mean 'import'?\n")
        #expect(try scratch.run("hub", "tokn", status: 2).errors.contains("Did you mean 'token'?"))
        #expect(try scratch.run("sync", "--hbu", "x", status: 2).errors.contains("Did you mean '--hub'?"))
        #expect(try scratch.run("status", "--wait", "soon", status: 2).errors.contains("number of seconds"))
        #expect(try scratch.run("sync", "--hub", "hub.example", status: 2).errors.contains("https://"))
    }

    @Test func everyCommandsHelpHasAnExample() throws {
        let names = try scratch.run("--help").lines.filter { $0.hasPrefix("  ") }.map {
            $0.components(separatedBy: "  ")[1]
        }
        #expect(names.count >= 12)
        for name in names {
            let help = try scratch.spawn(
                [Scratch.executable] + name.split(separator: " ").map(String.init) + ["--help"])
            #expect(help.wait() == 0 && help.output.contains("Examples:\n  tidemark \(name)"), "\(name)")
        }
    }

    @Test func aFlagBeatsTheEnvironmentWhichBeatsTheConfig() throws {
        try scratch.write(".config/tidemark/config.json", "{\n// beside this file\n\"store\": \"config.db\"}")
        let environment = ["TIDEMARK_STORE": "variable.db"]
        #expect(try scratch.run("put", "e", "x", "{}").errors.contains(".config/tidemark/config.db"))
        #expect(try scratch.run("put", "e", "x", "{}", environment: environment).errors.contains("variable.db"))
        #expect(
            try scratch.run("put", "e", "x", "{}", "--store=flag.db", environment: environment).errors.contains(
                "flag.db"))
        try scratch.write("bad.json", "{\n\"hubb\": \"x\"}")
        #expect(
            try scratch.run("status", "--config", "bad.json", status: 2).errors
                == "tidemark: bad.json: line 2: 'hubb' is no setting. Did you mean 'hub'?\n")
    }

    @Test func aSettingThatIsNoNumberIsNotTakenForUnset() throws {
        try scratch.write("nan.json", #"{"timeout": NaN}"#)
        #expect(try scratch.run("status", "--config", "nan.json", status: 2).errors.contains("'timeout' cannot be NaN"))
    }

    @Test func theExampleConfigsAreValid() throws {
        for name in ["config.json", "hub.json"] {
            try scratch.run("put", "e", "x", "{}", "--store", "a.db", "--config", "\(Scratch.project)/Config/\(name)")
        }
    }

    @Test func aUsersTextCannotSteerTheTerminal() throws {
        try scratch.run("put", "e\u{1B}[2J", "x", "{}")
        #expect(
            try !(scratch.run("status").output + scratch.run("get", "e\u{1B}[2J", "y", status: 1).errors).utf8.contains(
                0x1B))
    }

    @Test func manyProcessesCreateAndWriteOneStoreAtOnce() throws {
        let writers = try (0..<12).map { try scratch.start("put", "e", "x", "{\"p\($0)\":1}", "--store", "a.db") }
        for writer in writers { #expect(writer.wait() == 0, "\(writer.errors)") }
        #expect(try JSONValue(parsing: scratch.run("get", "e", "x", "--store", "a.db").output).members?.count == 12)
    }

    @Test func theDemoTellsItsStory() throws {
        let demo = try scratch.spawn([Scratch.project + "/scripts/demo", Scratch.executable])
        #expect(demo.wait() == 0, "\(demo.errors)")
        #expect(demo.lines.suffix(2).allSatisfy { $0.contains(#""note":"receipt scanned","paid":true"#) })
    }
}

extension CommandTests {
    @Test func aQueryWorksWithAndWithoutAModel() throws {
        try scratch.run("model", "apply", Scratch.project + "/Config/expenses.model.json", "--store", "typed.db")
        try scratch.write("shown.json", scratch.run("model", "show", "--store", "typed.db").output)
        #expect(try scratch.run("model", "apply", "shown.json", "--store", "typed.db").output.contains("already"))
        for store in ["typed.db", "plain.db"] {
            try scratch.run(
                "import", Scratch.project + "/Config/expenses.json", "--entity", "Expense", "--store", store)
            let found = try scratch.run(
                "query", "Expense", "--where", "paid == false", "--sort", "-amount", "--store", store)
            #expect(try found.lines.map { try JSONValue(parsing: $0)["id"] } == ["e3", "e1"])
            #expect(
                try scratch.run("query", "Expense", "--where", "titel == 1", "--store", store, status: 2).errors
                    .contains("'title'?"))
        }
    }

    @Test func watchPrintsEachChange() throws {
        try scratch.run("put", "other", "x", "{}")
        let watch = try scratch.start("watch", "e")
        try eventually("it watches") { watch.errors.contains("no objects") }
        for (count, change) in [#"{"p":1}"#, #"{"p":2}"#, nil].enumerated() {
            try scratch.run("put", "other", "\(count)", "{}")
            if let change { try scratch.run("put", "e", "x", change) } else { try scratch.run("delete", "e", "x") }
            try eventually("a line") { watch.lines.count > count }
        }
        #expect(
            watch.lines == [
                #"{"change":"insert","entity":"e","id":"x","values":{"p":1}}"#,
                #"{"change":"update","entity":"e","id":"x","values":{"p":2}}"#,
                #"{"change":"delete","entity":"e","id":"x","values":null}"#,
            ])
    }
}

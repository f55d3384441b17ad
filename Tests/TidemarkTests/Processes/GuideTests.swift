import Foundation
import Testing
import Tidemark

@Suite struct GuideTests {
    /// Names and values that Swift cannot take as they are.
    private static let awkwardModel = #"""
        {"entities": {
          "Date": {"abstract": true, "attributes": {"id": "string", "class": {"type": "string", "default": "\"\\(x)\n"}, "isDeleted": "boolean?"}},
          "my things": {"parent": "Date", "abstract": true, "unique": [["class", "2nd try"]], "attributes": {
            "2nd try": {"type": "date?", "default": "2026-03-01", "dateFormat": "dd/MM/yyyy"}, "_x": {"type": "json", "default": {"a": 1.50}},
            "x": {"type": "double", "default": 1e30, "min": -0.5, "nullValues": ["n/a", -1.0]}, "self": {"type": "decimal", "max": "1.10"}}},
          "Leaf": {"parent": "my things", "originalName": "leaves", "relationships": {
            "in": {"to": "Tree", "inverse": "all leaves", "onDelete": "deny", "jsonKey": "a.b"}}},
          "Tree": {"key": ["a", "b"], "attributes": {"a": "uuid", "b": "integer?", "u": "url?", "data": "binary?"}, "relationships": {
            "all leaves": {"to": "Leaf", "many": true, "ordered": true, "minCount": 1, "originalName": "l"}, "others": {"to": "Tree", "many": true}}}}}
        """#

    private static let articles = ["GettingStarted", "Concurrency", "Migrations", "Sync", "Testing"]

    private func text(of path: String) throws -> String {
        try String(contentsOfFile: Scratch.project + "/" + path, encoding: .utf8)
    }

    private func examples(in page: String) throws -> [String] {
        try text(of: page).components(separatedBy: "```swift\n").dropFirst().map {
            $0.components(separatedBy: "```")[0]
        }
    }

    /// The examples of the guide, and those of each article, are one program of a package that depends on a copy of this one.
    /// Since that takes long to build, the package also has the example program, and the classes that `model swift` prints.
    @Test func theGuideRunsInASeparatePackage() throws {
        let scratch = try Scratch()
        let guide = try examples(in: "docs/library.md")
        var programs = ["App": guide.dropFirst().joined(separator: "\n")]
        for name in Self.articles {
            programs[name + "Article"] = try examples(in: "docs/Tidemark.docc/\(name).md").joined(separator: "\n")
        }
        for (name, source) in programs { try scratch.write("app/Sources/\(name)/main.swift", source) }
        let manifest = guide[0].replacing(/url: "[^"]*"/, with: "url: \"file://\(scratch.path("tidemark"))\"")
        let others = Self.articles.map { $0 + "Article" } + ["Classes", "Pantry"]
        try scratch.write(
            "app/Package.swift",
            manifest
                + "package.targets += \(others).map { .executableTarget(name: $0, dependencies: package.targets[0].dependencies) }"
        )
        try scratch.write(
            "app/Sources/Classes/Model.swift",
            scratch.run("model", "swift", scratch.write("model.json", Self.awkwardModel)).output)
        try scratch.write("app/Sources/Classes/main.swift", "import Tidemark\nprint(try Model(for: modelClasses).json)")
        try scratch.write("expenses.json", #"[{"title": "Taxi", "amount": 120, "date": "2026-03-01T09:30:00Z"}]"#)
        let script = """
            mkdir tidemark && cp -r "$0/Package.swift" "$0/Sources" "$0/Tests" tidemark && cp -r "$0/Examples/Pantry/Sources" app &&
            cd tidemark && git init -qb main && git add . &&
            git -c user.name=test -c user.email=test@example.com commit -qm copy && cd ../app && swift build >&2
            """
        let build = try scratch.spawn(["sh", "-c", script, Scratch.project])
        try #require(build.wait() == 0, "\(build.errors.suffix(3000))")

        let hub = try scratch.startHub()
        func output(of program: String, input: String = "") throws -> String {
            let run = try scratch.spawn(["app/.build/debug/" + program], input: input, environment: ["HUB": hub.url])
            #expect(run.wait() == 0, "\(program): \(run.errors.prefix(3000))")
            return run.output
        }
        for (name, source) in programs {
            let promised = source.matches(of: /\/\/ Prints: (.*)/).map { $0.1 + "\n" }
            #expect(!promised.isEmpty)
            #expect(try output(of: name) == promised.joined())
        }
        #expect(try output(of: "Classes") == Model(json: Self.awkwardModel).json + "\n")
        #expect(
            try output(of: "Pantry", input: text(of: "Examples/Pantry/commands.txt"))
                == text(of: "Examples/Pantry/expected.txt"))
    }
}

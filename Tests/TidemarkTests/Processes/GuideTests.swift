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

    /// The guide's examples, one after another, are the program of a package that depends on a copy of this one. Since
    /// that takes long to build, its second program holds the classes that `model swift` prints.
    @Test func theGuideRunsInASeparatePackage() throws {
        let scratch = try Scratch()
        let guide = try String(contentsOfFile: Scratch.project + "/docs/library.md", encoding: .utf8)
        let examples = guide.components(separatedBy: "```swift\n").dropFirst().map {
            $0.components(separatedBy: "```")[0]
        }
        try scratch.write(
            "app/Package.swift",
            examples[0].replacing(/url: "[^"]*"/, with: "url: \"file://\(scratch.path("tidemark"))\""))
        try scratch.write("app/Sources/App/main.swift", examples.dropFirst().joined(separator: "\n"))
        let manifest = try String(contentsOfFile: scratch.path("app/Package.swift"), encoding: .utf8)
        try scratch.write(
            "app/Package.swift",
            manifest
                + #"package.targets.append(.executableTarget(name: "Classes", dependencies: [.product(name: "Tidemark", package: "tidemark")]))"#
        )
        try scratch.write(
            "app/Sources/Classes/Model.swift",
            scratch.run("model", "swift", scratch.write("model.json", Self.awkwardModel)).output)
        try scratch.write("app/Sources/Classes/main.swift", "import Tidemark\nprint(try Model(for: modelClasses).json)")
        try scratch.write("app/expenses.json", #"[{"title": "Taxi", "amount": 120, "date": "2026-03-01T09:30:00Z"}]"#)
        let script = """
            mkdir tidemark && cp -r "$0/Package.swift" "$0/Sources" "$0/Tests" tidemark && cd tidemark && git init -qb main && git add . &&
            git -c user.name=test -c user.email=test@example.com commit -qm copy && cd ../app && swift build >&2 && .build/debug/App
            """
        let hub = try scratch.startHub()
        let run = try scratch.spawn(["sh", "-c", script, Scratch.project], environment: ["HUB": hub.url])
        try #require(run.wait() == 0, "\(run.errors.suffix(3000))")
        let promised = examples.joined().matches(of: /\/\/ Prints: (.*)/).map { String($0.1) }
        #expect(promised.count > 5 && run.lines == promised)
        let classes = try scratch.spawn(["app/.build/debug/Classes"])
        #expect(
            try classes.wait() == 0 && classes.output == Model(json: Self.awkwardModel).json + "\n",
            "\(classes.output)\(classes.errors)")
    }
}

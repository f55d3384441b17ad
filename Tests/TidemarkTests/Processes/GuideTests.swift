import Foundation
import Testing

@Suite struct GuideTests {
    /// The guide's examples, one after another, are the program of a package that depends on a copy of this one.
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
    }
}

import Foundation
import Testing
import TidemarkOS

@Suite struct ManualScriptTests {
    /// The page's examples, one after another, are one script. Each line that promises an output must give it.
    @Test(arguments: ["roles.md", "edits.md", "files.md", "field-work.md", "answers.md"])
    func theExamplesOfAPageDoWhatItSays(name: String) throws {
        let scratch = try Scratch()
        let page = try String(contentsOfFile: Scratch.project + "/docs/" + name, encoding: .utf8)
        let examples = page.components(separatedBy: "```sh\n").dropFirst().map { $0.components(separatedBy: "```")[0] }
        let script = examples.joined().replacing("8470", with: String(try freePort()))
        let promised = script.matches(of: /# Prints: (.*)/).map { String($0.1) }
        // Only those lines write to the file that is compared.
        let marked = script.replacing(/(?m)^(.*?)\s+# Prints: .*$/) { "{ \($0.1); } >> printed" }
        let setting =
            "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; PATH=\(Path.folder(of: Scratch.executable)):$PATH\n"
        let run = try scratch.spawn(["bash", "-ec", setting + marked])
        try #require(run.wait() == 0, "\(run.errors)")
        let printed = try String(contentsOfFile: scratch.path("printed"), encoding: .utf8)
        #expect(promised.count >= 5 && printed.split(separator: "\n").map(String.init) == promised)
    }
}

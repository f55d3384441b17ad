import Foundation
import Testing
import TidemarkOS

/// A folder that is removed afterwards, in which the real executable runs.
final class Scratch: Sendable {
    static let executable = Path.folder(of: Path.resolved("/proc/self/exe")) + "/tidemark"
    static let project = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "../../..").standardized
        .path

    let folder = FileManager.default.temporaryDirectory.appending(path: "tm-\(UUID().uuidString.prefix(8))").path
    private let children = Locked<[Child]>([])

    init() throws { try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true) }

    deinit {
        for child in children.current { child.stop(SIGKILL) }
        try? FileManager.default.removeItem(atPath: folder)
    }

    func path(_ name: String) -> String { folder + "/" + name }
    func url(_ name: String) -> URL { URL(filePath: path(name)) }
    func names() throws -> [String] { try FileManager.default.contentsOfDirectory(atPath: folder).sorted() }

    @discardableResult
    func write(_ name: String, _ text: String) throws -> String {
        try Path.createFolder(Path.folder(of: path(name)))
        try Data(text.utf8).write(to: url(name))
        return path(name)
    }

    func spawn(_ command: [String], input: String = "", environment: [String: String] = [:]) throws -> Child {
        let stem = ".io-\(UUID().uuidString)"
        try write(stem + ".in", input)
        let base = ["HOME": folder, "PATH": ProcessInfo.processInfo.environment["PATH"] ?? "/usr/bin:/bin"]
        let child = try Child(command, in: folder, stem: path(stem), environment: base.merging(environment) { $1 })
        children.with { $0.append(child) }
        return child
    }

    func start(_ arguments: String..., environment: [String: String] = [:]) throws -> Child {
        try spawn([Self.executable] + arguments, environment: environment)
    }

    /// Runs `tidemark` to its end and expects this status.
    @discardableResult
    func run(
        _ arguments: String..., input: String = "", environment: [String: String] = [:], status: Int32? = 0,
        sourceLocation: SourceLocation = #_sourceLocation
    ) throws -> Child {
        let child = try spawn([Self.executable] + arguments, input: input, environment: environment)
        let ended = child.wait()
        if let status { #expect(ended == status, "\(arguments): \(child.errors)", sourceLocation: sourceLocation) }
        return child
    }

    /// Starts a hub on a port that the system picks, or on the given one.
    func startHub(port: Int = 0, open: Bool = true, data: String = "hub.db", flags: [String] = []) throws -> (
        process: Child, url: String, port: Int
    ) {
        let arguments =
            ["hub", "serve", "--data", data, "--listen", "127.0.0.1:\(port)"] + flags + (open ? ["--no-auth"] : [])
        let hub = try spawn([Self.executable] + arguments)
        try eventually("the hub listens") { hub.errors.contains("Serving") }
        let match = try #require(hub.errors.firstMatch(of: /https?:\/\/127\.0\.0\.1:(\d+)/))
        return (hub, String(match.0), try #require(Int(match.1)))
    }

    func startDaemon(_ store: String, hub: String? = nil, environment: [String: String] = [:]) throws -> Child {
        let daemon = try spawn(
            [Self.executable, "daemon", "--store", store] + (hub.map { ["--hub", $0] } ?? []), environment: environment)
        try eventually("the daemon listens") { daemon.errors.contains("Serving") }
        return daemon
    }
}

struct GaveUp: Error {
    let what: String
}

/// The limit only ends a test that would hang; nothing here measures speed.
func eventually(_ what: String, _ condition: () throws -> Bool) throws {
    let deadline = monotonicSeconds() + 90
    while try !condition() {
        guard monotonicSeconds() < deadline else { throw GaveUp(what: what) }
        pause(seconds: 0.02)
    }
}

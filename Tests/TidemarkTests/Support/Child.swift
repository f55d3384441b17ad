import Foundation
import TidemarkOS

/// A process whose input and output are files.
final class Child: Sendable {
    let id: pid_t
    private let stem: String
    private let ending = Locked<Int32?>(nil)

    init(_ command: [String], in folder: String, stem: String, environment: [String: String]) throws {
        self.stem = stem
        var actions = posix_spawn_file_actions_t()
        posix_spawn_file_actions_init(&actions)
        defer { posix_spawn_file_actions_destroy(&actions) }
        posix_spawn_file_actions_addopen(&actions, 0, stem + ".in", O_RDONLY, 0)
        posix_spawn_file_actions_addopen(&actions, 1, stem + ".out", O_WRONLY | O_CREAT, 0o600)
        posix_spawn_file_actions_addopen(&actions, 2, stem + ".err", O_WRONLY | O_CREAT, 0o600)
        // The pools' threads block signals, and a child would inherit that.
        var (attributes, none) = (posix_spawnattr_t(), sigset_t())
        posix_spawnattr_init(&attributes)
        posix_spawnattr_setsigmask(&attributes, &none)
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))
        let arguments = (["env", "-C", folder] + command).map { strdup($0) } + [nil]
        let variables = environment.map { strdup("\($0)=\($1)") } + [nil]
        defer { for text in arguments + variables { free(text) } }
        var id: pid_t = 0
        let result = posix_spawn(&id, "/usr/bin/env", &actions, &attributes, arguments, variables)
        guard result == 0 else { throw SystemError(result) }
        self.id = id
    }

    var output: String { text(".out") }
    var data: Data { FileManager.default.contents(atPath: stem + ".out") ?? Data() }
    var errors: String { text(".err") }
    var lines: [String] { output.split(separator: "\n").map(String.init) }

    /// Its exit status, or 128 plus the signal that ended it.
    @discardableResult
    func wait() -> Int32 {
        if let status = ending.current { return status }
        var raw: Int32 = 0
        _ = try? systemCall { waitpid(id, &raw, 0) }
        let status = raw & 0x7F == 0 ? raw >> 8 : 128 + raw & 0x7F
        ending.with { $0 = status }
        return status
    }

    @discardableResult
    func stop(_ signal: Int32 = SIGTERM) -> Int32 {
        if ending.current == nil { kill(id, signal) }
        return wait()
    }

    /// Waits until every thread has been found asleep, or ended, ten times in a row.
    func waitUntilAtRest() throws {
        var looksAtRest = 0
        try eventually("the process is at rest") {
            let threads = try FileManager.default.contentsOfDirectory(atPath: "/proc/\(id)/task")
            // A thread that has just ended has no file.
            let states = threads.compactMap {
                try? String(contentsOfFile: "/proc/\(id)/task/\($0)/stat", encoding: .utf8)
            }
            let isAtRest = states.allSatisfy { $0.contains(") S ") || $0.contains(") Z ") }
            looksAtRest = isAtRest ? looksAtRest + 1 : 0
            return looksAtRest == 10
        }
    }

    private func text(_ suffix: String) -> String {
        String(decoding: FileManager.default.contents(atPath: stem + suffix) ?? Data(), as: UTF8.self)
    }
}

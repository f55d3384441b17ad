import Foundation
import TidemarkOS
import TidemarkService

/// A port on loopback that was free a moment ago.
func freePort() throws -> Int { try Listener(address: "127.0.0.1:0").port }

/// A private PostgreSQL server.
final class Postgres: Sendable {
    private let scratch: Scratch
    private let port: Int
    private let process = Locked<Child?>(nil)

    var url: String { "postgresql://tidemark:secret@127.0.0.1:\(port)/postgres" }

    init() throws {
        (scratch, port) = (try Scratch(), try freePort())
        try start()
    }

    deinit { stop() }

    func start() throws {
        let child = try scratch.spawn([Scratch.project + "/scripts/server", "postgres", "data", String(port)])
        process.with { $0 = child }
        try eventually("PostgreSQL is ready") { child.errors.contains("ready to accept connections") }
    }

    /// Stops it as a crash would.
    func stop() { process.with { $0.take() }?.stop(SIGQUIT) }
}

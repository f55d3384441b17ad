import Foundation
import TidemarkOS
import TidemarkService

/// A port on loopback that was free a moment ago.
func freePort() throws -> Int { try Listener(address: "127.0.0.1:0").port }

/// A private PostgreSQL server.
final class Postgres: Sendable {
    private struct PortTaken: Error {}

    private let scratch: Scratch
    private let port = Locked(0)
    private let process = Locked<Child?>(nil)

    var url: String { "postgresql://tidemark:secret@127.0.0.1:\(port.current)/postgres" }

    init() throws {
        scratch = try Scratch()
        // Another test may take the port while the new cluster is being made.
        for attempt in 1...3 {
            let candidate = try freePort()
            port.with { $0 = candidate }
            do {
                try start()
                return
            } catch is PortTaken where attempt < 3 {
                stop()
            }
        }
    }

    deinit { stop() }

    func start() throws {
        let child = try scratch.spawn([Scratch.project + "/scripts/server", "postgres", "data", String(port.current)])
        process.with { $0 = child }
        try eventually("PostgreSQL is ready") {
            if child.errors.contains("could not bind") { throw PortTaken() }
            return child.errors.contains("ready to accept connections")
        }
    }

    /// Stops it as a crash would.
    func stop() { process.with { $0.take() }?.stop(SIGQUIT) }
}

import TidemarkCore
import TidemarkOS
import TidemarkService

/// Turns the storage's failures into responses. The operator gets the details, which name the hub's files, once for each
/// outage; a client gets only what it can act on.
final class StorageGuard: Sendable {
    private static let secondsBetweenLines: Double = 10

    private let outage: Locked<(isOn: Bool, loggedAt: Double)> = Locked((false, -.infinity))

    func run<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            let result = try body()
            if outage.with({ exchange(&$0.isOn, with: false) }) { Log.write(.info, "The database answers again.") }
            return result
        } catch let error as TidemarkError {
            // On a full disk reads work and writes fail in turn, which would be a new outage at each request.
            let isNews = outage.with { outage in
                guard !outage.isOn, monotonicSeconds() - outage.loggedAt >= Self.secondsBetweenLines else {
                    return false
                }
                outage = (true, monotonicSeconds())
                return true
            }
            if isNews { Log.write(.error, error.message) }
            throw error.code == .diskFull
                ? HTTPResponse.problem(507, "The hub's disk is full. Its operator must free some space.")
                : HTTPResponse.problem(503, "The hub cannot use its database. Its log says why.")
        }
    }
}

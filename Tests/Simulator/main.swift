// Runs random histories on the production store, sync engine and hub.
// Usage: tidemark-simulator equals|chain|edits|files|field|daemons FIRST_SEED COUNT
import Dispatch
import Glibc
import TidemarkOS
import TidemarkSQLite

/// What the histories have come to so far.
struct Tally {
    struct Failure {
        let seed: Int
        let complaint: String
        let log: [String]
    }

    /// The run stops after this many.
    static let maxFailures: Int = 20

    var eventCounts: [String: Int] = [:]
    var failures: [Failure] = []
}

func run<Kind: SimulatedHistory>(_ kind: Kind.Type, seeds: Range<Int>) -> Tally {
    let tally = Locked(Tally())
    DispatchQueue.concurrentPerform(iterations: seeds.count) { offset in
        guard tally.with({ $0.failures.count }) < Tally.maxFailures else { return }
        let seed = seeds.lowerBound + offset
        let history = Kind(seed: seed, logsCells: seeds.count == 1)
        defer { history.world.removeFiles() }
        do {
            try history.run()
            tally.with { $0.eventCounts.merge(history.world.eventCounts, uniquingKeysWith: +) }
        } catch {
            // A long run says so at once, so that the history can be replayed meanwhile.
            if seeds.count > 1 { print("Seed \(seed) fails.") }
            fflush(nil)
            tally.with { $0.failures.append(Tally.Failure(seed: seed, complaint: "\(error)", log: history.world.log)) }
        }
    }
    return tally.current
}

Connection.disableMemoryStatistics()
let kind = CommandLine.arguments.dropFirst().first ?? ""
let numbers = CommandLine.arguments.dropFirst(2).compactMap { Int($0) }
let kinds = ["equals", "chain", "edits", "files", "field", "daemons"]
guard kinds.contains(kind), numbers.count == 2, numbers[1] > 0 else {
    print("Usage: tidemark-simulator equals|chain|edits|files|field|daemons FIRST_SEED COUNT")
    exit(2)
}
let seeds = numbers[0]..<numbers[0] + numbers[1]
let tally =
    switch kind {
    case "chain": run(ChainHistory.self, seeds: seeds)
    case "edits": run(EditsHistory.self, seeds: seeds)
    case "files": run(FilesHistory.self, seeds: seeds)
    case "field": run(FieldHistory.self, seeds: seeds)
    case "daemons": run(DaemonsHistory.self, seeds: seeds)
    default: run(History.self, seeds: seeds)
    }
let failures = tally.failures.sorted { ($0.log.count, $0.seed) < ($1.log.count, $1.seed) }
if let shortest = failures.first {
    print(shortest.log.joined(separator: "\n"))
    print("Seed \(shortest.seed) failed: \(shortest.complaint)")
    for other in failures.dropFirst() {
        print("Seed \(other.seed) failed too: \(other.complaint.prefix { $0 != "\n" })")
    }
    print("Replay it with: make soak KINDS=\(kind) FIRST_SEED=\(shortest.seed) HISTORIES=1")
    exit(1)
}
print(tally.eventCounts.sorted { $0.key < $1.key }.map { "\($0.key) \($0.value)" }.joined(separator: ", "))
print("\(numbers[1]) histories hold")

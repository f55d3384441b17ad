// Runs random histories on the production store, sync engine and hub. Usage: tidemark-simulator FIRST_SEED COUNT
import Glibc
import TidemarkOS
import TidemarkSQLite

Connection.disableMemoryStatistics()
let numbers = CommandLine.arguments.dropFirst().compactMap { Int($0) }
guard numbers.count == 2, numbers[1] > 0 else {
    print("Usage: tidemark-simulator FIRST_SEED COUNT")
    exit(2)
}
var totals: [String: Int] = [:]
for seed in numbers[0]..<numbers[0] + numbers[1] {
    let history = History(seed: seed)
    do {
        try history.run()
    } catch {
        print(
            (history.log + [
                "Seed \(seed) failed: \(error)", "Replay it with: make soak FIRST_SEED=\(seed) HISTORIES=1",
            ]).joined(separator: "\n"))
        history.removeFiles()
        exit(1)
    }
    history.removeFiles()
    totals.merge(history.events, uniquingKeysWith: +)
}
print(totals.sorted { $0.key < $1.key }.map { "\($0.key) \($0.value)" }.joined(separator: ", "))
print("\(numbers[1]) histories hold")

import Foundation
import Tidemark

let usage: String =
    "Commands: buy PLACE PRICE COUNT NAME, use NAME, clear PLACE, undo, redo, reprice PERCENT, tidy, list, find WORDS, worth"
let pantry: Pantry = try await Pantry(file: URL(filePath: CommandLine.arguments.dropFirst().first ?? "pantry.db"))

@MainActor
func run(_ words: [String]) async throws {
    let rest = words.dropFirst().joined(separator: " ")
    switch words.first {
    case "buy":
        guard words.count > 4, let price = Decimal(string: words[2]), let count = Int(words[3]) else {
            return print(usage)
        }
        try await pantry.buy(count, of: words[4...].joined(separator: " "), at: price, for: words[1])
    case "reprice":
        guard let percent = Decimal(string: rest) else { return print(usage) }
        try await pantry.reprice(byPercent: percent)
    case "use": try await pantry.use(rest)
    case "clear": try await pantry.clear(rest)
    case "undo": try await pantry.undo()
    case "redo": try await pantry.redo()
    case "tidy": try await pantry.tidy()
    case "list": pantry.list()
    case "find": try await pantry.find(rest)
    case "worth": try pantry.worth()
    default: print(usage)
    }
}

while let line = readLine() {
    do {
        try await run(line.split(separator: " ").map(String.init))
    } catch let error as TidemarkError {
        print(error)
    }
}

import CLinux
import TidemarkOS

/// A bar on stderr, drawn only on a terminal and only for work that lasts.
final class ProgressBar: Sendable {
    private static let redrawSeconds: Double = 0.1

    private let label: String
    private let drawnAt: Locked<Double> = Locked(monotonicSeconds())

    init?(_ label: String) {
        guard File.standardError.isTerminal, environmentValue("TERM") != "dumb" else { return nil }
        self.label = label
    }

    func show(_ share: Double) {
        drawnAt.with { drawnAt in
            guard monotonicSeconds() - drawnAt >= Self.redrawSeconds else { return }
            drawnAt = monotonicSeconds()
            let columns = Int(tidemark_terminal_columns(File.standardError.descriptor))
            let width = min(max((columns > 0 ? columns : 80) - label.count - 10, 0), 40)
            let share = min(max(share, 0), 1)
            let filled = Int(share * Double(width))
            let bar = String(repeating: "#", count: filled) + String(repeating: "-", count: width - filled)
            Console.writeToError("\r\(label) [\(bar)] \(Int(share * 100))%")
        }
    }

    func clear() { Console.writeToError("\r\u{1B}[K") }
}

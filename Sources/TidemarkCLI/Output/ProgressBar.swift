import CLinux
import TidemarkOS

/// A bar on stderr, drawn only on a terminal and only for work that lasts.
final class ProgressBar: Sendable {
    private static let redrawSeconds: Double = 0.1

    private let label: String
    private let drawnAt: Locked<Double> = Locked(monotonicSeconds())

    /// Returns nil where stderr cannot show a bar.
    init?(_ label: String) {
        guard File.standardError.isTerminal, environmentValue("TERM") != "dumb" else { return nil }
        self.label = label
    }

    /// Lends `work` a way to show its progress, and erases the bar before anything else is printed, an error too.
    static func showing<Result>(_ label: String, _ work: (_ show: (Double) -> Void) throws -> Result) rethrows -> Result
    {
        let bar = ProgressBar(label)
        defer { bar?.clear() }
        return try work { bar?.show($0) }
    }

    /// Draws the bar with this share of the work done, from 0 to 1, unless it was drawn a moment ago.
    func show(_ share: Double) {
        drawnAt.with { drawnAt in
            guard monotonicSeconds() - drawnAt >= Self.redrawSeconds else { return }
            drawnAt = monotonicSeconds()
            let columns = Int(tidemark_terminal_columns(File.standardError.descriptor))
            let lineWidth = columns > 0 ? columns : 80
            let room = lineWidth - label.count - 10
            let width = min(max(room, 0), 40)
            let share = min(max(share, 0), 1)
            let filled = Int(share * Double(width))
            let bar =
                String(repeating: "#", count: filled) + String(repeating: "-", count: width - filled)
            Console.writeToError("\r\(label) [\(bar)] \(Int(share * 100))%\u{1B}[K")
        }
    }

    /// Erases the bar's line.
    func clear() { Console.writeToError("\r\u{1B}[K") }
}

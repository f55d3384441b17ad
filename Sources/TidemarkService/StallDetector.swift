import TidemarkOS

/// Tells work that gets nowhere from work that is idle or merely long, by comparing one check with the next.
package final class StallDetector: Sendable {
    private let busyAt: Locked<Int?> = Locked(nil)

    package init() {}

    /// Whether it was busy at the last check too, with the same count of steps.
    package func isStuck(isBusy: Bool, steps: Int) -> Bool {
        busyAt.with { exchange(&$0, with: isBusy ? steps : nil) } == steps && isBusy
    }
}

import TidemarkBase
import TidemarkStore

/// Tells a person when a store that had objects has met a hub that had others, since two sets of data have then become one.
struct FirstMeeting {
    private var countsAtStart: (pushed: Int, pulled: Int)?

    /// Notes that a hub is new to the store. The counts are those of objects so far.
    mutating func begin(of store: Store, pushed: Int, pulled: Int) throws {
        guard countsAtStart == nil, try store.read({ try !$0.counts().isEmpty }) else { return }
        countsAtStart = (pushed, pulled)
    }

    /// Returns the notice, if one is due.
    mutating func end(pushed: Int, pulled: Int) -> String? {
        guard let start = countsAtStart.take(), pulled > start.pulled else { return nil }
        return "This store has met this hub for the first time, and both had objects. They are merged: "
            + "\((pushed - start.pushed).grouped) went to the hub, and \((pulled - start.pulled).grouped) came from it."
    }
}

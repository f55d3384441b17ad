/// Some indexes, which mostly come in runs.
package struct IndexRanges: Equatable, Sendable {
    /// For each run, its first index and the one after its last, in ascending order.
    package private(set) var bounds: [Int] = []

    package init() {}

    /// Nil unless the bounds ascend, and come in pairs.
    package init?(bounds: [Int]) {
        guard bounds.count.isMultiple(of: 2), zip(bounds, bounds.dropFirst()).allSatisfy(<) else { return nil }
        self.bounds = bounds
    }

    /// Adds an index that is greater than all before it.
    package mutating func append(_ index: Int) {
        if bounds.last == index { bounds.removeLast() } else { bounds.append(index) }
        bounds.append(index + 1)
    }

    package func contains(_ index: Int) -> Bool {
        var low = 0
        var high = bounds.count
        while low < high {
            let middle = (low + high) / 2
            if bounds[middle] <= index { low = middle + 1 } else { high = middle }
        }
        // Inside a run, an odd number of bounds has been passed.
        return !low.isMultiple(of: 2)
    }
}

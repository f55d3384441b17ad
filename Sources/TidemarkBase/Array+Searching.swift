extension Array {
    /// How many elements pass a test, given that those all come before the others.
    @inlinable
    package func countOfFirstElements(where passes: (Element) -> Bool) -> Int {
        var range = 0..<count
        while !range.isEmpty {
            let middle = range.lowerBound + range.count / 2
            range = passes(self[middle]) ? middle + 1..<range.upperBound : range.lowerBound..<middle
        }
        return range.lowerBound
    }
}

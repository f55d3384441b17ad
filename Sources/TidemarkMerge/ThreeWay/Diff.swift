/// Finds the fewest insertions and removals that turn one sequence into another, by the algorithm of Myers (1986).
///
/// It follows the diagonals of the grid of the two sequences. After each round it knows, for each diagonal, how far that many
/// edits can get along it. The standard library's `difference(from:)` does the same without a bound on time or memory.
struct Diff {
    /// A stretch of the old sequence, and the stretch of the new one that stands in its place.
    struct Hunk {
        var old: Range<Int>
        var new: Range<Int>
    }

    /// The rounds are kept, in room that grows with the square of this number.
    private static let maxEdits: Int = 2000

    /// It bounds all comparisons together.
    private var stepsLeft: Int = 30_000_000

    /// The hunks in order, or nil if the sequences differ too much to compare.
    mutating func hunks(from old: [Int], to new: [Int]) -> [Hunk]? {
        // By round, how much of the old sequence is used up on the diagonals -round, -round + 2 and so on.
        var rounds: [[Int32]] = []
        for edits in 0...Self.maxEdits {
            var reached = [Int32](repeating: 0, count: edits + 1)
            for index in 0...edits {
                let diagonal = 2 * index - edits
                let start = rounds.last.map { Self.entry(to: index, after: $0).position } ?? 0
                var position = start
                while position < old.count, position - diagonal < new.count, old[position] == new[position - diagonal] {
                    position += 1
                }
                stepsLeft -= 1 + position - start
                guard stepsLeft > 0 else { return nil }
                if position >= old.count, position - diagonal >= new.count {
                    return Self.hunks(endingAt: index, after: rounds)
                }
                reached[index] = Int32(position)
            }
            rounds.append(reached)
        }
        return nil
    }

    /// Where one more edit comes onto a diagonal: by an insertion from the one above, or by a removal from the one below.
    private static func entry(to index: Int, after previous: [Int32]) -> (position: Int, isInsertion: Bool) {
        let isInsertion = index == 0 || index < previous.count && previous[index - 1] < previous[index]
        return (isInsertion ? Int(previous[index]) : Int(previous[index - 1]) + 1, isInsertion)
    }

    /// Walks back through the rounds, and joins the edits that touch.
    private static func hunks(endingAt last: Int, after rounds: [[Int32]]) -> [Hunk] {
        var hunks: [Hunk] = []
        var index = last
        for previous in rounds.reversed() {
            let (oldEnd, isInsertion) = entry(to: index, after: previous)
            let newEnd = oldEnd - (2 * index - previous.count)
            var hunk = Hunk(
                old: (isInsertion ? oldEnd : oldEnd - 1)..<oldEnd, new: (isInsertion ? newEnd - 1 : newEnd)..<newEnd)
            if let next = hunks.last, next.old.lowerBound == oldEnd {
                hunk.old = hunk.old.lowerBound..<next.old.upperBound
                hunk.new = hunk.new.lowerBound..<next.new.upperBound
                hunks.removeLast()
            }
            hunks.append(hunk)
            if !isInsertion { index -= 1 }
        }
        return hunks.reversed()
    }
}

import TidemarkBase

/// Merges two edits of one text: by lines, and by words where both have changed the same lines.
///
/// Each edit is compared with the text that both started from. Changes with only blanks between them form a *passage*, since
/// a comparison may put one and the same change on either side of a blank. A passage that one edit has changed is taken from
/// that edit, and one that both have changed alike is taken once. The rest is looked at more closely, and whatever is then
/// still in doubt ends the merge. So does a result that has something twice which both edits have moved or added.
struct TextMerge {
    private enum Unit {
        case line, word

        func pieces(of text: Bytes) -> [Bytes] {
            self == .line ? TextPieces.lines(of: text) : TextPieces.words(of: text)
        }
    }

    /// What one edit has put in place of a stretch of the base's pieces.
    private struct Change {
        let range: Range<Int>
        let pieces: ArraySlice<Bytes>
        let isMine: Bool
    }

    private struct Passage {
        var range: Range<Int>
        var changes: [Change]

        /// The passage with some of its changes, which must not overlap.
        func text(of base: [Bytes], with isWanted: (Change) -> Bool) -> Bytes {
            var text: [UInt8] = []
            var next = range.lowerBound
            for change in changes where isWanted(change) {
                text.append(pieces: base[next..<change.range.lowerBound])
                text.append(pieces: change.pieces)
                next = change.range.upperBound
            }
            text.append(pieces: base[next..<range.upperBound])
            return Bytes(text)
        }

        /// Whether one edit has made every change that the other has.
        func hasAllChanges(inMine: Bool) -> Bool {
            let made = changes.filter { $0.isMine == inMine }
            let piecesByRange = Dictionary(made.map { ($0.range, $0.pieces) }) { first, _ in first }
            return changes.allSatisfy { piecesByRange[$0.range] == $0.pieces }
        }
    }

    private var diff: Diff = Diff()

    /// Nil if both changed the same part, or if they differ too much to compare.
    static func merge(_ mine: Bytes, with theirs: Bytes, from base: Bytes) -> Bytes? {
        // With a line feed at the end of each, adding a line does not change the one before it.
        func closed(_ text: Bytes) -> Bytes { Bytes(Array(text) + [UInt8(ascii: "\n")]) }
        var merge = TextMerge()
        guard let merged = merge.merge(closed(mine), closed(theirs), from: closed(base), by: .line) else { return nil }
        guard merged.last == UInt8(ascii: "\n") else { return nil }
        for unit in [Unit.line, .word] where doubles(unit, in: merged, of: closed(mine), closed(theirs), closed(base)) {
            return nil
        }
        return merged.slice(0..<merged.count - 1)
    }

    private mutating func merge(_ mine: Bytes, _ theirs: Bytes, from text: Bytes, by unit: Unit) -> Bytes? {
        let base = unit.pieces(of: text)
        guard let myChanges = changes(from: base, to: unit.pieces(of: mine), isMine: true),
            let theirChanges = changes(from: base, to: unit.pieces(of: theirs), isMine: false)
        else { return nil }
        var merged: [UInt8] = []
        var next = 0
        for passage in Self.passages(of: myChanges + theirChanges, in: base) {
            guard let text = merge(passage, of: base, by: unit) else { return nil }
            merged.append(pieces: base[next..<passage.range.lowerBound])
            merged.append(bytes: text)
            next = passage.range.upperBound
        }
        merged.append(pieces: base[next...])
        return Bytes(merged)
    }

    private mutating func merge(_ passage: Passage, of base: [Bytes], by unit: Unit) -> Bytes? {
        let original = passage.text(of: base) { _ in false }
        let mine = passage.text(of: base, with: \.isMine)
        let theirs = passage.text(of: base) { !$0.isMine }
        if mine == theirs || theirs == original || passage.hasAllChanges(inMine: true) { return mine }
        if mine == original || passage.hasAllChanges(inMine: false) { return theirs }
        if Self.areIndependent(passage.changes, in: base, by: unit) { return passage.text(of: base) { _ in true } }
        return unit == .line ? merge(mine, theirs, from: original, by: .word) : nil
    }

    private mutating func changes(from base: [Bytes], to edited: [Bytes], isMine: Bool) -> [Change]? {
        var numbers: [Bytes: Int] = [:]
        func number(of piece: Bytes) -> Int {
            if let known = numbers[piece] { return known }
            numbers[piece] = numbers.count
            return numbers.count - 1
        }
        let hunks = diff.hunks(from: base.map(number), to: edited.map(number))
        return hunks?.map { Change(range: $0.old, pieces: edited[$0.new], isMine: isMine) }
    }

    private static func passages(of changes: [Change], in base: [Bytes]) -> [Passage] {
        let inOrder = changes.sorted {
            ($0.range.lowerBound, $0.range.upperBound) < ($1.range.lowerBound, $1.range.upperBound)
        }
        var passages: [Passage] = []
        for change in inOrder {
            guard let last = passages.indices.last, isBlank(from: passages[last].range.upperBound, to: change, in: base)
            else {
                passages.append(Passage(range: change.range, changes: [change]))
                continue
            }
            let range = passages[last].range
            passages[last].range = range.lowerBound..<max(range.upperBound, change.range.upperBound)
            passages[last].changes.append(change)
        }
        return passages
    }

    private static func isBlank(from end: Int, to change: Change, in base: [Bytes]) -> Bool {
        base[end..<max(end, change.range.lowerBound)].allSatisfy(TextPieces.isBlank)
    }

    /// Whether the changes of a passage can all be made: none overlaps another, no two insert at one place, and the two edits
    /// have put in nothing alike.
    private static func areIndependent(_ changes: [Change], in base: [Bytes], by unit: Unit) -> Bool {
        for (first, second) in zip(changes, changes.dropFirst()) {
            if second.range.lowerBound < first.range.upperBound { return false }
            guard first.isMine != second.isMine else { continue }
            if first.range.isEmpty, second.range.isEmpty { return false }
            let areAdjacent = second.range.lowerBound == first.range.upperBound
            if unit == .word, areAdjacent, !canFollow(first, with: second) { return false }
        }
        func newPieces(isMine: Bool) -> Set<Bytes> {
            Set(changes.filter { $0.isMine == isMine }.flatMap(\.pieces).filter { !TextPieces.isBlank($0) })
        }
        return newPieces(isMine: true).isDisjoint(with: newPieces(isMine: false))
    }

    /// Whether the words of two changes stay apart when nothing stands between them.
    private static func canFollow(_ first: Change, with second: Change) -> Bool {
        guard let last = first.pieces.last, let next = second.pieces.first else { return false }
        return TextPieces.words(of: Bytes(Array(last) + next)).count == 2
    }

    /// Both edits may have moved the same words, or added the same line, to different places. A line that the base has several
    /// times, such as a rule or a bracket, is meant to repeat.
    private static func doubles(_ unit: Unit, in merged: Bytes, of mine: Bytes, _ theirs: Bytes, _ base: Bytes) -> Bool
    {
        func counts(_ text: Bytes) -> [Bytes: Int] {
            Dictionary(
                unit.pieces(of: text).lazy.filter { !TextPieces.isBlank($0) }.map { ($0, 1) }, uniquingKeysWith: +)
        }
        let inBase = counts(base)
        let inMine = counts(mine)
        let inTheirs = counts(theirs)
        return counts(merged).contains { piece, count in
            guard count > max(inMine[piece] ?? 1, inTheirs[piece] ?? 1) else { return false }
            let wasOnlyMoved = inMine[piece] == inBase[piece] && inTheirs[piece] == inBase[piece]
            return wasOnlyMoved || unit == .line && inBase[piece] ?? 0 < 2
        }
    }
}

extension [UInt8] {
    fileprivate mutating func append(pieces: ArraySlice<Bytes>) {
        for piece in pieces { append(bytes: piece) }
    }
}

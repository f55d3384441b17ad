extension String {
    /// The text with control and direction-changing characters escaped, so that it stays text in a terminal or a log.
    package func printable(keepingLines: Bool = false) -> String {
        var result = ""
        for scalar in unicodeScalars {
            switch scalar.value {
            case 0x0A where keepingLines: result.unicodeScalars.append(scalar)
            case 0..<0x20, 0x7F...0x9F, 0x2028...0x202E, 0x2066...0x2069: result += scalar.escaped(asASCII: true)
            default: result.unicodeScalars.append(scalar)
            }
        }
        return result
    }

    /// A user's text for a message: printable and of bounded length.
    package var excerpt: String {
        let head = String(String.UnicodeScalarView(unicodeScalars.prefix(80)))
        return head.printable() + (head.utf8.count < utf8.count ? "…" : "")
    }

    /// The excerpt in single quotes.
    package var quoted: String { "'\(excerpt)'" }

    /// " Did you mean 'x'?" for the candidate that this looks like a misspelling of, else nothing.
    package func suggestion(among candidates: some Sequence<String>) -> String {
        let typed = Array(lowercased().utf8.prefix(64))
        var ranked = candidates.map { name in
            (distance: editDistance(typed, Array(name.lowercased().utf8.prefix(64))), name: name)
        }
        ranked.sort { ($0.distance, $0.name) < ($1.distance, $1.name) }
        let maxDistance = Swift.max(1, (typed.count + 1) / 3)
        var match = ranked.first { $0.distance <= maxDistance }
        if match == nil, typed.count > 3 {
            match = ranked.first { $0.name.lowercased().utf8.starts(with: typed) }
        }
        guard let match else { return "" }
        return " Did you mean \(match.name.quoted)?"
    }

    /// The text without spaces, tabs and line ends around it.
    package var trimmed: String {
        guard let start = firstIndex(where: { !$0.isWhitespace }),
            let end = lastIndex(where: { !$0.isWhitespace })
        else { return "" }
        return String(self[start...end])
    }
}

/// Insertions, deletions, replacements and swaps of neighbours each count one.
private func editDistance(_ left: [UInt8], _ right: [UInt8]) -> Int {
    var rows = [Array(0...right.count)]
    for (row, byte) in left.enumerated() {
        var next = [row + 1]
        for (column, other) in right.enumerated() {
            let deletion = rows[row][column + 1] + 1
            let insertion = next[column] + 1
            let replacement = rows[row][column] + (byte == other ? 0 : 1)
            var cost = min(deletion, insertion, replacement)
            if row > 0, column > 0, byte == right[column - 1], left[row - 1] == other {
                cost = min(cost, rows[row - 1][column - 1] + 1)
            }
            next.append(cost)
        }
        rows.append(next)
    }
    return rows[left.count][right.count]
}

extension Bytes {
    package var quoted: String { slice(0..<Swift.min(count, 400)).string.quoted }
}

extension Int {
    /// The number with commas between thousands.
    package var grouped: String {
        let digits = Array(String(magnitude))
        var text = self < 0 ? "-" : ""
        for (index, digit) in digits.enumerated() {
            let startsGroup = index > 0 && (digits.count - index) % 3 == 0
            if startsGroup { text.append(",") }
            text.append(digit)
        }
        return text
    }

    /// This many seconds, in the largest unit of which there are two or more.
    package var asSpan: String {
        let units: [(seconds: Int, name: String)] = [(86_400, "day"), (3600, "hour"), (60, "minute")]
        guard let unit = units.first(where: { self >= 2 * $0.seconds }) else {
            return counting("second")
        }
        return (self / unit.seconds).counting(unit.name)
    }

    /// "1 object" or "1,200 objects".
    package func counting(_ noun: String, plural: String? = nil) -> String {
        "\(grouped) \(self == 1 ? noun : plural ?? noun + "s")"
    }
}

extension String {
    /// The text with a capital first letter, to begin a sentence with.
    package var asSentence: String { prefix(1).uppercased() + dropFirst() }
}

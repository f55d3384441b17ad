import TidemarkBase

/// A length of time as people write it in rules and flags, such as `30d`, `12 hours` or `2w`.
package struct Age: Equatable, Sendable, CustomStringConvertible {
    private struct Unit {
        let seconds: Int
        /// The first is the one that is written.
        let spellings: [String]
    }

    /// What the initialiser takes, in words for a person.
    package static let expectation: String = "a whole number with a unit of s, min, h, d or w, such as 30d"

    /// A lone `m` is left out, since it could mean minutes or months.
    private static let units: [Unit] = [
        Unit(seconds: 86_400, spellings: ["d", "day", "days"]),
        Unit(seconds: 3600, spellings: ["h", "hour", "hours"]),
        Unit(seconds: 60, spellings: ["min", "minute", "minutes"]),
        Unit(seconds: 1, spellings: ["s", "second", "seconds"]),
        Unit(seconds: 604_800, spellings: ["w", "week", "weeks"]),
    ]
    /// A thousand years, which leaves room to add an age to any date.
    private static let maxSeconds: Int = 1000 * 365 * 86_400

    package let seconds: Int

    package init?(_ text: String) {
        let spelling = text.trimmed.lowercased()
        let digits = spelling.prefix { $0.isASCII && $0.isNumber }
        let unitName = String(spelling.dropFirst(digits.count)).trimmed
        guard let count = Int(digits), let unit = Self.units.first(where: { $0.spellings.contains(unitName) }) else {
            return nil
        }
        guard (1...Self.maxSeconds / unit.seconds).contains(count) else { return nil }
        seconds = count * unit.seconds
    }

    package var description: String {
        guard let unit = Self.units.first(where: { seconds.isMultiple(of: $0.seconds) }) else { return "\(seconds)s" }
        return "\(seconds / unit.seconds)\(unit.spellings[0])"
    }
}

extension Instant {
    /// The moment at which something of this date has reached an age.
    package func adding(_ age: Age) -> Instant {
        Instant(microseconds: microseconds + age.seconds * 1_000_000)
    }
}

/// A moment, in microseconds since 1970 UTC.
package struct Instant: Hashable, Comparable, Sendable {
    package var microseconds: Int

    package init(microseconds: Int) { self.microseconds = microseconds }

    package static func < (left: Instant, right: Instant) -> Bool { left.microseconds < right.microseconds }

    package func seconds(since other: Instant) -> Double {
        (Double(microseconds) - Double(other.microseconds)) / 1e6
    }

    package var wholeSeconds: Instant { Instant(microseconds: microseconds - microseconds % 1_000_000) }

    /// RFC 3339 in UTC, with a fraction only when it is not zero.
    package var rfc3339: String {
        let (seconds, fraction) = Self.floorDivide(microseconds, by: 1_000_000)
        let (days, time) = Self.floorDivide(seconds, by: 86_400)
        let (year, month, day) = Self.civil(daysSince1970: days)
        var text = [UInt8](capacity: 27)
        func add(_ number: Int, digits: Int, then separator: Unicode.Scalar?) {
            let written = String(number).utf8
            text.append(contentsOf: repeatElement(0x30, count: max(0, digits - written.count)))
            text.append(contentsOf: written)
            if let separator { text.append(UInt8(ascii: separator)) }
        }
        add(year, digits: 4, then: "-")
        add(month, digits: 2, then: "-")
        add(day, digits: 2, then: "T")
        add(time / 3600, digits: 2, then: ":")
        add(time / 60 % 60, digits: 2, then: ":")
        add(time % 60, digits: 2, then: fraction == 0 ? nil : ".")
        if fraction != 0 {
            add(fraction, digits: 6, then: nil)
            while text.last == 0x30 { text.removeLast() }
        }
        text.append(UInt8(ascii: "Z"))
        return String(decoding: text, as: UTF8.self)
    }

    private static func floorDivide(_ number: Int, by divisor: Int) -> (quotient: Int, remainder: Int) {
        let (quotient, remainder) = number.quotientAndRemainder(dividingBy: divisor)
        return remainder < 0 ? (quotient - 1, remainder + divisor) : (quotient, remainder)
    }

    /// Counts in 400-year eras of years that start in March, which puts the leap day last.
    private static func civil(daysSince1970 days: Int) -> (year: Int, month: Int, day: Int) {
        let (era, dayOfEra) = floorDivide(days + 719_468, by: 146_097)
        let yearOfEra = (dayOfEra - dayOfEra / 1460 + dayOfEra / 36_524 - dayOfEra / 146_096) / 365
        let dayOfYear = dayOfEra - (365 * yearOfEra + yearOfEra / 4 - yearOfEra / 100)
        let monthsSinceMarch = (5 * dayOfYear + 2) / 153
        let month = (monthsSinceMarch + 2) % 12 + 1
        return (era * 400 + yearOfEra + (month <= 2 ? 1 : 0), month, dayOfYear - (153 * monthsSinceMarch + 2) / 5 + 1)
    }
}

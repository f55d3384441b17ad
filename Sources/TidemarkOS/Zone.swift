import TidemarkBase

/// A time zone of the system's database, read from its file as RFC 8536 describes it.
///
/// The C library knows only one zone for a whole process, and a daemon answers for several at once.
package struct Zone: Sendable {
    /// When daylight saving starts or ends each year, as in `M3.5.0/2`.
    private struct YearlyChange {
        let month: Int
        /// From 1 to 5, which is the last.
        let week: Int
        let weekday: Int
        let localSeconds: Int

        func unixSeconds(in year: Int, offset: Int) -> Int {
            func days(toMonth month: Int) -> Int {
                let start = Bytes(
                    "\(year + (month - 1) / 12)-\(String(100 + (month - 1) % 12 + 1).dropFirst())-01T00:00:00Z")
                return (Instant(iso8601: start)?.unixSeconds ?? 0) / 86_400
            }
            let first = days(toMonth: month)
            // The first day of 1970 was a Thursday.
            var day = first + ((weekday - first - 4) % 7 + 7) % 7 + 7 * (week - 1)
            if day >= days(toMonth: month + 1) { day -= 7 }
            return day * 86_400 + localSeconds - offset
        }
    }

    private static let folder: String = "/usr/share/zoneinfo/"

    private var firstOffset: Int = 0
    private var changes: [(unixSeconds: Int, offset: Int)] = []
    /// What holds after the last of those.
    private var daylightSaving: (standard: Int, saving: Int, start: YearlyChange, end: YearlyChange)?

    /// It takes a name such as `Europe/Oslo`, `UTC`, or an offset such as `+05:30`.
    package init(named name: String) throws(TidemarkError) {
        if name.uppercased() == "UTC" { return }
        if name.first == "+" || name.first == "-", let midnight = Instant(iso8601: Bytes("1970-01-01T00:00:00" + name))
        {
            firstOffset = -midnight.unixSeconds
            return
        }
        let isName =
            name.first != "/" && name.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) || "/_+-".contains($0) }
        guard isName, let file = try? File(path: Self.folder + name).readAll(limit: 1 << 20), read(file) else {
            throw TidemarkError(
                .usage,
                "There is no time zone \(name.quoted). Write one like Europe/Oslo, which takes the package tzdata, or +05:30."
            )
        }
    }

    /// How many seconds its clocks are ahead of UTC at a moment.
    package func offset(at instant: Instant) -> Int {
        let seconds = (instant.microseconds - (instant.microseconds < 0 ? 999_999 : 0)) / 1_000_000
        var passed = 0..<changes.count
        while !passed.isEmpty {
            let middle = passed.lowerBound + passed.count / 2
            passed =
                changes[middle].unixSeconds <= seconds ? middle + 1..<passed.upperBound : passed.lowerBound..<middle
        }
        guard passed.lowerBound == changes.count, let rule = daylightSaving, let year = Int(instant.rfc3339.prefix(4))
        else {
            return passed.lowerBound == 0 ? firstOffset : changes[passed.lowerBound - 1].offset
        }
        let start = rule.start.unixSeconds(in: year, offset: rule.standard)
        let end = rule.end.unixSeconds(in: year, offset: rule.saving)
        let isSaving = start < end ? (start..<end).contains(seconds) : !(end..<start).contains(seconds)
        return isSaving ? rule.saving : rule.standard
    }

    /// Returns false unless it is a file of version 2 or later.
    private mutating func read(_ file: Bytes) -> Bool {
        func number(at start: Int, bytes: Int) -> Int {
            let bits = file.dropFirst(start).prefix(bytes).reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
            return Int(truncatingIfNeeded: bits << (64 - 8 * bytes)) >> (64 - 8 * bytes)
        }
        func counts(at header: Int) -> [Int] { (0..<6).map { max(number(at: header + 20 + 4 * $0, bytes: 4), 0) } }
        // The data comes twice, first with times of four bytes.
        let second = 44 + zip(counts(at: 0), [1, 1, 8, 5, 6, 1]).reduce(0) { $0 + $1.0 * $1.1 }
        let count = counts(at: second)[3]
        let types = second + 44 + 9 * count
        guard file.dropFirst(second).starts(with: "TZif".utf8), types < file.count else { return false }
        firstOffset = number(at: types, bytes: 4)
        changes = (0..<count).map { index in
            (
                number(at: second + 44 + 8 * index, bytes: 8),
                number(at: types + 6 * Int(file[types - count + index]), bytes: 4)
            )
        }
        readRule(String(decoding: file.split(separator: 0x0A).last ?? file[..<0], as: UTF8.self))
        return true
    }

    /// Reads the file's last line, such as `CET-1CEST,M3.5.0,M10.5.0/3`. Its offsets count westward.
    private mutating func readRule(_ text: String) {
        func seconds(_ text: Substring) -> Int {
            let magnitude = zip(text.drop { !$0.isNumber }.split(separator: ":"), [3600, 60, 1]).reduce(0) {
                $0 + (Int($1.0) ?? 0) * $1.1
            }
            return text.first == "-" ? -magnitude : magnitude
        }
        func change(_ text: Substring) -> YearlyChange? {
            guard let (_, month, week, day, time) = text.wholeMatch(of: /M(\d\d?)\.(\d)\.(\d)(?:\/(.+))?/)?.output
            else { return nil }
            return YearlyChange(
                month: Int(month) ?? 1, week: Int(week) ?? 1, weekday: Int(day) ?? 0,
                localSeconds: time.map(seconds) ?? 7200)
        }
        let parts = text.split(separator: ",")
        guard parts.count == 3, let start = change(parts[1]), let end = change(parts[2]) else { return }
        let offsets = parts[0].replacing(/<[^>]*>|[A-Za-z]+/, with: " ").split(separator: " ").map { -seconds($0) }
        guard let standard = offsets.first else { return }
        daylightSaving = (standard, offsets.dropFirst().first ?? standard + 3600, start, end)
    }
}

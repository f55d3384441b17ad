/// An attribute's range, length and pattern. It is `Sendable` because a `Regex` is safe to share once it has matched.
package final class AttributeChecks: @unchecked Sendable {
    private let spec: PropertySpec
    private let type: AttributeType
    private let min: SQLValue?
    private let max: SQLValue?
    private let pattern: Regex<AnyRegexOutput>?
    package let isEmpty: Bool

    init(_ spec: PropertySpec, type: AttributeType) throws {
        self.spec = spec
        self.type = type
        min = spec.min.flatMap { type.read($0.json)?.column }
        max = spec.max.flatMap { type.read($0.json)?.column }
        pattern = try spec.pattern.map { try Regex($0) }
        // What the engine does not support shows only at the first match.
        _ = try pattern?.wholeMatch(in: "")
        isEmpty = min == nil && max == nil && spec.minLength == nil && spec.maxLength == nil && pattern == nil
    }

    var isUnsatisfiable: Bool {
        if let min, let max, type.compare(min, max) > 0 { return true }
        return spec.minLength ?? 0 > spec.maxLength ?? .max
    }

    /// The first rule that a value, which is not null, breaks.
    package func failure(of value: SQLValue) -> (kind: ValidationFailure.Kind, rule: String)? {
        if let min, type.compare(value, min) < 0 { return (.range, "must be at least \(spec.min ?? .null)") }
        if let max, type.compare(value, max) > 0 { return (.range, "must be at most \(spec.max ?? .null)") }
        if spec.minLength != nil || spec.maxLength != nil {
            // A code point has one to four bytes, so most texts need no counting.
            let bytes = value.text?.count ?? 0
            if type != .binary, pattern == nil, bytes <= spec.maxLength ?? .max, (bytes + 3) / 4 >= spec.minLength ?? 0
            {
                return nil
            }
            // Code points, since what counts as one character changes with the version of Unicode.
            let (length, unit) =
                if case .blob(let bytes) = value { (bytes.count, "byte") } else {
                    (value.text?.count { $0 & 0xC0 != 0x80 } ?? 0, "character")
                }
            if let least = spec.minLength, length < least {
                return (.length, "must have at least \(least.counting(unit))")
            }
            if let most = spec.maxLength, length > most { return (.length, "must have at most \(most.counting(unit))") }
        }
        if let pattern, let text = value.text, (try? pattern.wholeMatch(in: text.string)) == nil {
            return (.pattern, "must match \((spec.pattern ?? "").quoted)")
        }
        return nil
    }
}

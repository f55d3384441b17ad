import FoundationEssentials
import TidemarkBase
import TidemarkModel

// The `#Predicate` macro knows these three methods of strings, but Foundation on Linux has no expressions for them.

/// `localizedStandardContains` in a `#Predicate`. Programs never name this type.
public struct _ContainsIgnoringAccents<Text: PredicateExpression, Part: PredicateExpression>: PredicateExpression
where Text.Output == String, Part.Output == String {
    fileprivate let text: Text
    fileprivate let part: Part

    /// Whether the text contains the part, whatever the case and accents. As in Foundation, none contains an empty one.
    public func evaluate(_ bindings: PredicateBindings) throws -> Bool {
        let wanted = try part.evaluate(bindings)
        let whole = try text.evaluate(bindings)
        return !wanted.isEmpty
            && Comparison.containsIgnoringAccents.holds(SQLValue(whole), SQLValue(wanted), as: .string)
    }
}

/// `caseInsensitiveCompare` or `localizedCompare` in a `#Predicate`. Programs never name this type.
public struct _TextComparison<Left: PredicateExpression, Right: PredicateExpression>: PredicateExpression
where Left.Output == String, Right.Output == String {
    fileprivate let left: Left
    fileprivate let right: Right
    fileprivate let ignoresCase: Bool

    /// How the two are ordered.
    public func evaluate(_ bindings: PredicateBindings) throws -> ComparisonResult {
        compare(try left.evaluate(bindings), try right.evaluate(bindings))
    }

    /// With no locale, `localizedCompare` goes by the letters, and only then by their case and accents.
    private func compare(_ left: String, _ right: String) -> ComparisonResult {
        func keys(_ text: String) -> (Bytes, Bytes) {
            ignoresCase ? (Bytes(text.lowercased()), "") : (Bytes(text).withoutCaseAndAccents, Bytes(text))
        }
        if keys(left) == keys(right) { return .orderedSame }
        return keys(left) < keys(right) ? .orderedAscending : .orderedDescending
    }
}

extension _ContainsIgnoringAccents: StandardPredicateExpression
where Text: StandardPredicateExpression, Part: StandardPredicateExpression {}
extension _ContainsIgnoringAccents: Codable where Text: Codable, Part: Codable {}
extension _ContainsIgnoringAccents: Sendable where Text: Sendable, Part: Sendable {}

extension _TextComparison: StandardPredicateExpression
where Left: StandardPredicateExpression, Right: StandardPredicateExpression {}
extension _TextComparison: Codable where Left: Codable, Right: Codable {}
extension _TextComparison: Sendable where Left: Sendable, Right: Sendable {}

extension _ContainsIgnoringAccents: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        let isEmpty = try translator.compare(part, .equal, PredicateExpressions.Value(""))
        return .all([.not(isEmpty), try translator.compare(text, .containsIgnoringAccents, part)])
    }
}

extension _TextComparison: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.combining(left, right, named: "A comparison of text", compare)
    }
}

// swift-format-ignore: AlwaysUseLowerCamelCase
/// The `#Predicate` macro calls these by their names.
extension PredicateExpressions {
    /// Makes `text.localizedStandardContains(part)`.
    @_disfavoredOverload
    public static func build_localizedStandardContains<Text, Part>(_ text: Text, _ part: Part)
        -> _ContainsIgnoringAccents<Text, Part>
    {
        _ContainsIgnoringAccents(text: text, part: part)
    }

    /// Makes `left.caseInsensitiveCompare(right)`.
    @_disfavoredOverload
    public static func build_caseInsensitiveCompare<Left, Right>(_ left: Left, _ right: Right) -> _TextComparison<
        Left, Right
    > {
        _TextComparison(left: left, right: right, ignoresCase: true)
    }

    /// Makes `left.localizedCompare(right)`.
    @_disfavoredOverload
    public static func build_localizedCompare<Left, Right>(_ left: Left, _ right: Right) -> _TextComparison<Left, Right>
    {
        _TextComparison(left: left, right: right, ignoresCase: false)
    }
}

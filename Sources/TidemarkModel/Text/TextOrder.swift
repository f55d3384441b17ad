import TidemarkBase

/// How a sort orders text. No order depends on a locale, so every device gives the same one.
public enum TextOrder: Int, Sendable {
    /// By code point, so that `Z` comes before `a`. Only this order can use an index.
    case bytes
    /// By code point once case and accents are folded.
    case caseInsensitive
    /// The same, with runs of digits as numbers: `item9` comes before `item10`.
    case natural

    /// What is compared in place of a value. Only text differs from itself.
    package func key(for value: SQLValue) -> SQLValue {
        guard self != .bytes, let text = value.text else { return value }
        return .blob(self == .natural ? text.naturalSortKey : text.withoutCaseAndAccents)
    }
}

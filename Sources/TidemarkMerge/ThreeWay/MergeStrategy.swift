import TidemarkBase

/// How edits of one attribute combine when devices make them at once. Without one, the last writer wins.
public enum MergeStrategy: String, CaseIterable, Sendable {
    /// For an integer or a decimal: every add counts.
    case counter
    /// For a string: edits of different lines or words all stay.
    case text
    /// For JSON: edits of different members all stay.
    case fields

    /// Larger values are not compared, and the last writer wins.
    package static let maxComparedBytes: Int = 1 << 20

    /// The JSON value that has both edits of `base`, or nil if they changed the same part or cannot be compared.
    package func merging(_ mine: Bytes, with theirs: Bytes, from base: Bytes) -> Bytes? {
        guard max(base.count, mine.count, theirs.count) <= Self.maxComparedBytes else { return nil }
        if mine == theirs || theirs == base { return mine }
        if mine == base { return theirs }
        switch self {
        case .counter:
            return nil
        case .text:
            guard base.isString, mine.isString, theirs.isString else { return nil }
            return TextMerge.merge(mine.unquoted, with: theirs.unquoted, from: base.unquoted)?.jsonString
        case .fields:
            var merge = FieldsMerge()
            return try? merge.merge(objects: mine, theirs, from: base.isNull ? nil : base)
        }
    }
}

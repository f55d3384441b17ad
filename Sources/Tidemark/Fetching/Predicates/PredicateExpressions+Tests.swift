import FoundationEssentials
import TidemarkModel

extension PredicateExpressions.Conjunction: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        .all([try translator.truth(lhs), try translator.truth(rhs)])
    }
}

extension PredicateExpressions.Disjunction: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        .any([try translator.truth(lhs), try translator.truth(rhs)])
    }
}

extension PredicateExpressions.Negation: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition { .not(try translator.truth(wrapped)) }
}

extension PredicateExpressions.Equal: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        try translator.compare(lhs, .equal, rhs)
    }
}

extension PredicateExpressions.NotEqual: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        .not(try translator.compare(lhs, .equal, rhs))
    }
}

extension PredicateExpressions.Comparison: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        let comparison: TidemarkModel.Comparison =
            switch op {
            case .lessThan: .less
            case .lessThanOrEqual: .lessOrEqual
            case .greaterThan: .greater
            default: .greaterOrEqual
            }
        return try translator.compare(lhs, comparison, rhs)
    }
}

extension PredicateExpressions.CollectionContainsCollection: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        guard Base.Output.self == String.self else {
            throw PredicateTranslator.unsupported("contains on \(Base.Output.self)")
        }
        return try translator.compare(base, .contains, other)
    }
}

extension PredicateExpressions.SequenceStartsWith: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        guard Base.Output.self == String.self else {
            throw PredicateTranslator.unsupported("starts(with:) on \(Base.Output.self)")
        }
        return try translator.compare(base, .beginsWith, prefix)
    }
}

extension PredicateExpressions.SequenceContains: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        // A character is looked for as a string of one.
        let elements = try translator.cases(element).map { when, term in
            if case .constant(let character as Character) = term {
                (when, PredicateTranslator.Term.constant(String(character)))
            } else {
                (when, term)
            }
        }
        return try translator.each(translator.cases(sequence)) { sequence in
            try translator.each(elements) { element in
                guard case .constant(let value) = sequence,
                    let choices = PredicateTranslator.members(of: value, as: LHS.Output.self)
                else {
                    return try contains(sequence, element, with: translator)
                }
                if case .path(let walk) = element {
                    return try walk.oneOf(choices.map { try Constant($0).json })
                }
                let equalities = try choices.map { choice in
                    try PredicateTranslator.compare(element, .equal, .constant(choice))
                }
                return .any(equalities)
            }
        }
    }

    /// SQL can look for a part of a text, a member of a to-many, or a plain constant in an array. Other elements are decoded.
    private func contains(
        _ sequence: PredicateTranslator.Term, _ element: PredicateTranslator.Term, with translator: PredicateTranslator
    ) throws -> Condition {
        switch (sequence, element) {
        case _ where LHS.Output.self == String.self:
            return try PredicateTranslator.compare(sequence, .contains, element)
        case (.path(let walk), .constant(let value)) where walk.toMany != nil || value is String || value is Int:
            return try PredicateTranslator.compare(sequence, .contains, element)
        default:
            return try translator.anyMember(of: sequence, as: LHS.Output.self) { member, _ in
                try PredicateTranslator.compare(member, .equal, element)
            }
        }
    }
}

extension PredicateExpressions.RangeExpressionContains: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        typealias Bound = RangeExpression.Output.Bound
        let ranges = try translator.cases(range)
        let elements = try translator.cases(element)
        let limits: [(TidemarkModel.Comparison, Bound)] =
            switch ranges.count == 1 ? ranges[0].term : nil {
            case .constant(let range as Swift.Range<Bound>):
                [(.greaterOrEqual, range.lowerBound), (.less, range.upperBound)]
            case .constant(let range as Swift.ClosedRange<Bound>):
                [(.greaterOrEqual, range.lowerBound), (.lessOrEqual, range.upperBound)]
            case .constant(let range as PartialRangeFrom<Bound>): [(.greaterOrEqual, range.lowerBound)]
            case .constant(let range as PartialRangeUpTo<Bound>): [(.less, range.upperBound)]
            case .constant(let range as PartialRangeThrough<Bound>): [(.lessOrEqual, range.upperBound)]
            default: throw PredicateTranslator.unsupported("A range that depends on the object")
            }
        return try translator.each(elements) { element in
            .all(try limits.map { try PredicateTranslator.compare(element, $0, .constant($1)) })
        }
    }
}

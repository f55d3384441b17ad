import FoundationEssentials
import TidemarkBase
import TidemarkModel

/// Turns a `#Predicate` into a condition.
///
/// The condition selects what the predicate would. An expression that has no form in SQL is refused
/// with an error, and is never passed over.
struct PredicateTranslator {
    /// The value of an expression where some condition holds.
    enum Term {
        /// A property of the object, or of a related one.
        case path(PathWalk)
        /// A value that does not depend on the object.
        case constant(Any)
        /// A Boolean that is true where the condition holds.
        case truth(Condition)
        /// A value that is worked out of others, in the form of a column.
        case computed(Operand)
        /// What `filter` leaves of a sequence, of which only the number is known.
        case filtered(count: Operand)
    }

    /// An expression is a list of cases that exclude each other, which is how `?.`, `??` and `?:` are carried.
    typealias Cases = [(when: Condition, term: Term)]

    /// What the parameters of the predicate, and of the closures that have been entered, stand for.
    var variables: [PredicateExpressions.VariableID: Term]
    /// How many to-manys have been entered.
    var depth: Int = 0
    /// How many arrays have been entered.
    var elementDepth: Int = 0

    static func condition<Object>(_ predicate: Predicate<Object>, from start: PathWalk) throws -> Condition {
        let translator = PredicateTranslator(variables: [predicate.variable.key: .path(start)])
        return try translator.truth(predicate.expression)
    }

    static func unsupported(_ what: String) -> TidemarkError {
        TidemarkError(
            .usage, "\(what) cannot become SQL. Leave it out of the predicate, and filter the result in Swift.")
    }

    /// Translates any expression.
    func cases<Expression: PredicateExpression>(_ expression: Expression) throws -> Cases {
        // What does not depend on the object is worked out here, whatever it is.
        var constant: Expression.Output?
        do {
            constant = .some(try expression.evaluate(PredicateBindings()))
        } catch is PredicateError {
            // It uses a variable, so it depends on the object.
        }
        if let constant { return [(.constant(true), .constant(constant))] }
        guard let known = expression as? any TranslatableExpression else {
            let name = String(describing: Expression.self).prefix { $0 != "<" }
            throw Self.unsupported("The predicate's " + name)
        }
        return try known.cases(with: self)
    }

    /// The condition under which a Boolean expression is true.
    func truth(_ expression: some PredicateExpression) throws -> Condition {
        try each(cases(expression)) { try Self.compare($0, .equal, .constant(true)) }
    }

    /// The condition that `test` makes of whichever case applies.
    func each(_ cases: Cases, _ test: (Term) throws -> Condition) rethrows -> Condition {
        if cases.count == 1, case .constant(true) = cases[0].when { return try test(cases[0].term) }
        return .any(try cases.map { .all([$0.when, try test($0.term)]) })
    }

    func compare(_ left: some PredicateExpression, _ comparison: Comparison, _ right: some PredicateExpression) throws
        -> Condition
    {
        let lefts = try cases(left)
        let rights = try cases(right)
        return try each(lefts) { left in
            try each(rights) { right in try Self.compare(left, comparison, right) }
        }
    }

    static func compare(_ left: Term, _ comparison: Comparison, _ right: Term) throws -> Condition {
        switch (left, right) {
        case (.path(let walk), .constant(let value)):
            return try walk.compare(comparison, Constant(value).json)
        case (.path(let walk), .path(let other)):
            return try walk.compare(comparison, other)
        case (.constant(let left), .constant(let right)):
            let left = try Constant(left)
            return .constant(comparison.holds(left.column, try Constant(right).column, as: left.type))
        case (.constant(let value), .path(let walk)) where comparison.isTextual:
            return .compare(.constant(try Constant(value).column), comparison, try walk.operand())
        case (.constant, .computed) where comparison.isTextual:
            return .compare(try left.column(), comparison, try right.column())
        case (.constant, _):
            let mirrored: [Comparison: Comparison] = [
                .less: .greater, .lessOrEqual: .greaterOrEqual, .greater: .less, .greaterOrEqual: .lessOrEqual,
            ]
            return try compare(right, mirrored[comparison] ?? comparison, left)
        case (.truth(let condition), .constant(let value)):
            guard let isTrue = value as? Bool else { return .constant(false) }
            return isTrue ? condition : .not(condition)
        case (.truth, _), (_, .truth):
            let bothAlike = try [true, false].map { value -> Condition in
                let leftHasValue = try compare(left, .equal, .constant(value))
                let rightHasValue = try compare(right, .equal, .constant(value))
                return .all([leftHasValue, rightHasValue])
            }
            return .any(bothAlike)
        case (.computed, _), (_, .computed), (.filtered, _), (_, .filtered):
            return .compare(try left.column(), comparison, try right.column())
        }
    }
}

/// An expression of Foundation's that has a form in SQL.
protocol TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases
}

/// One whose value is true or false.
protocol TranslatableTest: TranslatableExpression {
    func condition(with translator: PredicateTranslator) throws -> Condition
}

extension TranslatableTest {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        [(.constant(true), .truth(try condition(with: translator)))]
    }
}

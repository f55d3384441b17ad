import FoundationEssentials

// Where Swift would trap, on an overflow or a division by zero, the result is nil, which is neither less nor greater than anything.

extension PredicateExpressions.Arithmetic: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.combining(lhs, rhs, named: "Arithmetic on \(Output.self)") { [op] in calculate($0, op, $1) }
    }
}

extension PredicateExpressions.UnaryMinus: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.cases(wrapped).map { when, term in
            (
                when,
                try term.map(named: "The negation of \(Output.self)") { (value: Output) in
                    calculate(0, .subtract, value)
                }
            )
        }
    }
}

extension PredicateExpressions.FloatDivision: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.combining(lhs, rhs, named: "A division of \(Output.self)") { $0 / $1 }
    }
}

extension PredicateExpressions.IntDivision: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.combining(lhs, rhs, named: "A division of \(Output.self)") { divide($0, by: $1)?.quotient }
    }
}

extension PredicateExpressions.IntRemainder: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.combining(lhs, rhs, named: "A remainder of \(Output.self)") { divide($0, by: $1)?.remainder }
    }
}

private func calculate<Number: Numeric>(
    _ left: Number, _ operation: PredicateExpressions.ArithmeticOperator, _ right: Number
) -> Number? {
    func checked<Integer: FixedWidthInteger>(_ left: Integer) -> Number? {
        guard let right = right as? Integer else { return nil }
        let (result, overflows) =
            switch operation {
            case .add: left.addingReportingOverflow(right)
            case .subtract: left.subtractingReportingOverflow(right)
            default: left.multipliedReportingOverflow(by: right)
            }
        return overflows ? nil : result as? Number
    }
    if let integer = left as? any FixedWidthInteger { return checked(integer) }
    switch operation {
    case .add: return left + right
    case .subtract: return left - right
    default: return left * right
    }
}

private func divide<Integer: BinaryInteger>(_ left: Integer, by right: Integer) -> (
    quotient: Integer, remainder: Integer
)? {
    let overflows = right < 0 && right + 1 == 0 && calculate(0, .subtract, left) == nil
    return right == 0 || overflows ? nil : left.quotientAndRemainder(dividingBy: right)
}

import FoundationEssentials
import TidemarkBase
import TidemarkModel

/// Values that Swift works out while SQLite runs the query. They mean just what they mean in Swift, and no index serves them.
extension PredicateTranslator.Term {
    /// The term in the form of a column.
    func column() throws -> Operand {
        switch self {
        case .constant(let value):
            return .constant(try Constant(value).column)
        case .computed(let operand):
            return operand
        case .path(let walk):
            let operand = try walk.operand()
            if case .value(let path) = operand, path.property?.columnType.holdsJSON == true { return .column(path) }
            return operand
        case .truth:
            throw PredicateTranslator.unsupported("A comparison that is used as a value")
        case .filtered:
            throw PredicateTranslator.unsupported("Anything but count or isEmpty after filter")
        }
    }

    /// What a function makes of this term's value. It is nil where that is, or does not decode.
    func map<Input, Output>(named name: String, _ transform: @escaping (Input) -> Output?) throws -> Self {
        let (input, decode) = try decoding(as: Input.self, for: name)
        return try Self.computed(of: [input], named: name) { columns -> Output? in decode(columns[0]).flatMap(transform)
        }
    }

    /// What a function makes of the values of two terms.
    func combined<Left, Right, Output>(
        with other: Self, named name: String, _ combine: @escaping (Left, Right) -> Output?
    ) throws -> Self {
        let (left, decodeLeft) = try decoding(as: Left.self, for: name)
        let (right, decodeRight) = try other.decoding(as: Right.self, for: name)
        return try Self.computed(of: [left, right], named: name) { columns -> Output? in
            guard let left = decodeLeft(columns[0]), let right = decodeRight(columns[1]) else { return nil }
            return combine(left, right)
        }
    }

    /// The element of an array that the closure at this depth is given.
    static func element<Element>(_ type: Element.Type, depth: Int) throws -> Self {
        guard let codec = AttributeCodec<Element>.known else {
            throw PredicateTranslator.unsupported("A closure over \(Element.self) values")
        }
        let reading = Computation(of: [.element(depth: depth)], giving: codec.type) { [type = codec.type] columns in
            columns[0].text.flatMap(type.read)?.column ?? .null
        }
        return .computed(.computed(reading))
    }

    private func decoding<Value>(as type: Value.Type, for name: String) throws -> (Operand, (SQLValue) -> Value?) {
        if case .constant(let value) = self { return (.constant(.null), { _ in value as? Value }) }
        let operand = try column()
        guard let codec = AttributeCodec<Value>.known, operand.type == codec.type else {
            throw PredicateTranslator.unsupported(name)
        }
        return (operand, codec.decode)
    }

    private static func computed<Output>(
        of inputs: [Operand], named name: String, _ function: @escaping ([SQLValue]) -> Output?
    ) throws -> Self {
        guard let codec = AttributeCodec<Output>.known else { throw PredicateTranslator.unsupported(name) }
        let computation = Computation(of: inputs, giving: codec.type) { [encode = codec.encode] columns in
            guard let value = function(columns) else { return .null }
            if let column = encode(value) { return column }
            // An infinity cannot be stored, but it compares.
            guard let number = value as? Double, number.isInfinite else { return .null }
            return .real(number)
        }
        return .computed(.computed(computation))
    }
}

extension PredicateTranslator {
    /// The cases of a function of two expressions.
    func combining<Left: PredicateExpression, Right: PredicateExpression, Output>(
        _ left: Left, _ right: Right, named name: String, _ combine: @escaping (Left.Output, Right.Output) -> Output?
    ) throws -> Cases {
        let rights = try cases(right)
        return try cases(left).flatMap { left in
            try rights.map { right in
                (.all([left.when, right.when]), try left.term.combined(with: right.term, named: name, combine))
            }
        }
    }
}

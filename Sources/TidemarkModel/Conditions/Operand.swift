import TidemarkBase

/// One side of a comparison.
package indirect enum Operand: Sendable {
    /// The value at a path. Inside JSON, it is what that compares as.
    case value(PropertyPath)
    /// The column of an attribute, even if that holds JSON.
    case column(PropertyPath)
    /// The number of a to-many's members.
    case count(PropertyPath)
    /// The number of those that meet a condition, in which the member is the next scope.
    case countOfMembers(PropertyPath, meeting: Condition)
    /// The number of a JSON array's elements that meet a condition, in which the element has the next depth.
    case countOfElements(Operand, meeting: Condition)
    /// The JSON of the element that an enclosing `countOfElements` has come to. The outermost has the depth 0.
    case element(depth: Int)
    case computed(Computation)
    case constant(SQLValue)

    /// Nil for a constant, and for a value that may be any JSON.
    package var type: AttributeType? {
        switch self {
        case .value(let path): path.type
        case .column(let path): path.property?.columnType
        case .count, .countOfMembers, .countOfElements: .integer
        case .element: .json
        case .computed(let computation): computation.type
        case .constant: nil
        }
    }

    /// The path, if it is no more than one.
    package var path: PropertyPath? {
        switch self {
        case .value(let path), .column(let path), .count(let path): path
        default: nil
        }
    }

    /// Every path in it, at any depth. An element counts as a part of the fetched object.
    package var paths: [PropertyPath] {
        switch self {
        case .value(let path), .column(let path), .count(let path): [path]
        case .countOfMembers(let path, let condition): [path] + condition.paths
        case .countOfElements(let array, let condition): array.paths + condition.paths
        case .element: [PropertyPath()]
        case .computed(let computation): computation.inputs.flatMap(\.paths)
        case .constant: []
        }
    }
}

/// A value that Swift code works out of others, for what SQL cannot say as Swift means it. SQLite calls it for each row.
///
/// It is `Sendable` because the function must keep no state.
package struct Computation: @unchecked Sendable {
    package let inputs: [Operand]
    /// The result is a column of this type, or null.
    package let type: AttributeType
    package let function: ([SQLValue]) -> SQLValue

    package init(of inputs: [Operand], giving type: AttributeType, _ function: @escaping ([SQLValue]) -> SQLValue) {
        self.inputs = inputs
        self.type = type
        self.function = function
    }
}

extension SQLValue {
    /// The elements of a column that holds a JSON array. Any other has none.
    package var jsonElements: [Bytes] {
        get throws { try text.flatMap { $0.isArray ? try $0.jsonElements() : nil } ?? [] }
    }
}

import TidemarkModel

/// One key of a sort. Nil comes first, text goes by its bytes unless a ``TextOrder`` is given, and ties go by id.
public struct Sort<Object: ManagedObject>: Sendable {
    private let property: PropertyName
    private let isDescending: Bool
    private var order: TextOrder = .bytes

    /// By a stored property, perhaps of a related object.
    public static func ascending(_ path: PartialKeyPath<Object> & Sendable) -> Sort {
        Sort(property: .path(path), isDescending: false)
    }
    /// By a stored property, perhaps of a related object, greatest first.
    public static func descending(_ path: PartialKeyPath<Object> & Sendable) -> Sort {
        Sort(property: .path(path), isDescending: true)
    }
    /// By a dotted path of names.
    public static func ascending(_ name: String) -> Sort { Sort(property: .text(name), isDescending: false) }
    /// By a dotted path of names, greatest first.
    public static func descending(_ name: String) -> Sort { Sort(property: .text(name), isDescending: true) }

    /// By text, in this order.
    public static func ascending(_ path: PartialKeyPath<Object> & Sendable, _ order: TextOrder) -> Sort {
        Sort(property: .path(path), isDescending: false, order: order)
    }
    /// By text, against this order.
    public static func descending(_ path: PartialKeyPath<Object> & Sendable, _ order: TextOrder) -> Sort {
        Sort(property: .path(path), isDescending: true, order: order)
    }
    /// By the text at a dotted path of names, in this order.
    public static func ascending(_ name: String, _ order: TextOrder) -> Sort {
        Sort(property: .text(name), isDescending: false, order: order)
    }
    /// By the text at a dotted path of names, against this order.
    public static func descending(_ name: String, _ order: TextOrder) -> Sort {
        Sort(property: .text(name), isDescending: true, order: order)
    }

    func translated(from start: PathWalk, undeclared: PathWalk.UndeclaredNames?) throws -> Query.Sort {
        Query.Sort(try property.operand(from: start, undeclared: undeclared), isDescending: isDescending, order: order)
    }
}

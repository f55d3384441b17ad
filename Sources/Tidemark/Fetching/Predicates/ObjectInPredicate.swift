import FoundationEssentials

/// A managed object that a `#Predicate` has captured, as in `$0.category == food`. Programs never name this type.
///
/// A predicate may go to another thread, and an object may not. So it keeps only ids, and works in a fetch but not in `evaluate`.
public struct _ObjectInPredicate<Output>: StandardPredicateExpression {
    fileprivate let ids: [ObjectID]
    fileprivate var isList: Bool = false

    /// It always throws.
    public func evaluate(_ bindings: PredicateBindings) throws -> Output { throw PredicateError.invalidInput }
}

extension _ObjectInPredicate: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        if isList { return [(.constant(true), .constant(ids))] }
        return [(.constant(true), ids.first.map(PredicateTranslator.Term.constant) ?? .null)]
    }
}

// swift-format-ignore: AlwaysUseLowerCamelCase
/// The `#Predicate` macro calls these by their names.
extension PredicateExpressions {
    /// Captures an object.
    public static func build_Arg<Object: ManagedObject>(_ object: Object) -> _ObjectInPredicate<Object> {
        _ObjectInPredicate(ids: [object.objectID])
    }

    /// Captures an object, or nil.
    public static func build_Arg<Object: ManagedObject>(_ object: Object?) -> _ObjectInPredicate<Object?> {
        _ObjectInPredicate(ids: object.map { [$0.objectID] } ?? [])
    }

    /// Captures an array of objects.
    public static func build_Arg<Object: ManagedObject>(_ objects: [Object]) -> _ObjectInPredicate<[Object]> {
        _ObjectInPredicate(ids: objects.map(\.objectID), isList: true)
    }
}

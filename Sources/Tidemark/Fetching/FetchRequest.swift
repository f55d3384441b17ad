import FoundationEssentials
import TidemarkBase
import TidemarkModel

/// Which objects to fetch. It runs as SQL, and the result includes the context's unsaved changes.
///
/// ```swift
/// var request = FetchRequest<Expense>(where: #Predicate { $0.amount < 100 }, sortedBy: [.ascending(\.title, .natural)])
/// request.search = "creme"
/// let expenses = try context.fetch(request)
/// ```
public struct FetchRequest<Object: ManagedObject>: Sendable {
    private enum Filter {
        case predicate(Predicate<Object>?)
        case text(String?, arguments: Result<[JSONValue], TidemarkError>)
    }

    private let entityName: String
    private var filter: Filter
    /// Words to search for. An object must have each as the start of one of its own, whatever the case and accents. The entity
    /// option `search` says which attributes count; without it, all text does.
    public var search: String = ""
    /// The order. Without any, and without a limit or offset, it is whatever is quickest.
    public var sorts: [Sort<Object>]
    /// The maximum number of objects to fetch.
    public var limit: Int?
    /// How many objects to pass over first.
    public var offset: Int = 0
    /// How many objects `Context.enumerate` reads at a time.
    public var batchSize: Int = 1000
    /// Dotted paths of relationships whose objects are read along with the result.
    public var prefetching: [String] = []

    /// The objects of a class, and of its subclasses, that meet a predicate.
    public init(where predicate: Predicate<Object>? = nil, sortedBy sorts: [Sort<Object>] = [], limit: Int? = nil) {
        entityName = ClassInfo.entityName(of: Object.self)
        filter = .predicate(predicate)
        self.sorts = sorts
        self.limit = limit
    }

    /// The objects of a class that meet a condition in the text form. Each `?` stands for the next argument.
    public init(where text: String, arguments: [JSONValue] = [], sortedBy sorts: [Sort<Object>] = [], limit: Int? = nil)
    {
        entityName = ClassInfo.entityName(of: Object.self)
        filter = .text(text, arguments: .success(arguments))
        self.sorts = sorts
        self.limit = limit
    }

    /// The same with plain Swift values as arguments, such as a `Date`, a `UUID`, an object, or an array of them.
    @_disfavoredOverload
    public init(where text: String, arguments: [Any?], sortedBy sorts: [Sort<Object>] = [], limit: Int? = nil) {
        self.init(where: text, sortedBy: sorts, limit: limit)
        filter = Self.filter(text, arguments: arguments)
    }

    /// The objects of an entity, by its name, with plain Swift values as arguments.
    @_disfavoredOverload
    public init(
        entity: String, where text: String, arguments: [Any?], sortedBy sorts: [Sort<Object>] = [], limit: Int? = nil
    )
    where Object == ManagedObject {
        self.init(entity: entity, sortedBy: sorts, limit: limit)
        filter = Self.filter(text, arguments: arguments)
    }

    /// The objects of an entity, by its name.
    public init(
        entity: String, where text: String? = nil, arguments: [JSONValue] = [], sortedBy sorts: [Sort<Object>] = [],
        limit: Int? = nil
    )
    where Object == ManagedObject {
        entityName = entity
        filter = .text(text, arguments: .success(arguments))
        self.sorts = sorts
        self.limit = limit
    }

    /// An argument that has no JSON fails the fetch.
    private static func filter(_ text: String, arguments: [Any?]) -> Filter {
        let values = Result { () throws(TidemarkError) in try arguments.map(Constant.json(ofArgument:)) }
        return .text(text, arguments: values.map { $0.map(JSONValue.init(canonical:)) })
    }

    /// Translates the request for the source's model. Throws if it has no form in SQL.
    func query(from source: ContextSource) throws -> Query {
        // An untyped context must first learn of a new model.
        if source.classes == nil { try source.read { _ in } }
        var query = Query(entityName: Bytes(entityName), in: source.model)
        try requireClass(of: query.entity, among: source.classes)
        guard offset >= 0, (limit ?? 0) >= 0 else {
            throw TidemarkError(.usage, "A fetch's limit and offset cannot be negative.")
        }
        query.limit = limit
        query.offset = offset
        try query.search(for: search)

        let undeclared = source.undeclaredNames(for: query)
        let start = PathWalk(entityName: query.entityName, entity: query.entity)
        switch filter {
        case .predicate(let predicate?):
            query.condition = try PredicateTranslator.condition(predicate, from: start)
        case .text(let text?, let arguments):
            query.condition = try ConditionParser.condition(
                text, arguments: arguments.get(), for: query, undeclared: undeclared)
        case .predicate(nil), .text(nil, _):
            break
        }
        query.sorts = try sorts.map { try $0.translated(from: start, undeclared: undeclared) }
        return query
    }

    /// Throws unless the entity's objects are of the request's class.
    private func requireClass(of entity: Entity?, among classes: ClassMap?) throws {
        if Object.self == ManagedObject.self { return }
        if let entity, classes?.infos[entity.number].type == Object.self { return }
        throw ClassMap.lacking(Object.self)
    }
}

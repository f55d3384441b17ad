import Synchronization
import TidemarkOS

/// What a property wrapper was given. Only the prototype of a class has these; other instances' wrappers are empty.
class Declaration {
    /// How many prototypes are being made. An instance that is made meanwhile gets declarations too, which does no harm.
    static let prototypesInProgress: Atomic<Int> = Atomic(0)
    static var isWanted: Bool { prototypesInProgress.load(ordering: .relaxed) > 0 }

    var name: String = ""
    var slot: Int = 0
    /// The class that a relationship leads to.
    var targetClass: ManagedObject.Type? { nil }

    /// Adds the property to its entity, and returns what is wrong with it, if anything.
    func declare(in entity: inout EntitySpec) -> String? { nil }

    /// The value that each new object starts with, where that is not the same every time.
    func freshValue() -> SQLValue? { nil }
}

/// A property wrapper, as `Mirror` finds it.
protocol DeclaringWrapper {
    var declaration: Declaration? { get }
}

final class AttributeDeclaration<Value>: Declaration {
    let codec: AttributeCodec<Value>? = .known
    private let options: [AttributeOption]
    private let initial: (() -> Value)?
    private var initialVaries: Bool = false

    init(options: [AttributeOption], initial: (() -> Value)?) {
        self.options = options
        self.initial = initial
    }

    /// What reads in place of a value that is missing or unfit.
    var fallback: Value? { (initialVaries ? nil : initial?()) ?? codec?.empty ?? initial?() }

    override func freshValue() -> SQLValue? { initialVaries ? initial.flatMap { codec?.encode($0()) } : nil }

    override func declare(in entity: inout EntitySpec) -> String? {
        guard let codec else { return "\(Value.self) cannot be stored. Make it Codable." }
        var spec = PropertySpec(name: name)
        (spec.type, spec.isOptional, spec.min, spec.max) = (
            codec.type, codec.isOptional, codec.bounds.min, codec.bounds.max
        )
        if let initial {
            // `= UUID()` or `= Date()` is for each new object. As the model's default it would change at every launch.
            let first = codec.json(of: initial())
            if codec.type == .date { pause(seconds: 0.000_002) }
            initialVaries = first != codec.json(of: initial())
            spec.defaultValue = initialVaries ? nil : first.map(JSONValue.init(canonical:))
        }
        for option in options {
            switch option.kind {
            case .key: entity.key.append(name)
            case .unique: entity.unique.append([name])
            case .indexed: entity.indexes.append([name])
            case .min(let value): spec.min = value
            case .max(let value): spec.max = value
            case .minLength(let length): spec.minLength = length
            case .maxLength(let length): spec.maxLength = length
            case .pattern(let pattern): spec.pattern = pattern
            case .originalName(let name): spec.originalName = name
            case .jsonKey(let path): spec.jsonKey = path
            case .dateFormat(let format): spec.dateFormat = format
            case .decimalSeparator(let mark): spec.decimalSeparator = mark
            case .nullValues(let values): spec.nullValues = values
            }
        }
        entity.properties.append(spec)
        return fallback == nil
            ? "\(Value.self) has no empty value to read as if a merge leaves it missing. Give it a default, or make it optional."
            : nil
    }
}

final class RelationshipDeclaration: Declaration {
    private let target: ManagedObject.Type
    private var spec: PropertySpec = PropertySpec(name: "")

    init(
        to target: ManagedObject.Type, isMany: Bool, inverse: String?, onDelete: DeleteRule,
        options: [RelationshipOption]
    ) {
        self.target = target
        (spec.isMany, spec.inverse, spec.onDelete, spec.isOptional) = (isMany, inverse, onDelete, true)
        for option in options {
            switch option.kind {
            case .required: spec.isOptional = false
            case .ordered: spec.isOrdered = true
            case .minCount(let count): spec.minCount = count
            case .maxCount(let count): spec.maxCount = count
            case .originalName(let name): spec.originalName = name
            case .jsonKey(let path): spec.jsonKey = path
            }
        }
    }

    override var targetClass: ManagedObject.Type? { target }

    override func declare(in entity: inout EntitySpec) -> String? {
        (spec.name, spec.target) = (name, ClassInfo.entityName(of: target))
        entity.properties.append(spec)
        return nil
    }
}

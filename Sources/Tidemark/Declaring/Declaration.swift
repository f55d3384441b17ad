import Synchronization
import TidemarkBase
import TidemarkModel
import TidemarkOS

/// What a property wrapper was given. Only the prototype of a class has these; other instances' wrappers are empty.
@usableFromInline
class Declaration {
    /// How many prototypes are being made. An instance that is made meanwhile gets declarations too, which does no harm.
    static let prototypesInProgress: Atomic<Int> = Atomic(0)
    static var isWanted: Bool { prototypesInProgress.load(ordering: .relaxed) > 0 }

    /// The property's name in the model.
    var name: String = ""
    /// Its position among the properties of its entity, which is the same in every model.
    @exclusivity(unchecked) final var slot: Int = 0
    /// The class that a relationship leads to.
    var targetClass: ManagedObject.Type? { nil }

    /// Adds the property to its entity, and returns what is wrong with it, if anything.
    func declare(in entity: inout EntitySpec) -> String? { nil }

    /// The value that a new object starts with, worked out anew for each.
    func initialColumn() -> SQLValue? { nil }

    /// Whether the model's type allows values that the Swift type does not, as with an enumeration.
    var isNarrowerThanModel: Bool { false }
    /// Whether a stored value is one of the Swift type.
    func canRead(_ column: SQLValue) -> Bool { true }
}

/// A property wrapper, as `Mirror` finds it.
@usableFromInline
protocol DeclaringWrapper {
    var declaration: Declaration? { get }
}

/// An `@Attribute`, which reads and writes its value on any object of the class.
@usableFromInline
final class AttributeDeclaration<Value>: Declaration {
    /// Nil if the type cannot be stored, which is a fault of the model.
    let codec: AttributeCodec<Value>? = .known
    /// Not an optional, which each read of a property would copy.
    private let read: (SQLValue, ManagedObject, _ slot: Int) -> Value
    /// Whether `read` may be called.
    private let hasRead: Bool
    private let encode: ((Value) -> SQLValue?)?
    private let isOptional: Bool
    private let holdsCodable: Bool
    private let options: [AttributeOption]
    private let initial: (() -> Value)?
    /// Whether the initial value differs from one object to the next, as `UUID()` does.
    private var initialVaries: Bool = false

    init(options: [AttributeOption], initial: (() -> Value)?) {
        self.options = options
        self.initial = initial
        // These are copied out, since reaching into the codec copies all of it, through generic code.
        hasRead = codec?.read != nil
        encode = codec?.encode
        isOptional = codec?.isOptional ?? false
        holdsCodable = codec?.type == .json
        read = codec?.read ?? { _, _, _ in preconditionFailure("Only a codec with an empty value reads directly.") }
    }

    /// Reads the attribute of an object that may belong to a `Probe`.
    @usableFromInline
    func value(of object: ManagedObject, at path: AnyKeyPath) -> Value {
        guard let probe = object.probe else { return value(of: object) }
        return orFallback(probe.sample(of: self, at: path, on: object), in: object)
    }

    /// Reads the attribute. This is the fast path of every read of a property.
    @usableFromInline
    func value(of object: ManagedObject) -> Value {
        if hasRead, case let column = object.column(slot), isOptional || !column.isNull {
            return read(column, object, slot)
        }
        return unusualValue(of: object)
    }

    /// Edits the attribute. A value that cannot be taken fails the next save.
    @usableFromInline
    func setValue(of object: ManagedObject, to value: Value) {
        guard let column = encode?(value) else {
            return object.setInvalid(slot, "\(String(describing: value).excerpt) cannot be stored.")
        }
        if let stored = object.undecodedValues?[slot], wouldDestroy(stored, with: column, in: object) {
            return refuseToReplace(stored, in: object)
        }
        if holdsCodable, isSameButForSets(value, column: column, in: object) { return }
        object.setColumn(slot, to: column)
    }

    /// Whether the object has an equal value, whose JSON at most has the elements of sets in another order. Equality alone would
    /// not do, since a type's `==` may pass over some of its members.
    private func isSameButForSets(_ value: Value, column: SQLValue, in object: ManagedObject) -> Bool {
        func isEqual<Known: Equatable>(_ new: Known, to old: Value) -> Bool { new == old as? Known }
        guard !object.isNew, object.edits?.invalid[slot] == nil, let json = column.text,
            let stored = object.column(slot).text, stored.count == json.count
        else { return false }
        if stored == json { return value is any AnySet }
        guard let new = value as? any Equatable, let old = codec?.decode(.text(stored)) else { return false }
        return stored.sorted() == json.sorted() && isEqual(new, to: old)
    }

    /// Whether the new value may have been made from the stand-in for a stored value that did not decode.
    private func wouldDestroy(_ stored: SQLValue, with new: SQLValue, in object: ManagedObject) -> Bool {
        guard let codec, object.column(slot) == stored else { return false }
        let choosesAnotherCase = codec.isChoice && new != codec.encode(value(of: object))
        return !choosesAnotherCase
    }

    private func refuseToReplace(_ stored: SQLValue, in object: ManagedObject) {
        let json = object.property(slot).columnType.json(of: stored)
        let reason =
            "the stored \(json.string.excerpt) does not decode as \(Value.self), and this edit would destroy it. "
            + "Read it with value(forKey:), and replace it with setValue(_:forKey:)."
        object.setInvalid(slot, value: json, reason)
    }

    /// Reads a required attribute that has no value, or one whose type has no empty value.
    @inline(never)
    private func unusualValue(of object: ManagedObject) -> Value {
        let column = object.column(slot)
        let value = codec?.decode(column)
        if value == nil, !column.isNull { object.noteUndecoded(column, at: slot) }
        return orFallback(value, in: object)
    }

    private func orFallback(_ stored: Value?, in object: ManagedObject) -> Value {
        guard let value = stored ?? fallback else { preconditionFailure("The model of \(type(of: object)) is faulty.") }
        return value
    }

    /// What reads in place of a value that is missing or unfit.
    var fallback: Value? {
        if let initial, !initialVaries { return initial() }
        if let empty = codec?.empty { return empty }
        return initial?()
    }

    override func initialColumn() -> SQLValue? {
        guard let initial else { return nil }
        return encode?(initial())
    }

    override var isNarrowerThanModel: Bool { codec?.isNarrow ?? false }

    override func canRead(_ column: SQLValue) -> Bool {
        if column.isNull { return true }
        // An optional decodes what it cannot read as nil, which shows when that is encoded again.
        guard let codec, let value = codec.decode(column), let encoded = codec.encode(value) else {
            return false
        }
        return !encoded.isNull
    }

    override func declare(in entity: inout EntitySpec) -> String? {
        guard let codec else { return "\(Value.self) cannot be stored. Make it Codable." }
        for option in options {
            if case .name(let chosen) = option.kind { name = chosen }
        }
        var spec = PropertySpec(name: name)
        spec.type = codec.type
        spec.isOptional = codec.isOptional
        spec.min = codec.bounds.min
        spec.max = codec.bounds.max
        if let initial {
            // `= UUID()` or `= Date()` is for each new object. As the model's default it would change at every launch.
            let first = codec.json(of: initial())
            // Dates are stored in microseconds, so the clock must move on before the second sample.
            if codec.type == .date { pause(seconds: 0.000_002) }
            initialVaries = first != codec.json(of: initial())
            spec.defaultValue = initialVaries ? nil : first.map(JSONValue.init(canonical:))
        }
        for option in options {
            switch option.kind {
            case .name: break
            case .defaultValue(let value): spec.defaultValue = value()
            case .key: entity.key.append(name)
            case .unique: entity.unique.append([name])
            case .indexed: entity.indexes.append([name])
            case .min(let value): spec.min = value()
            case .max(let value): spec.max = value()
            case .minLength(let length): spec.minLength = length
            case .maxLength(let length): spec.maxLength = length
            case .pattern(let pattern): spec.pattern = pattern
            case .merge(let strategy): spec.merge = strategy
            case .sealed(let isSealed): spec.isSealed = isSealed
            case .originalName(let name): spec.originalName = name
            case .jsonKey(let path): spec.jsonKey = path
            case .dateFormat(let format): spec.dateFormat = format
            case .decimalSeparator(let mark): spec.decimalSeparator = mark
            case .nullValues(let values): spec.nullValues = values
            }
        }
        entity.properties.append(spec)
        if fallback != nil { return nil }
        return "\(Value.self) has no empty value to read as if a merge leaves it missing. "
            + "Give it a default, or make it optional."
    }
}

/// A `@ToOne` or a `@ToMany`.
final class RelationshipDeclaration: Declaration {
    private let target: ManagedObject.Type
    private let startsEmpty: Bool
    private var spec: PropertySpec = PropertySpec(name: "")

    init(
        to target: ManagedObject.Type, isMany: Bool, inverse: String?, onDelete: DeleteRule,
        options: [RelationshipOption], startsEmpty: Bool = true
    ) {
        self.startsEmpty = startsEmpty
        self.target = target
        spec.isMany = isMany
        spec.inverse = inverse
        spec.onDelete = onDelete
        spec.isOptional = true
        for option in options {
            switch option.kind {
            case .name(let name): spec.name = name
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
        if !spec.name.isEmpty { name = spec.name }
        spec.name = name
        spec.target = ClassInfo.entityName(of: target)
        entity.properties.append(spec)
        return startsEmpty ? nil : "a relationship starts empty. Link its objects in a convenience initialiser."
    }
}

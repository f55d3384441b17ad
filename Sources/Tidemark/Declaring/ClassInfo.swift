import TidemarkBase
import TidemarkModel
import TidemarkOS

/// The entity that a class declares, as `Mirror` finds it on a prototype of the class.
///
/// There is one for each class, which is made at first use and never freed. It is `Sendable` because
/// only its two caches change, `keyPaths` and `ownModel`, each under a lock. Its prototype is only read.
final class ClassInfo: @unchecked Sendable {
    /// Held while a class is described. It is recursive since that describes the superclass too.
    private static let lock: Lock = Lock(recursive: true)
    private static let known: Locked<[ObjectIdentifier: ClassInfo]> = Locked([:])
    /// The classes that are being described, for catching an `init()` that needs its own description.
    private static let inProgress: Locked<Set<ObjectIdentifier>> = Locked([])

    let type: ManagedObject.Type
    let spec: EntitySpec
    let entityName: Bytes
    /// What is wrong with its declarations. Making a model of the class reports these.
    let faults: [String]
    /// By slot, inherited ones included.
    let declarations: [Declaration]
    private let parent: ClassInfo?
    /// The one instance whose property wrappers hold their declarations.
    private let prototype: ManagedObject
    let keyPaths: KeyPathTable
    private let ownModel: Locked<Model?> = Locked(nil)

    /// The description of a class, which the first call makes.
    static func of(_ type: ManagedObject.Type) -> ClassInfo {
        let id = ObjectIdentifier(type)
        if let info = known.with({ $0[id] }) { return info }
        return lock.holding {
            let isFirstEntry = inProgress.with { $0.insert(id).inserted }
            precondition(
                isFirstEntry,
                "\(type).init() also makes fetched objects, so it must not use properties. "
                    + "Give them initial values.")
            defer { inProgress.with { _ = $0.remove(id) } }
            // Another thread may have described the class while this one waited for the lock.
            let info = known.current[id] ?? ClassInfo(type)
            known.with { $0[id] = info }
            return info
        }
    }

    private init(_ type: ManagedObject.Type) {
        self.type = type
        parent = Self.superclass(of: type).map(Self.of)
        Declaration.prototypesInProgress.add(1, ordering: .relaxed)
        prototype = type.init()
        Declaration.prototypesInProgress.subtract(1, ordering: .relaxed)

        var spec = EntitySpec(name: Self.entityName(of: type))
        spec.parent = parent?.spec.name
        let own = Mirror(reflecting: prototype).children.compactMap { child -> Declaration? in
            let declaration = (child.value as? any DeclaringWrapper)?.declaration
            // The storage of a wrapped property has its name after an underscore.
            declaration?.name = String((child.label ?? "").dropFirst())
            return declaration
        }
        faults = own.compactMap { declaration in
            declaration.declare(in: &spec).map { "\(spec.name).\(declaration.name): \($0)" }
        }
        declarations = (parent?.declarations ?? []) + own.sorted { Bytes($0.name) < Bytes($1.name) }
        for (slot, declaration) in declarations.enumerated().suffix(own.count) {
            declaration.slot = slot
        }
        let hasRequiredID = spec.properties.contains { $0.name == "id" && $0.type != nil && !$0.isOptional }
        if parent == nil, spec.key.isEmpty, hasRequiredID { spec.key = ["id"] }
        for option in Self.ownOptions(of: type) {
            switch option.kind {
            case .abstract: spec.isAbstract = true
            case .sealed: spec.isSealed = true
            case .name: break
            case .originalName(let name): spec.originalName = name
            case .key(let names): spec.key = names
            case .unique(let names): spec.unique.append(names)
            case .search(let names): spec.search = names
            case .index(let names): spec.indexes.append(names)
            }
        }
        self.spec = spec
        entityName = Bytes(spec.name)
        // The table leaves room for one property to be reached by several key path objects.
        keyPaths = KeyPathTable(capacity: 8 * declarations.count)
    }

    /// Whether its objects have checks that the model cannot describe.
    var hasOwnChecks: Bool {
        type is any SelfValidating.Type || declarations.contains(where: \.isNarrowerThanModel)
    }

    static func entityName(of type: ManagedObject.Type) -> String {
        for option in ownOptions(of: type) {
            if case .name(let name) = option.kind { return name }
        }
        return String(describing: type)
    }

    /// The class of the parent entity. `ManagedObject` itself is no entity.
    private static func superclass(of type: ManagedObject.Type) -> ManagedObject.Type? {
        guard let superclass = _getSuperclass(type) as? ManagedObject.Type else { return nil }
        return superclass == ManagedObject.self ? nil : superclass
    }

    /// A subclass that sets no options inherits the property, but not what it says.
    private static func ownOptions(of type: ManagedObject.Type) -> [EntityOption] {
        type.entityOptions == superclass(of: type)?.entityOptions ? [] : type.entityOptions
    }

    /// These classes, their superclasses, and all that their relationships lead to.
    static func closure(of types: [ManagedObject.Type]) -> [ClassInfo] {
        var found: [ClassInfo] = []
        var waiting = types
        while let type = waiting.popLast() {
            let isFound = found.contains { $0.type == type }
            if isFound || type == ManagedObject.self { continue }
            let info = of(type)
            found.append(info)
            waiting += info.declarations.compactMap(\.targetClass)
            if let parent = info.parent { waiting.append(parent.type) }
        }
        return found
    }

    /// The model that an object has until it joins a context. A property has the same slot in every model.
    func standaloneModel() throws -> Model {
        let model = try ownModel.current ?? Model(for: [type])
        ownModel.with { $0 = model }
        return model
    }

    /// The declaration of the wrapper at a key path.
    func declaration<Owner: ManagedObject, Wrapper: DeclaringWrapper>(at path: KeyPath<Owner, Wrapper>) -> Declaration {
        if let known = keyPaths.declaration(at: path) { return known.takeUnretainedValue() }
        let prototype = Self.of(Owner.self).prototype as? Owner
        guard let declaration = prototype?[keyPath: path].declaration else {
            preconditionFailure("\(Owner.self) has a property wrapper that its prototype lacks.")
        }
        Self.lock.holding { keyPaths.add(declaration, at: path) }
        return declaration
    }
}

extension Model {
    /// The model of these classes, their superclasses, and all that their relationships lead to.
    public convenience init(for classes: [ManagedObject.Type]) throws(TidemarkError) {
        let infos = ClassInfo.closure(of: classes)
        try self.init(infos.map(\.spec), name: "the classes' model", knownFaults: infos.flatMap(\.faults))
    }
}

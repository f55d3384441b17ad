/// A reference to one other object. Setting it updates the inverse at once.
@propertyWrapper
public struct ToOne<Target: ManagedObject>: DeclaringWrapper {
    @usableFromInline let declaration: Declaration?

    /// A to-one. `onDelete` is what deleting *this* object does to the related one.
    public init(inverse: String? = nil, onDelete: DeleteRule = .nullify, _ options: RelationshipOption...) {
        declaration =
            Declaration.isWanted
            ? RelationshipDeclaration(
                to: Target.self, isMany: false, inverse: inverse, onDelete: onDelete, options: options) : nil
    }

    /// A to-one that is declared with `= nil`.
    public init(
        wrappedValue: @autoclosure () -> Target?, inverse: String? = nil, onDelete: DeleteRule = .nullify,
        _ options: RelationshipOption...
    ) {
        declaration =
            Declaration.isWanted
            ? RelationshipDeclaration(
                to: Target.self, isMany: false, inverse: inverse, onDelete: onDelete, options: options,
                startsEmpty: wrappedValue() == nil) : nil
    }

    /// A to-one with no inverse, unless the other side names this.
    public init() { self.init(inverse: nil) }

    /// Exists only because the compiler asks for it.
    @available(*, unavailable, message: "@ToOne works only in a subclass of ManagedObject")
    public var wrappedValue: Target? {
        get { fatalError() }
        set { fatalError() }
    }

    /// How the compiler reaches the value.
    public static subscript<Owner: ManagedObject>(
        _enclosingInstance object: Owner, wrapped property: ReferenceWritableKeyPath<Owner, Target?>,
        storage wrapper: ReferenceWritableKeyPath<Owner, Self>
    ) -> Target? {
        get {
            let declaration = object.declaration(at: wrapper)
            if let probe = object.probe {
                return probe.target(of: declaration, at: property, on: object)
            }
            let toOne = object.property(declaration.slot)
            return object.deferringErrors { try object.target(of: toOne) } as? Target
        }
        set {
            let slot = object.declaration(at: wrapper).slot
            object.deferringErrors { try object.setTarget(of: object.property(slot), to: newValue) }
        }
    }
}

/// References to any number of other objects. Changing it updates the inverse at once.
@propertyWrapper
public struct ToMany<Target: ManagedObject>: DeclaringWrapper {
    @usableFromInline let declaration: Declaration?

    /// A to-many, which starts empty. `onDelete` is what deleting *this* object does to the related ones.
    public init(inverse: String? = nil, onDelete: DeleteRule = .nullify, _ options: RelationshipOption...) {
        declaration =
            Declaration.isWanted
            ? RelationshipDeclaration(
                to: Target.self, isMany: true, inverse: inverse, onDelete: onDelete, options: options) : nil
    }

    /// A to-many that is declared with `= []`.
    public init(
        wrappedValue: @autoclosure () -> [Target], inverse: String? = nil, onDelete: DeleteRule = .nullify,
        _ options: RelationshipOption...
    ) {
        declaration =
            Declaration.isWanted
            ? RelationshipDeclaration(
                to: Target.self, isMany: true, inverse: inverse, onDelete: onDelete, options: options,
                startsEmpty: wrappedValue().isEmpty) : nil
    }

    /// A to-many with no inverse, unless the other side names this.
    public init() { self.init(inverse: nil) }

    /// Exists only because the compiler asks for it.
    @available(*, unavailable, message: "@ToMany works only in a subclass of ManagedObject")
    public var wrappedValue: [Target] {
        get { fatalError() }
        set { fatalError() }
    }

    /// How the compiler reaches the value.
    public static subscript<Owner: ManagedObject>(
        _enclosingInstance object: Owner, wrapped property: ReferenceWritableKeyPath<Owner, [Target]>,
        storage wrapper: ReferenceWritableKeyPath<Owner, Self>
    ) -> [Target] {
        get {
            let declaration = object.declaration(at: wrapper)
            if let probe = object.probe {
                return probe.members(of: declaration, at: property, on: object)
            }
            return MemberArray<Target>.members(of: object, by: object.property(declaration.slot))
        }
        set {
            let slot = object.declaration(at: wrapper).slot
            object.deferringErrors { try object.setMembers(of: object.property(slot), to: newValue) }
        }
        _modify {
            let toMany = object.property(object.declaration(at: wrapper).slot)
            let array = MemberArray<Target>.borrow(from: object, by: toMany)
            defer { array.giveBack(to: object, by: toMany) }
            yield &array.members
        }
    }
}

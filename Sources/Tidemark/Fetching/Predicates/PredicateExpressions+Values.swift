import FoundationEssentials
import TidemarkBase
import TidemarkModel

extension PredicateExpressions.Variable: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        guard let term = translator.variables[key] else {
            throw PredicateTranslator.unsupported("A variable of another predicate")
        }
        return [(.constant(true), term)]
    }
}

extension PredicateExpressions.KeyPath: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.cases(root).map { when, term in
            switch term {
            case .path(let walk): (when, try step(from: walk))
            case .constant(let id as ObjectID) where Root.Output.self is ManagedObject.Type: (when, try step(from: id))
            case .constant(let value): (when, .constant((value as? Root.Output)?[keyPath: keyPath] as Any))
            case .computed: (when, try compute(from: term))
            case .filtered(let count): (when, try step(fromCount: count))
            case .truth: throw PredicateTranslator.unsupported("\(keyPath)")
            }
        }
    }

    /// Follows the key path from a property: to a further one, or to `isEmpty`, `count` or `rawValue`.
    private func step(from start: PathWalk) throws -> PredicateTranslator.Term {
        var walk = start
        if Root.Output.self is ManagedObject.Type {
            for name in try Probe.names(of: keyPath) { try walk.step(name) }
            return .path(walk)
        }
        if keyPath == \String.isEmpty { return .truth(try walk.compare(.equal, #""""#)) }
        if walk.toMany != nil, let array = Root.Output.self as? any CountablePaths.Type,
            [array.countPath, array.isEmptyPath].contains(keyPath)
        {
            try walk.step("@count")
            if keyPath == array.countPath { return .path(walk) }
            return .truth(try walk.compare(.equal, "0"))
        }
        if let toMany = walk.toMany {
            throw PredicateTranslator.unsupported("This member of the to-many \(toMany.name.quoted)")
        }
        return try leadsToRawValue ? .path(walk) : compute(from: .path(walk))
    }

    /// An object that the predicate has captured may belong to another thread, so only its id is known.
    private func step(from id: ObjectID) throws -> PredicateTranslator.Term {
        guard try Probe.names(of: keyPath) == ["@id"] else {
            throw TidemarkError(
                .usage,
                "A predicate cannot read \(Probe.title(of: keyPath)) of an object outside it. Put the value in a constant first."
            )
        }
        return .constant(id)
    }

    private func step(fromCount count: Operand) throws -> PredicateTranslator.Term {
        let array = Root.Output.self as? any CountablePaths.Type
        if keyPath == array?.countPath { return .computed(count) }
        guard keyPath == array?.isEmptyPath else {
            throw PredicateTranslator.unsupported("Anything but count or isEmpty after filter")
        }
        return .truth(.compare(count, .equal, .constant(.integer(0))))
    }

    /// Decodes the value, and reads the member from that.
    private func compute(from term: PredicateTranslator.Term) throws -> PredicateTranslator.Term {
        try term.map(named: "This member of \(Root.Output.self)") { [keyPath] (root: Root.Output) in
            .some(root[keyPath: keyPath])
        }
    }

    /// Whether the key path gives a raw value, which is what the column holds. It does if it gives
    /// every sample back as that is stored.
    private var leadsToRawValue: Bool {
        guard Root.Output.self is any RawRepresentable.Type else { return false }
        guard let codec = AttributeCodec<Root.Output>.known, !codec.samples.isEmpty else { return false }
        guard let rawCodec = AttributeCodec<Output>.known else { return false }
        return codec.samples.allSatisfy { codec.encode($0) == rawCodec.encode($0[keyPath: keyPath]) }
    }
}

/// Gives the key paths of an array whose element type is not known here.
private protocol CountablePaths {
    static var countPath: AnyKeyPath { get }
    static var isEmptyPath: AnyKeyPath { get }
}

extension Array: CountablePaths {
    fileprivate static var countPath: AnyKeyPath { \Self.count }
    fileprivate static var isEmptyPath: AnyKeyPath { \Self.isEmpty }
}

extension PredicateExpressions.OptionalFlatMap: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.cases(wrapped).flatMap { when, term -> PredicateTranslator.Cases in
            if case .constant(let value) = term, case Optional<Any>.none = value { return [(when, term)] }
            let results = try translator.binding(variable.key, to: term).cases(transform)
            if case .constant = term { return results.restricted(to: [when]) }
            // A path that goes on from nil is nil by itself.
            if case .path(let walk) = term, results.count == 1, case .path(let further) = results[0].term,
                further.extends(walk),
                further.toMany == nil
            {
                return [(when, .path(further))]
            }
            let isNil = try PredicateTranslator.compare(term, .equal, .null)
            return [(.all([when, isNil]), .null)] + results.restricted(to: [when, .not(isNil)])
        }
    }
}

extension PredicateExpressions.NilCoalesce: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        let fallbacks = try translator.cases(rhs)
        return try translator.cases(lhs).flatMap { when, term -> PredicateTranslator.Cases in
            let isNil = try PredicateTranslator.compare(term, .equal, .null)
            return [(.all([when, .not(isNil)]), term)] + fallbacks.restricted(to: [when, isNil])
        }
    }
}

extension PredicateExpressions.DictionaryKeySubscript: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.combining(wrapped, key, named: "A subscript of \(Wrapped.Output.self)") { $0[$1] }
    }
}

extension PredicateExpressions.ForcedUnwrap: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases { try translator.cases(inner) }
}

extension PredicateExpressions.Conditional: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        let holds = try translator.truth(test)
        let whereTrue = try translator.cases(trueBranch).restricted(to: [holds])
        let whereFalse = try translator.cases(falseBranch).restricted(to: [.not(holds)])
        return whereTrue + whereFalse
    }
}

extension PredicateTranslator.Term {
    static var null: Self { .constant(Optional<Any>.none as Any) }
}

extension PredicateTranslator.Cases {
    /// The same cases, each of which applies only where these conditions hold too.
    fileprivate func restricted(to conditions: [Condition]) -> Self {
        map { (.all(conditions + [$0.when]), $0.term) }
    }
}

import FoundationEssentials
import TidemarkModel

extension PredicateExpressions.SequenceContainsWhere: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        try translator.each(translator.cases(sequence)) { term in
            try translator.anyMember(of: term, as: LHS.Output.self) { try $1.binding(variable.key, to: $0).truth(test) }
        }
    }
}

extension PredicateExpressions.SequenceAllSatisfy: TranslatableTest {
    func condition(with translator: PredicateTranslator) throws -> Condition {
        let someFails = try translator.each(translator.cases(sequence)) { term in
            try translator.anyMember(of: term, as: LHS.Output.self) {
                .not(try $1.binding(variable.key, to: $0).truth(test))
            }
        }
        return .not(someFails)
    }
}

extension PredicateExpressions.Filter: TranslatableExpression {
    func cases(with translator: PredicateTranslator) throws -> PredicateTranslator.Cases {
        try translator.cases(sequence).map { when, term in
            let count = try translator.countOfMembers(of: term, as: LHS.Output.self) {
                try $1.binding(variable.key, to: $0).truth(filter)
            }
            return (when, .filtered(count: count))
        }
    }
}

extension PredicateTranslator {
    /// Makes the condition that a closure stands for, of its argument, with the translator for its inside.
    typealias MemberTest = (_ member: Term, _ inner: PredicateTranslator) throws -> Condition

    func binding(_ variable: PredicateExpressions.VariableID, to term: Term) -> PredicateTranslator {
        var inner = self
        inner.variables[variable] = term
        return inner
    }

    /// The elements of a constant sequence, in which ids stand for objects.
    static func members<Members: Sequence>(of constant: Any, as type: Members.Type) -> [Any]? {
        guard let members = constant as? Members else { return constant as? [ObjectID] }
        return members.map { $0 }
    }

    /// The condition that some member of a to-many, an array or a constant sequence meets `test`.
    func anyMember<Members: Sequence>(of sequence: Term, as type: Members.Type, meets test: MemberTest) throws
        -> Condition
    {
        if case .constant(let value) = sequence {
            return .any(try Self.members(of: value, as: type)?.map { try test(.constant($0), self) } ?? [])
        }
        let count = try countOfMembers(of: sequence, as: type, meeting: test)
        if case .countOfMembers(let path, let condition) = count { return .exists(path, condition) }
        return .compare(count, .greater, .constant(.integer(0)))
    }

    fileprivate func countOfMembers<Members: Sequence>(
        of sequence: Term, as type: Members.Type, meeting test: MemberTest
    )
        throws -> Operand
    {
        var inner = self
        if case .path(let walk) = sequence, let target = walk.toMany?.target {
            inner.depth += 1
            let member = PathWalk(entityName: target.presentName, entity: target, scope: inner.depth)
            return .countOfMembers(walk.path, meeting: try test(.path(member), inner))
        }
        inner.elementDepth += 1
        let element = try Term.element(Members.Element.self, depth: elementDepth)
        return .countOfElements(try array(of: sequence, as: type), meeting: try test(element, inner))
    }

    /// The JSON array of a sequence's elements. Only an `Array` or a `Set` is sure to be stored as one.
    private func array<Members: Sequence>(of sequence: Term, as type: Members.Type) throws -> Operand {
        if Members.self == [Members.Element].self || Members.self is any AnySet.Type { return try sequence.column() }
        return try sequence.map(named: "A closure over \(Members.self)") { (members: Members) in Array(members) }
            .column()
    }
}

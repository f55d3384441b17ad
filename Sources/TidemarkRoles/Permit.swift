import TidemarkBase
import TidemarkMerge

/// A rule with the values of one token filled in.
package struct Permit: Sendable {
    package let rule: Rule
    /// The values of which an object must have one, if the rule has a `where`.
    package let values: Set<Bytes>

    init(_ rule: Rule, for assignment: Assignment) {
        self.rule = rule
        switch rule.condition?.value {
        case .constant(let json): values = Set(json.asComparable.map { [$0] } ?? [])
        case .variable(let name): values = Set(assignment.values[name] ?? [])
        case nil: values = []
        }
    }

    /// The property and the token's only value for it, with which a device completes a new object that lacks them.
    package var onlyValue: (property: Bytes, value: Bytes)? {
        guard case .variable = rule.condition?.value, values.count == 1 else { return nil }
        guard let property = rule.conditionProperty, let value = values.first else { return nil }
        return (property, value)
    }

    /// Whether the rule lets a write leave an object in this state: the object matches, or it may be handed over.
    package func allowsResult(_ id: Bytes, _ state: ObjectState) -> Bool {
        rule.allowsHandingOver || matches(id, state)
    }

    /// Whether an object meets the rule's `where`. Its age does not matter here, nor whether it is deleted.
    package func matches(_ id: Bytes, _ state: ObjectState) -> Bool {
        guard let subject = rule.condition?.subject else { return true }
        return subject.values(ofID: id, in: state).contains(where: values.contains)
    }

    /// When an object becomes too old for this rule, or nil if it never does.
    func expiry(of state: ObjectState) -> Instant? {
        guard let retention = rule.retention, let json = state[retention.attribute]?.value, json.isString else {
            return nil
        }
        return Instant(iso8601: json.unquoted)?.adding(retention.age)
    }
}

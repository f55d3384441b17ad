import TidemarkBase
import TidemarkMerge

/// What a role may see and do of one entity. All names in it are original names, so a rename changes nothing.
///
/// A rule looks only at an object's own cells. So a hub, which knows no model, and a device always come to the same answer.
package struct Rule: Equatable, Sendable {
    /// What a rule's `where` looks at.
    package enum Subject: Hashable, Sendable {
        case id
        case property(Bytes)
    }

    /// A rule's `where`: the value that an object must have.
    package struct Condition: Equatable, Sendable {
        package enum Value: Equatable, Sendable {
            /// A string, number or boolean, as JSON.
            case constant(Bytes)
            /// The name under which a token has the values.
            case variable(String)
        }

        package var subject: Subject
        package var value: Value
    }

    /// A rule's `keep`: for how long after its date an object stays on a device.
    package struct Retention: Equatable, Sendable {
        package var attribute: Bytes
        package let age: Age
    }

    /// A rule's `write`: the properties that may be changed.
    package enum Writable: Equatable, Sendable {
        case all
        case listed(Set<Bytes>)
    }

    package var condition: Condition?
    package var retention: Retention?
    package var canCreate: Bool = false
    package var canDelete: Bool = false
    package var writable: Writable = .listed([])

    /// The property that `where` names, if it names one.
    package var conditionProperty: Bytes? {
        guard case .property(let name) = condition?.subject else { return nil }
        return name
    }

    /// Whether a write may take an object out of this rule's reach, as when a job is handed over.
    var allowsHandingOver: Bool {
        guard let conditionProperty, case .listed(let names) = writable else { return false }
        return names.contains(conditionProperty)
    }

    package var allowsAnyWrite: Bool { canCreate || canDelete || writable != .listed([]) }

    package func allowsWriting(_ property: Bytes) -> Bool {
        guard case .listed(let names) = writable else { return true }
        return names.contains(property)
    }
}

extension Rule.Subject {
    /// A longer array matches nothing, which bounds what one object adds to a hub's index.
    package static let maxValues: Int = 1000

    /// The values that an object has here, in the form in which they compare.
    package func values(ofID id: Bytes, in state: ObjectState) -> [Bytes] {
        guard case .property(let name) = self else { return [id] }
        guard let json = state[name]?.value else { return [] }
        guard json.isArray else { return json.asComparable.map { [$0] } ?? [] }
        // An array that does not parse matches nothing, like any other value of the wrong kind.
        guard let elements = try? json.jsonElements(), elements.count <= Self.maxValues else { return [] }
        return elements.compactMap(\.asComparable)
    }
}

extension Bytes {
    /// This JSON as `where` compares it: like an id, so that `7` equals `"7"`. Nil for null, an array or an object.
    var asComparable: Bytes? {
        let isBoolean = self == "true" || self == "false"
        return isBoolean ? self : asID
    }
}

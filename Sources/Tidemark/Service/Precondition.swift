import TidemarkBase
import TidemarkStore

/// What must hold of an object for a write to go ahead. It is decided inside the write's transaction, so no other writer of
/// this store comes between.
package enum Precondition: Sendable {
    /// The object exists, and meets a condition in the words of `query --where`.
    case condition(String)
    /// It is given all the object's values, or nil if there is no such object. It returns why it does not hold, or nil.
    case test(@Sendable (JSONValue?) -> String?)

    /// Throws if it does not hold.
    func check(_ id: ObjectID, in snapshot: Snapshot) throws {
        guard let objection = try objection(to: id, in: snapshot) else { return }
        throw TidemarkError(.precondition, "\(id) \(objection) Nothing was written.")
    }

    private func objection(to id: ObjectID, in snapshot: Snapshot) throws -> String? {
        switch self {
        case .condition(let text):
            if try snapshot.object(id, meets: text) { return nil }
            let exists = try snapshot.row(id.key) != nil
            return "\(exists ? "does not meet" : "does not exist, so it cannot meet") the condition \(text.quoted)."
        case .test(let test):
            return test(try snapshot.values(of: id).map(JSONValue.init(canonical:)))
        }
    }
}

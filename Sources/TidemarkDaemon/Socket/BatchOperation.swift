import Tidemark
import TidemarkBase
import TidemarkImport

/// The JSON form of the puts, adds and deletes of a batch.
enum BatchOperation {
    private static let maxOperations: Int = 10_000
    private static let form: String =
        #"Write {"op":"put","entity":…,"id":…,"values":{…}}, the same with "add", or {"op":"delete","entity":…,"id":…}. "#
        + #"Each may have an "if" with a condition in a string."#

    /// Reads an array of operations, or one a line.
    static func all(in source: ByteSource) throws -> [ObjectWriter.Operation] {
        let stream = try JSONStream(source.decoded())
        var operations: [ObjectWriter.Operation] = []
        var count = 0
        func readOne() throws {
            guard count < maxOperations else {
                let limit = "A batch has at most \(maxOperations.grouped) operations."
                throw TidemarkError(.invalidData, "\(limit) Split it, or use /v1/import.")
            }
            count += 1
            guard let steps = try Self.steps(of: stream.fields(insideWrappers: 1)) else {
                throw TidemarkError(.invalidData, "Operation \(count) is neither a put, an add nor a delete. \(form)")
            }
            operations += steps
        }
        do {
            guard try stream.peek() != nil else {
                throw TidemarkError(
                    .invalidData, "The body is empty. Send an array of operations. \(form)")
            }
            while let byte = try stream.peek() {
                if byte == "[" { try stream.eachElement(readOne) } else { try readOne() }
            }
        } catch let fault as JSONFault {
            throw TidemarkError(.invalidData, try stream.message(for: fault))
        }
        return operations
    }

    /// The answer to a batch that has been applied.
    static func counts(of operations: [ObjectWriter.Operation]) -> JSONValue {
        let puts = operations.count { if case .put = $0 { true } else { false } }
        let deletes = operations.count { if case .delete = $0 { true } else { false } }
        let adds = operations.count { if case .add = $0 { true } else { false } }
        let added = adds == 0 ? [] : [(name: "added", value: JSONValue(adds))]
        return JSONValue(members: [("put", JSONValue(puts)), ("deleted", JSONValue(deletes))] + added)
    }

    /// One operation, after the check of its condition if it has one. Nil if the members are not exactly those of an operation.
    private static func steps(of members: [Field]) throws -> [ObjectWriter.Operation]? {
        guard let entity = members["entity"], entity.isString else { return nil }
        guard let id = members["id"]?.asID else { return nil }
        let objectID = ObjectID(PresentKey(entity: entity.unquoted, id: id))
        guard let operation = try operation(on: objectID, of: members.filter { $0.name != "if" }) else { return nil }
        guard let condition = members["if"], !condition.isNull else { return [operation] }
        guard condition.isString, members.count(where: { $0.name == "if" }) == 1 else { return nil }
        return [.check(objectID, .condition(condition.unquoted.string)), operation]
    }

    private static func operation(on id: ObjectID, of members: [Field]) throws -> ObjectWriter.Operation? {
        if members["op"] == #""delete""# { return members.count == 3 ? .delete(id) : nil }
        guard members.count == 4, let values = members["values"], values.isObject else { return nil }
        var fields = try values.jsonFields()
        try fields.sortByName()
        if members["op"] == #""add""# { return .add(id, amounts: fields) }
        return members["op"] == #""put""# ? .put(id, fields: fields) : nil
    }
}

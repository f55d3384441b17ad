import TidemarkBase

/// What to fetch.
package struct Query: Sendable {
    package struct Sort: Sendable {
        package let operand: Operand
        package let isDescending: Bool
        package let order: TextOrder

        package init(_ operand: Operand, isDescending: Bool, order: TextOrder = .bytes) {
            self.order = order
            self.operand = operand
            self.isDescending = isDescending
        }
    }

    private static let maxSearchWords: Int = 64

    /// The entity's present name, and its declaration if it has one.
    package let entityName: Bytes
    package let entity: Entity?
    package var condition: Condition = .constant(true)
    /// What to search for, as `searchWords` gives it. Each must be the start of one of an object's words.
    package private(set) var words: Bytes = ""
    /// Ties go by id. With no sort, limit or offset, the order is whatever is quickest.
    package var sorts: [Sort] = []
    package var limit: Int?
    package var offset: Int = 0

    package init(entityName: Bytes, in model: Model?) {
        self.entityName = entityName
        entity = model?.entity(named: entityName)
    }

    /// Keeps only the objects that have the words of this text.
    package mutating func search(for text: String) throws(TidemarkError) {
        words = text.isEmpty ? "" : Bytes(text).searchWords
        guard words.count(where: { $0 == " " }) > Self.maxSearchWords else { return }
        throw TidemarkError(.usage, "A search has at most \(Self.maxSearchWords) words. Leave some out.")
    }

    /// Every path that the condition and the sorts read.
    package var paths: [PropertyPath] { condition.paths + sorts.flatMap(\.operand.paths) }

    /// Whether the result must come in a defined order.
    package var isOrdered: Bool { !sorts.isEmpty || limit != nil || offset > 0 }

    /// The relationships that the condition and the sorts follow.
    package var relationships: [Property] {
        var relationships: [Property] = []
        for path in paths {
            relationships += path.hops
            if let end = path.property, end.type == nil { relationships.append(end) }
        }
        return relationships
    }
}

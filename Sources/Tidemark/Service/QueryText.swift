import TidemarkBase

/// A query as a person writes it, in a command's flags or a route's parameters.
package struct QueryText: Sendable {
    /// The names of those flags and parameters.
    package static let parameters: [String] = [
        "where", "search", "select", "group-by", "zone", "sort", "limit", "offset",
    ]

    let entity: String
    let condition: String?
    /// Without a sort, objects come in the order of their ids, and groups in that of their keys.
    let sort: String?
    let limit: Int?
    private(set) var offset: Int = 0
    private(set) var search: String?
    private(set) var select: String?
    private(set) var groupBy: String?
    private(set) var zone: String?

    package init(entity: String, condition: String?, sort: String?, limit: Int?) {
        self.entity = entity
        self.condition = condition
        self.sort = sort
        self.limit = limit
    }

    /// Asks for each of `parameters` by name. A number is a whole one from 0.
    package init(entity: String, text: (String) -> String?, number: (String) throws -> Int?) rethrows {
        self.init(entity: entity, condition: text("where"), sort: text("sort"), limit: try number("limit"))
        offset = try number("offset") ?? 0
        search = text("search")
        select = text("select")
        groupBy = text("group-by")
        zone = text("zone")
    }
}

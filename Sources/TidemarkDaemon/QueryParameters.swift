import Tidemark
import TidemarkService

/// A request's query, in which a misspelt name is an error rather than ignored.
struct QueryParameters {
    private let values: [String: String]

    init(_ request: HTTPRequest, known: [String]) throws {
        let given = request.query.filter { !$0.name.isEmpty || !$0.value.isEmpty }
        if let unknown = given.first(where: { !known.contains($0.name) })?.name {
            throw HTTPResponse.problem(
                400, "This route has no parameter \(unknown.quoted).\(unknown.suggestion(among: known))")
        }
        values = Dictionary(given.map { ($0.name, $0.value) }) { $1 }
    }

    subscript(name: String) -> String? { values[name] }

    /// A parameter without a value is true.
    func flag(_ name: String) throws -> Bool {
        switch values[name] {
        case nil, "false", "0": false
        case "", "true", "1": true
        default: throw HTTPResponse.problem(400, "The parameter \(name.quoted) takes true or false.")
        }
    }
}

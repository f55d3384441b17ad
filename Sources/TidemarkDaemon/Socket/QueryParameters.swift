import Tidemark
import TidemarkService

/// A request's query, in which a misspelt name is an error rather than ignored.
struct QueryParameters {
    private let given: [(name: String, value: String)]

    init(_ request: HTTPRequest, known: [String]) throws {
        given = request.query.filter { !$0.name.isEmpty || !$0.value.isEmpty }
        if let unknown = given.first(where: { !known.contains($0.name) })?.name {
            throw HTTPResponse.problem(
                400, "This route has no parameter \(unknown.quoted).\(unknown.suggestion(among: known))")
        }
    }

    subscript(name: String) -> String? { all(name).last }

    func all(_ name: String) -> [String] { given.filter { $0.name == name }.map(\.value) }

    /// A parameter without a value is true.
    func flag(_ name: String) throws -> Bool {
        switch self[name] {
        case nil, "false", "0": false
        case "", "true", "1": true
        default: throw HTTPResponse.problem(400, "The parameter \(name.quoted) takes true or false.")
        }
    }

    func number(_ name: String, in range: ClosedRange<Int>) throws -> Int? {
        guard let text = self[name], !text.isEmpty else { return nil }
        guard let number = Int(text), range.contains(number) else {
            let end = range.upperBound == .max ? "" : " to \(range.upperBound)"
            throw HTTPResponse.problem(
                400,
                "The parameter \(name.quoted) takes a whole number from \(range.lowerBound)\(end), not \(text.quoted).")
        }
        return number
    }
}

import Tidemark
import TidemarkBase

/// Reads Elasticsearch's bulk format, in which a line with an action goes before each document.
struct BulkPairReader {
    private struct Action {
        let name: Bytes
        let details: [Field]

        init?(_ fields: [Field]) throws {
            guard fields.count == 1, ["index", "create", "update", "delete"].contains(fields[0].name),
                fields[0].value.isObject
            else { return nil }
            name = fields[0].name
            details = try fields[0].value.jsonFields()
            guard details.allSatisfy({ BulkPairReader.details.contains($0.name) }) else { return nil }
        }
    }

    private static let details: Set<Bytes> = [
        "_id", "_index", "_type", "_routing", "_parent", "_version", "routing", "version", "version_type", "pipeline",
        "retry_on_conflict", "if_seq_no",
        "if_primary_term", "require_alias", "dynamic_templates",
    ]

    let parser: RecordParser

    private var stream: JSONStream { parser.stream }

    /// Reads the source if it starts with an action and goes on. Otherwise it returns false, with the stream where it was.
    func readIfBulk(_ emit: RecordReader.Emit) throws -> Bool {
        let start = stream.offset
        let beginning = try stream.source.read(4096, at: start)
        // What does not read as one small object is left to the other readers.
        var scanner = JSONScanner(beginning)
        guard let fields = try? scanner.fields(), try Action(fields) != nil else { return false }
        stream.offset = start + scanner.position
        let goesOn = try stream.peekBetweenValues() != nil
        stream.offset = start
        guard goesOn else { return false }
        while try stream.peekBetweenValues() != nil { try readPair(emit) }
        return true
    }

    private func readPair(_ emit: RecordReader.Emit) throws {
        let offset = stream.offset
        guard let action = try Action(stream.fields()) else {
            let reason = #"the input began as Elasticsearch's bulk format, but this is no action such as {"index":{}}."#
            return try emit(.invalid(reason, offset: offset))
        }
        guard action.name != "delete" else {
            return try emit(
                .invalid("an import does not carry out a delete. Take it out, or pass --skip-invalid.", offset: offset))
        }
        var fields = try stream.fields()
        if action.name == "update" {
            guard let document = fields["doc"], document.isObject else {
                return try emit(
                    .invalid(#"this update has no "doc". Take it out, or pass --skip-invalid."#, offset: offset))
            }
            fields = try document.jsonFields()
        }
        let content = RecordWrapper.Content(
            entity: action.details["_index"]?.asID, compositeID: action.details["_id"]?.asID, fields: fields)
        try emit(
            .record(parser.record(of: content, id: nil, in: RecordScope(entity: parser.defaultEntity), at: offset)))
    }
}

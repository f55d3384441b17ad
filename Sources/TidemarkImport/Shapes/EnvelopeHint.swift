import Tidemark
import TidemarkBase

/// Suggests the flags that reach the records inside an object that was itself imported as a record.
enum EnvelopeHint {
    private struct Suggestion {
        let pointer: String
        /// The flags that reach the records, where that takes more than the pointer.
        var flags: String?
    }

    private static let genericNames: Set<String> = [
        "data", "results", "result", "items", "records", "rows", "hits", "nodes", "node", "edges", "doc", "docs",
        "documents", "value",
        "values", "objects", "entries", "list", "content", "_source", "fields", "response", "payload",
    ]
    private static let errorNames: Set<String> = [
        "error", "errors", "message", "detail", "error_message", "errormessage", "error_description", "fault",
    ]
    private static let namesBesideErrors: Set<String> = [
        "status", "statuscode", "status_code", "code", "error_code", "errorcode", "documentation_url", "ok", "success",
        "reason", "type",
        "title", "instance", "timestamp", "path", "request_id", "requestid", "__type",
    ]

    private static let maxDepth: Int = 4
    private static let maxObjectsPerLevel: Int = 20

    /// A sentence of advice with a leading space, or nil if nothing inside looks like records.
    static func text(for fields: [Field], at pointer: String) throws -> String? {
        guard let suggestion = try suggestion(for: fields, at: pointer) else { return nil }
        return " If the records are inside, pass \(suggestion.flags ?? at(suggestion.pointer))."
    }

    /// Whether it is the name of a wrapper that many formats use, and says nothing of the records.
    static func isGeneric(_ name: Bytes) -> Bool { genericNames.contains(name.string.lowercased()) }

    static func isErrorPage(_ fields: [Field]) -> Bool {
        let names = Set(fields.filter { !$0.value.isNull }.map { $0.name.string.lowercased() })
        return !names.isDisjoint(with: errorNames) && names.subtracting(errorNames).isSubset(of: namesBesideErrors)
    }

    /// The flags that reach the record inside a row of CouchDB, an edge of GraphQL, a hit of Elasticsearch or a record of Airtable.
    static func flags(forWrapper fields: [Field], inArrayAt pointer: String) -> String? {
        func wraps(_ name: Bytes, beside others: Set<Bytes>) -> Bool {
            guard let wrapped = fields[name], wrapped.isObject else { return false }
            return fields.allSatisfy { $0.name == name || others.contains($0.name) }
        }
        if wraps("doc", beside: ["id", "key", "value", "seq", "changes"]) { return at(pointer + "/*/doc") }
        if wraps("node", beside: ["cursor", "__typename"]) { return at(pointer + "/*/node") }
        if fields["_source"]?.isObject == true { return at(pointer, with: "--unwrap _source") }
        return wraps("fields", beside: ["id", "createdTime"]) ? at(pointer, with: "--unwrap fields") : nil
    }

    /// Other flags after `--at`, which the top of a document does not need.
    private static func at(_ pointer: String, with flags: String) -> String {
        pointer.isEmpty ? flags : "\(at(pointer)) \(flags)"
    }

    /// The flag as a shell takes it, with an entity if the pointer has a better name than its last.
    private static func at(_ pointer: String) -> String {
        let isPlain = pointer.allSatisfy { $0.isLetter || $0.isNumber || "/-_.~".contains($0) }
        let flag = "--at " + (isPlain ? pointer.excerpt : pointer.quoted)
        let names = JSONPointer.steps(of: pointer).filter { $0 != "*" }
        guard names.contains("edges") || names.last == "nodes",
            let name = names.last(where: { !isGeneric($0) })?.string,
            name.allSatisfy({ $0.isLetter || $0.isNumber || $0 == "_" })
        else { return flag }
        return "\(flag) --entity \(name.excerpt)"
    }

    /// In a record that has an id, only the members with names that envelopes use are searched.
    private static func suggestion(for fields: [Field], at pointer: String) throws -> Suggestion? {
        let usualMembers = fields.filter {
            ObjectOutline.usualListNames.contains($0.name) && $0.name != "items"
        }
        for member in usualMembers where member.value.isObject {
            guard try member.value.jsonFields().usualKey != nil else { continue }
            return Suggestion(pointer: JSONPointer.appending(member.name, to: pointer))
        }
        return try findRecords(in: fields.usualKey == nil ? fields : usualMembers, at: pointer)
    }

    /// Finds the first array of objects, or object of similar objects, within a few levels.
    private static func findRecords(
        in fields: [Field], at pointer: String, depth: Int = 0
    ) throws -> Suggestion? {
        if let array = fields.first(where: { $0.value.starts(with: "[{" as Bytes) }) {
            let inner = JSONPointer.appending(array.name, to: pointer)
            let first = try array.value.jsonElements()[0].jsonFields()
            let key = first.usualKey == nil ? first.likelyKey.map { " --key \($0)" } : nil
            return Suggestion(
                pointer: inner, flags: flags(forWrapper: first, inArrayAt: inner) ?? at(inner) + (key ?? ""))
        }
        if let array = fields.first(where: { $0.value.starts(with: "[null,{" as Bytes) }) {
            let inner = JSONPointer.appending(array.name, to: pointer)
            return Suggestion(pointer: pointer, flags: at(inner, with: "--keyed"))
        }
        let objects = fields.filter(\.value.isObject)
        let names = try objects.prefix(2).map { Set(try $0.value.jsonFields().map(\.name)) }
        let firstTwoShareAName = names.count == 2 && !names[0].isDisjoint(with: names[1])
        if objects.count == fields.count, firstTwoShareAName {
            // The index of a data frame is made of numbers or dates, which fields are seldom named by.
            let isColumnar = names[0] == names[1] && names[0].allSatisfy { $0.first?.isDigit == true }
            let advice = isColumnar ? #"--columns. Or have pandas write them with orient="records""# : "--keyed"
            return Suggestion(pointer: pointer, flags: at(pointer, with: advice))
        }
        guard depth < maxDepth else { return nil }
        for object in objects.prefix(maxObjectsPerLevel) {
            let inner = JSONPointer.appending(object.name, to: pointer)
            if let found = try findRecords(
                in: object.value.jsonFields(), at: inner, depth: depth + 1)
            {
                return found
            }
        }
        return nil
    }
}

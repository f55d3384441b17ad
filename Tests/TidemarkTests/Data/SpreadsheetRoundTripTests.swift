import Testing
import Tidemark

/// A table that goes out as CSV and comes back changes only what somebody has changed in it.
@Suite struct SpreadsheetRoundTripTests {
    private let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        let model = """
            {"entities": {"Keyed": {"key": "id", "attributes": {
              "id": "string", "total": "integer", "note": "string?", "rank": {"type": "integer", "default": 3}}},
            "Unkeyed": {"attributes": {
              "total": "integer", "note": "string?", "stock": {"type": "integer", "default": 0, "merge": "counter"}}}}}
            """
        try scratch.write("model.json", model)
        for store in ["office.db", "till.db"] { try scratch.run("model", "apply", "model.json", "--store", store) }
    }

    private func exchange() throws {
        for store in ["office.db", "till.db", "office.db"] {
            try scratch.run("sync", "--via", "./stick.db", "--store", store)
        }
    }

    @Test(arguments: [("Keyed", "--bom"), ("Unkeyed", "--ids")])
    func anEmptyCellDoesNotOverwriteAnotherDevicesEdit(entity: String, flag: String) throws {
        let lines = (0..<50).map { #"{"entity": "\#(entity)", "id": "s\#($0)", "values": {"total": 1}}"# }
        try scratch.run("import", scratch.write("first.jsonl", lines.joined(separator: "\n")), "--store", "office.db")
        try exchange()
        try scratch.run("put", entity, "s40", #"{"note": "from the till"}"#, "--store", "till.db")

        let table = try scratch.run("query", entity, "--csv", flag, "--store", "office.db").output
        let file = try scratch.write("table.csv", table.replacing(/(s40,.*)1/) { "\($0.1)2" })
        let report = try scratch.run("import", file, "--entity", entity, "--json", "--store", "office.db")
        #expect(try JSONValue(parsing: report.output)["updated"] == 1)
        try exchange()
        let object = try JSONValue(parsing: scratch.run("get", entity, "s40", "--store", "office.db").output)
        #expect(object["total"] == 2 && object["note"] == "from the till")
    }
}

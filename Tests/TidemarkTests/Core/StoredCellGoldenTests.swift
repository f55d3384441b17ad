import Foundation
import Testing
import TidemarkBase
import TidemarkModel

/// Holds the reading of stored cells to the answers of release 1, which are in `Tests/Fixtures/stored-cells.jsonc`.
///
/// If this fails, devices on two releases would show different values for equal cells. Mend the code and not the table.
@Suite struct StoredCellGoldenTests {
    /// Returns an object for each attribute, with its declaration and its rows.
    private func table() throws -> [JSONValue] {
        let file = URL(filePath: Scratch.project + "/Tests/Fixtures/stored-cells.jsonc")
        return try #require(JSONValue(parsing: String(contentsOf: file, encoding: .utf8)).elements)
    }

    private func sqliteType(of column: SQLValue) -> String {
        switch column {
        case .null: "null"
        case .integer: "integer"
        case .real: "real"
        case .text: "text"
        case .blob: "blob"
        }
    }

    @Test func everyCellReadsAsInReleaseOne() throws {
        for group in try table() {
            let attribute = try #require(group["attribute"])
            let model = try Model(json: #"{"entities": {"A": {"attributes": {"value": \#(attribute)}}}}"#)
            defer { extendLifetime(model) }
            let property = model.entities[0].properties[0]
            for expected in try #require(group["rows"]?.elements) {
                let cell = try #require(expected.elements?.first)
                var row = [cell]
                if let shown = property.reading(cell.json) {
                    row.append(JSONValue(canonical: shown.json))
                    row.append(JSONValue(sqliteType(of: shown.column)))
                    #expect(property.columnType.json(of: shown.column) == shown.json, "\(attribute) \(cell)")
                }
                #expect(JSONValue(row) == expected, "\(attribute)")
            }
        }
    }

    /// The rows of `file` are those of release 2, which brought that type.
    @Test func theTableCoversEveryType() throws {
        let covered = Set(try table().compactMap { $0["attribute"]?["type"]?.string })
        #expect(covered == Set(AttributeType.allCases.map(\.rawValue)))
    }
}

import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkModeling

@Suite struct InferenceTests {
    private func infer(_ text: String) throws -> Model {
        try Model.infer(from: [ByteSource(bytes: Bytes(text), name: "text")], options: ImportOptions()).model
    }

    @Test func itProposesTypesKeysAndRelationships() throws {
        let model = try infer(
            """
            {"orders": [{"id": 1, "user_id": "u", "zip": "01234", "at": "2026-03-01", "big": 12345678901234567890, "geo": {"x": 1},
                         "shop": {"id": 5, "name": "S"}, "lines": [{"id": 1, "n": 1}]},
                        {"id": 2, "user_id": "u", "zip": "2", "at": null, "big": 1.5, "lines": [{"id": 1, "n": 2}]}],
             "users": [{"_id": "u"}]}
            """)
        let order = try #require(model.entity(named: "Order"))
        #expect(model.entities.map(\.name) == ["Order", "Shop", "User"] && order.key.map(\.name) == ["id"])
        #expect(
            order.properties.map { "\($0.name) \($0.type?.rawValue ?? $0.target.name)\($0.isOptional ? "?" : "")" } == [
                "at string?", "big decimal", "geo json?", "id integer", "lines json", "shop Shop?", "user User?",
                "zip string",
            ])
        #expect(order.property(named: "user")?.originalName == "user_id")
    }

    @Test(arguments: 1...150)
    func itsModelAcceptsItsFile(seed: Int) throws {
        var random = SeededRandom(seed)
        let names = [
            "Id", "_id", "a", "A", "as", "a_id", "bId", "b", "bs", "parent", "tm_x", "", "x y", "class", "type", "é",
        ]
        let scalars = [
            "1", "2", "1.0", "\"1\"", "\"x\"", "\"\"", "null", "true", "1e400", "9007199254740993", "0.5",
            "\"2026-03-01\"",
        ]
        // Each file keeps to a few kinds of value for a name, so that links and nested entities come about.
        let habits = Dictionary(uniqueKeysWithValues: names.map { ($0, (random.below(7), random.below(7))) })
        var lastID = 0
        func record(depth: Int) -> String {
            lastID += 1
            var fields =
                random.chance(97) ? ["\"id\":\(depth == 0 || seed % 3 == 0 ? 1 + random.below(3) : lastID)"] : []
            for name in names where random.chance(25) {
                let habit = name.isUsualKeyName ? 0 : random.chance(95) ? habits[name]?.0 : habits[name]?.1
                let value =
                    switch habit {
                    case 0, 1: String(1 + random.below(3))
                    case 2: "[\((1...3).filter { _ in random.chance(50) }.map(String.init).joined(separator: ","))]"
                    case 3 where depth < 2, 4 where depth < 2:
                        habit == 3 ? record(depth: depth + 1) : "[\(record(depth: depth + 1))]"
                    case 3, 4: "null"
                    default: random.pick(scalars)
                    }
                fields.append("\"\(name)\":\(value)")
            }
            return "{\(fields.joined(separator: ","))}"
        }
        let lists = ["as", "b", "A"].map {
            "\"\($0)\":[\((0...random.below(3)).map { _ in record(depth: 0) }.joined(separator: ","))]"
        }
        let text = "{\(lists.joined(separator: ","))}"
        let model = try infer(text)
        let fresh = try Fleet().device(model: model)
        let filled = try Fleet().device()
        #expect(throws: Never.self, "\(text)\n\(model.json)") {
            try fresh.load(text, flags: "unknown=reject")
            try filled.load(text, flags: "")
            _ = try filled.store.write(.migration) { try $0.migrator.adopt(model) }
        }
    }
}

extension String {
    fileprivate var isUsualKeyName: Bool { Bytes(self).isUsualKeyName }
}

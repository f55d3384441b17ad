import Testing
import Tidemark
import TidemarkBase
import TidemarkModel
import TidemarkRoles

/// Reading a rules file, and checking its names against a model.
struct RulesFileTests {
    func book(_ till: String) throws -> RuleBook {
        try RuleBook(text: Bytes(#"{"roles": {"till": \#(till)}}"#), name: "rules.json")
    }

    @Test(arguments: [
        (#"{"Sale": {"wher": {"shop": "$shop"}}}"#, "till, Sale: 'wher' is no part of a rule. Did you mean 'where'?"),
        (#"{"Sale": {"where": {}}}"#, "till, Sale, where: it must name exactly one property"),
        (#"{"Sale": {"where": null}}"#, "till, Sale, where: it must name exactly one property"),
        (#"{"Sale": {"where": {"a": 1, "b": 2}}}"#, "exactly one property"),
        (#"{"Sale": {"where": {"a": [1]}}}"#, "[1] cannot be compared"),
        (#"{"Sale": {"where": {"a": "$"}}}"#, "no name of a token's value"),
        (#"{"Sale": [{}, {"keep": {"at": "3m"}}]}"#, "till, Sale, rule 2, keep: \"3m\" is no age"),
        (#"{"Sale": {"create": "yes"}}"#, "till, Sale, create: \"yes\" is neither true nor false"),
        (#"{"Sale": {"write": "note"}}"#, "no list of properties"),
        (#"{"Sale": true}"#, "true is no JSON object"),
        (#"{"Sale": {}, "Sale": {"write": true}}"#, "'Sale' is given twice"),
        (#"{"tidemark:model": {"write": true}}"#, "no entity can have this name"),
        (#"{"Sale": {"#, "rules.json"),
    ])
    func aFaultIsNamedWithItsPlace(till: String, complaint: String) {
        let message = failure { _ = try book(till) }
        #expect(message.contains(complaint), "\(message)")
    }

    @Test func commentsLetterCaseAndSpellingsOfAnAgeChangeNothing() throws {
        let plain = try book(#"{"Sale": {"keep": {"at": "14d"}, "write": ["a", "b"]}}"#)
        #expect(
            try book("{\"Sale\": { // A fortnight.\n \"Keep\": {\"at\": \"2 Weeks\"}, \"WRITE\": [\"b\", \"a\",]}}")
                == plain)
    }

    @Test func whatIsPrintedReadsBackEqual() throws {
        let rules = try book(
            #"{"*": {}, "A": [{"where": {"@id": "$$5"}, "delete": true}, {"where": {"n": 7}}], "B": []}"#)
        #expect(try RuleBook(text: rules.json.json, name: "") == rules)
    }

    @Test func namesBecomeOriginalNamesAndAParentsRulesGoToItsChildren() throws {
        let model = try Model(
            json: """
                {"entities": {"Item": {"abstract": true, "attributes": {"store": {"type": "string", "originalName": "shop"}}},
                  "Book": {"parent": "Item", "originalName": "Volume"}, "Toy": {"parent": "Item"}}}
                """)
        let given = try book(#"{"Item": {"where": {"store": "$s"}}, "Toy": {"write": ["store"]}}"#)
        let expected = try book(#"{"Volume": {"where": {"shop": "$s"}}, "Toy": {"write": ["shop"]}}"#)
        #expect(try RuleNames.resolve(given, in: model, name: "") == expected)
        #expect(try RuleNames.resolve(expected, in: model, name: "") == expected)
    }

    @Test func constantsAndValuesAreSpelledAsTheirTypesAre() throws {
        let model = try Model(json: #"{"entities": {"E": {"attributes": {"u": "uuid", "n": "integer"}}}}"#)
        let uuid = "6BA7B810-9DAD-11D1-80B4-00C04FD430C8"
        let resolved = try RuleNames.resolve(book(#"{"E": {"where": {"u": "\#(uuid)"}}}"#), in: model, name: "")
        #expect(resolved.json.description.contains(uuid.lowercased()))
        let role = try #require(try book(#"{"E": [{"where": {"u": "$u"}}, {"where": {"n": "$n"}}]}"#).roles["till"])
        let given = Assignment(role: "till", values: ["u": [Bytes(uuid)], "n": ["7"]])
        #expect(try given.spelled(as: model, under: role).valuesText == "n=7 u=\(uuid.lowercased())")
        let wrong = Assignment(role: "till", values: ["n": ["seven"]])
        #expect(failure { _ = try wrong.spelled(as: model, under: role) }.contains("'seven' can be no value of E.n"))
    }

    @Test func rulesThatMaySurpriseGetACaution() throws {
        let given = try book(#"{"*": {}, "Sale": {"delete": true}}"#)
        let texts = RuleCautions(about: given, in: try Model(json: Shops.model)).texts
        #expect(texts.count == 2 && texts[0].contains("'*' also opens") && texts[1].contains("Sale.lines"))
    }

    @Test func everyWrongNameIsListed() throws {
        let given = try book(
            #"{"Sael": {}, "Product": {"where": {"sales": "a"}, "keep": {"price": "1d"}, "write": ["stok"]}}"#)
        let message = failure { _ = try RuleNames.resolve(given, in: Model(json: Shops.model), name: "rules.json") }
        for part in ["4 faults", "Did you mean 'Sale'?", "Did you mean 'stock'?", "price is no date", "many-to-one"] {
            #expect(message.contains(part), "\(message)")
        }
    }
}

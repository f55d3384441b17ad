import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkModel
import TidemarkOS
import TidemarkProtocol
import TidemarkRoles

extension Command {
    static let hubRulesApply: Command = Command(
        name: "hub rules apply", summary: "Replace the rules that say what each role may hold and change.",
        operands: "FILE", operandCount: 1...1, options: [.data, .hubSpace, .dryRun, .json],
        details: """
            It works at once on a running hub, and says which tokens gain or lose what. Names are checked against the
            published model, if there is one. A faulty file changes nothing.
            """,
        examples: ["tidemark hub rules apply rules.json --data hub.db --dry-run"]
    ) { invocation in
        let name = invocation.operands[0].printable()
        let space = try invocation.spaceOnHub()
        let isDryRun = try invocation.isSet(.dryRun)
        var book = try readRules(at: invocation.operands[0])
        let storage = try invocation.hubStorage(creating: !isDryRun)
        if let model = try storage.model(ofSpace: space) {
            book = try RuleNames.resolve(book, in: model, name: name)
            RuleCautions(about: book, in: model).texts.forEach(Console.notice)
        } else {
            Console.notice("No model is published in the space \(space.quoted), so the names were not checked.")
        }
        let change = try RulesChange(to: book, named: name, in: space, of: storage)
        if !isDryRun { try change.apply() }
        if try invocation.isSet(.json) { return try Console.print(json: change.json) }
        try Console.print(change.text(roleCount: book.roles.count, isDryRun: isDryRun))
    }

    static let hubRulesShow: Command = Command(
        name: "hub rules show", summary: "Print a space's rules as a rules file.", options: [.data, .hubSpace, .json],
        details: "Entities and properties have their original names there.",
        examples: ["tidemark hub rules show --data hub.db"]
    ) { invocation in
        let book = try invocation.hubStorage().rules(ofSpace: invocation.spaceOnHub())?.book ?? RuleBook()
        if try invocation.isSet(.json) { return try Console.print(json: book.json) }
        try Console.write(Bytes(book.text + "\n"))
    }

    private static func readRules(at path: String) throws -> RuleBook {
        let text: Bytes
        do {
            text = try File(path: path).readAll(limit: Limits.recordBytes)
        } catch {
            throw error.explained(.notFound, "The rules \(path.printable()) cannot be read", remedy: "Check the path.")
        }
        return try RuleBook(text: text.asPlainUTF8(named: path), name: path.printable())
    }
}

extension Option {
    static let hubSpace: Option = Option("space", "NAME", "The space on the hub ('default').", isSetting: true)
}

extension Invocation {
    /// The space that a `hub` command is about.
    func spaceOnHub() throws -> String {
        try parsed(.hubSpace, as: "a space's name") { Wire.isValidSpaceName($0) ? $0 : nil } ?? "default"
    }
}

extension RuleBook {
    /// A rules file with a line for each entity.
    fileprivate var text: String {
        let blocks = roles.sorted { $0.key < $1.key }.map { name, role in
            let lines = (role.json.members ?? []).map { "\n    \(JSONValue($0.name)): \($0.value)" }
            return "\n  \(JSONValue(name)): {\(lines.joined(separator: ","))\n  }"
        }
        return "{\"roles\": {\(blocks.joined(separator: ","))\n}}"
    }
}

extension RulesChange {
    fileprivate var json: JSONValue {
        func list(_ texts: [String]) -> JSONValue { JSONValue(texts.map { JSONValue($0) }) }
        let tokens = effects.map { effect -> JSONValue in
            [
                "name": JSONValue(effect.token), "role": JSONValue(effect.role),
                "gains": list(effect.difference.gained), "loses": list(effect.difference.lost),
                "missingValues": list(effect.missingValues),
            ]
        }
        return ["changed": JSONValue(!changesNothing), "tokens": JSONValue(tokens)]
    }

    /// A line that sums it up, and then what changes for each token.
    fileprivate func text(roleCount: Int, isDryRun: Bool) -> String {
        guard !changesNothing else { return "The space has these rules already." }
        let action = isDryRun ? "Would apply" : "Applied"
        let reach = effects.isEmpty ? "no token" : effects.count.counting("token")
        var lines = ["\(action) the rules of \(roleCount.counting("role")), which changes the rights of \(reach)."]
        for effect in effects {
            lines.append("\(effect.token) (\(effect.role))")
            lines += effect.difference.gained.map { "  gains: \($0)" }
            lines += effect.difference.lost.map { "  loses: \($0)" }
            lines += effect.missingValues.map {
                "  has no value for $\($0). Give it one with 'tidemark hub token set'."
            }
        }
        return lines.joined(separator: "\n")
    }
}

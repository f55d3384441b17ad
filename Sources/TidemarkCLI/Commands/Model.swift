import FoundationEssentials
import Tidemark
import TidemarkBase
import TidemarkModeling
import TidemarkStore

extension Command {
    static let modelApply: Command = Command(
        name: "model apply", summary: "Give the store a model, or migrate it to a new one.",
        operands: "PATH", operandCount: 1...1,
        options: [.dryRun, .json],
        details: """
            It takes a model file, an .xcdatamodeld or an .xcdatamodel. No stored value changes and nothing is pushed.
            Running processes follow at their next transaction. 'model publish' gives it to the other devices.
            """,
        examples: [
            "tidemark model apply Config/expenses.model.json --dry-run", "tidemark model apply Shop.xcdatamodeld",
        ]
    ) { invocation in
        let path = invocation.operands[0]
        let model = try readModel(at: path)
        let isDryRun = try invocation.isSet(.dryRun)
        try model.refusePatternFaults(name: path.printable())
        let migration = try invocation.withContainer(isDryRun: isDryRun) { container in
            try ObjectService(container).migrate(to: model, isDryRun: isDryRun)
        }
        if try invocation.isSet(.json) {
            try Console.print(json: [
                "changed": JSONValue(migration != nil),
                "steps": JSONValue(migration?.steps.map { JSONValue($0) } ?? []),
                "warnings": JSONValue(migration?.warnings.map { JSONValue($0) } ?? []),
                "rewritten": JSONValue(migration?.rewrittenObjects ?? 0),
            ])
        } else if let migration {
            try Console.print(migration.text(of: model, isDryRun: isDryRun))
        } else {
            try Console.print("The store has this model already.")
        }
        migration?.notices(isDryRun: isDryRun).forEach(Console.notice)
    }

    static let modelShow: Command = Command(
        name: "model show", summary: "Print the store's model as a model file.", options: [.json],
        examples: ["tidemark model show > model.json"]
    ) { invocation in
        try Console.write(Bytes(invocation.storedModel().json + "\n"))
    }

    static let modelPublish: Command = Command(
        name: "model publish", summary: "Give the store's model to every device of its space.",
        details:
            "The model goes out with the next sync. Each device that pulls it migrates by itself, unless it is pinned.",
        examples: ["tidemark model publish"]
    ) { invocation in
        let isNew = try invocation.container().publishModel()
        try Console.print(
            isNew ? "Published the model. It goes out with the next sync." : "This model is published already.")
    }

    static let modelInfer: Command = Command(
        name: "model infer", summary: "Propose a model that accepts these files.",
        operands: "[FILE...|-]", operandCount: 0...Int.max,
        options: Option.shapes + [.json],
        details: "It reads the files as 'import' does, and touches no store.",
        examples: ["tidemark model infer expenses.json > model.json"]
    ) { invocation in
        let (model, notices) = try Model.infer(
            from: invocation.sources(spoolFolder: nil), options: invocation.importOptions())
        notices.forEach(Console.notice)
        try Console.write(Bytes(model.json + "\n"))
    }

    static let modelSwift: Command = Command(
        name: "model swift", summary: "Print Swift classes for the store's model, or for another.",
        operands: "[PATH]", operandCount: 0...1,
        examples: ["tidemark model swift > Model.swift", "tidemark model swift Shop.xcdatamodeld"]
    ) { invocation in
        let model = try invocation.operands.first.map(readModel) ?? invocation.storedModel()
        try Console.write(Bytes(model.swiftSource))
    }

    /// Reads a model file or an Xcode model, and prints what the latter could not carry over.
    private static func readModel(at path: String) throws -> Model {
        guard XcodeModel.isAt(path) else {
            return try Model(contentsOf: URL(filePath: path), named: path)
        }
        let xcode = try XcodeModel(path: path)
        xcode.warnings.forEach(Console.notice)
        return xcode.model
    }
}

extension Option {
    static let dryRun: Option = Option("dry-run", nil, "Say what would happen, and change nothing.")
}

extension Invocation {
    fileprivate func storedModel() throws -> Model {
        guard let model = try container().model else {
            throw TidemarkError(
                .notFound, "The store has no model. Give it one with 'tidemark model apply FILE'.")
        }
        return model
    }
}

extension ModelMigration {
    /// A line that sums it up, and then its steps.
    fileprivate func text(of model: Model, isDryRun: Bool) -> String {
        let entities = model.entities.count.counting("entity", plural: "entities")
        var summary = "\(isDryRun ? "Would apply" : "Applied") a model of \(entities)"
        if rewrittenObjects > 0 { summary += ", over \(rewrittenObjects.counting("object"))" }
        summary += steps.isEmpty ? "." : ". It:"
        return ([summary] + steps).joined(separator: "\n  ")
    }

    /// Its warnings, and then advice on what to do next.
    fileprivate func notices(isDryRun: Bool) -> [String] {
        var notices = warnings
        if !warnings.isEmpty {
            notices.append(
                """
                No value is lost. What breaks a check \(isDryRun ? "would be" : "is") listed in \
                'tidemark conflicts'; a default, optional or nullValues may settle it.
                """)
        }
        if rewrittenObjects > 0, removesAnything {
            notices.append(
                """
                What is removed keeps its values, undeclared. If it is only renamed, give the new \
                name its originalName.
                """)
        }
        if addedOriginalNames {
            notices.append(
                """
                The stored names \(isDryRun ? "would be" : "are") kept as original names. Give the \
                other devices this model with 'tidemark model publish', or the output of 'tidemark model show'.
                """)
        }
        return notices
    }
}

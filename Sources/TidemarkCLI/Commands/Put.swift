import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkOS

extension Command {
    static let put: Command = Command(
        name: "put", summary: "Create an object, or set the given properties.",
        operands: "ENTITY ID JSON|-", operandCount: 3...3, options: [.onlyIf],
        examples: [#"tidemark put expenses e1 '{"paid": true}'"#]
    ) { invocation in
        try invocation.writeValues(creatingStore: invocation[.onlyIf] == nil, as: ObjectWriter.Operation.put)
    }

    static let add: Command = Command(
        name: "add", summary: "Add to counters of an object.",
        operands: "ENTITY ID JSON|-", operandCount: 3...3, options: [.onlyIf],
        details:
            #"Every add counts, on whichever device it is made. The model declares a counter with "merge": "counter"."#,
        examples: [
            #"tidemark add Product tea '{"stock": -1}'"#,
            #"tidemark add Product tea '{"stock": -2}' --if 'stock >= 2'"#,
        ]
    ) { invocation in
        try invocation.writeValues(creatingStore: false, as: ObjectWriter.Operation.add)
    }
}

extension Option {
    static let onlyIf: Option = Option(
        "if", "CONDITION", "Write only if the object meets this, in the words of 'query --where'.")
}

extension Invocation {
    var precondition: Precondition? { self[.onlyIf].map(Precondition.condition) }

    /// Applies an operation to the operands `ENTITY ID JSON`.
    fileprivate func writeValues(creatingStore: Bool, as operation: (ObjectID, [Field]) -> ObjectWriter.Operation)
        throws
    {
        let id = ObjectID(entity: operands[0], id: operands[1])
        let json = operands[2]
        let source: ByteSource
        if json == "-" {
            source = try ByteSource(file: .standardInput, name: "standard input", spoolFolder: nil)
        } else {
            source = ByteSource(bytes: Bytes(json), name: "the JSON")
        }
        let object = try source.singleObject()
        let checks = precondition.map { [ObjectWriter.Operation.check(id, $0)] } ?? []
        try service(creating: creatingStore).apply(checks + [operation(id, object.fields)])
        object.notices.forEach(Console.notice)
    }
}

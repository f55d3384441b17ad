import Tidemark
import TidemarkBase

/// Reads the records that `--at` points to, or that `--keyed` names by their ids.
///
/// It follows the pointer in each top-level value, so pages that were saved back to back import as
/// one.
struct PointerReader {
    typealias Emit = RecordReader.Emit

    /// How many of an object's names are remembered for the message that says that a step is
    /// missing.
    private static let maxNames: Int = 100

    let parser: RecordParser
    let options: ImportOptions
    let model: Model?

    /// Whether a step is `*`. What the pointer leads to is then a record, and not an envelope around some.
    private let hasWildcard: Bool

    private var stream: JSONStream { parser.stream }

    init(parser: RecordParser, options: ImportOptions, model: Model?) {
        self.parser = parser
        self.options = options
        self.model = model
        hasWildcard = JSONPointer.steps(of: options.pointer ?? "").contains("*")
    }

    func read(_ emit: Emit) throws {
        let steps = JSONPointer.steps(of: options.pointer ?? "")
        guard steps.count <= Limits.nestingLevels else {
            throw TidemarkError(.usage, "--at takes at most \(Limits.nestingLevels) steps.")
        }
        let scope = RecordScope(entity: entity(at: steps))
        parser.noticeIfGeneric(entity: steps.isEmpty ? nil : scope.entity, model: model)
        if hasWildcard, let entity = scope.entity { try emit(.entity(entity)) }
        while try stream.peekBetweenValues() != nil {
            try follow(steps[...], from: "", scope, emit)
        }
    }

    /// The pointer's last name is the entity, unless the user chose one or the model knows only the
    /// file's.
    private func entity(at steps: [Bytes]) -> Bytes? {
        if let chosen = parser.chosenEntity { return chosen }
        guard let lastName = steps.last(where: { $0.asInteger == nil && !$0.isEmpty && $0 != "*" }) else {
            return parser.defaultEntity
        }
        guard let model, model.entity(matching: lastName.string) == nil,
            let fileName = parser.defaultEntity, model.entity(matching: fileName.string) != nil
        else { return lastName }
        return fileName
    }

    /// Passes the value at `pointer`, and reads the records that the remaining steps lead to.
    private func follow(
        _ steps: ArraySlice<Bytes>, from pointer: String, _ scope: RecordScope, _ emit: Emit
    ) throws {
        guard let step = steps.first else { return try readValue(at: pointer, scope, emit) }
        let opener = try stream.peek() ?? 0
        let start = stream.offset
        let nextPointer = JSONPointer.appending(step, to: pointer)
        var names: [Bytes] = []
        var count = 0
        var isFound = step == "*" && (opener == "{" || opener == "[")
        func visit(_ name: Bytes) throws {
            count += 1
            if names.count < Self.maxNames { names.append(name) }
            guard name == step || step == "*" else { return try stream.skipValue() }
            isFound = true
            try follow(steps.dropFirst(), from: nextPointer, scope, emit)
        }
        switch opener {
        case "{": try stream.eachMember(visit)
        case "[": try stream.eachElement { try visit(Bytes(String(count))) }
        default: try stream.skipValue()
        }
        if isFound { return }

        let contents: String
        if names.isEmpty {
            contents = "has nothing in it."
        } else if opener == "[" {
            contents = "is an array of \(count.grouped), numbered from 0."
        } else {
            let hint = step.string.suggestion(among: names.map(\.string))
            contents = "has \(names.listed(andMore: count - names.count)).\(hint)"
        }
        let parent = pointer.isEmpty ? "The top level" : pointer.quoted
        let reason = "there is no \(nextPointer.quoted). \(parent) \(contents)"
        let isOneOfMany = JSONPointer.steps(of: pointer).contains("*")
        try emit(isOneOfMany ? .invalid(reason, offset: start) : .unreadable(reason, offset: start))
    }

    private func readValue(at pointer: String, _ scope: RecordScope, _ emit: Emit) throws {
        let opener = try stream.peek() ?? 0
        if hasWildcard, opener == "n" {
            parser.notice("\(parser.sourceName): skipped the nulls at \(pointer.quoted).")
            try stream.skipValue()
        } else if options.isKeyed {
            try readKeyed(opener: opener, scope, emit)
        } else if options.isColumnar {
            try readColumns(scope, emit)
        } else if opener == "[" {
            try parser.readArray(RecordScope(entity: scope.entity, pointer: pointer), emit)
        } else if hasWildcard {
            try parser.readElement(scope, emit)
        } else if opener == "{" {
            let start = stream.offset
            let outline = try ObjectOutline(stream, options: options)
            stream.offset = start
            let envelope = EnvelopeReader(
                parser: parser, model: model, outline: outline, scope: scope, pointer: pointer)
            try envelope.read(emit)
        } else {
            throw try stream.unexpected("an array or an object at \(pointer.quoted)")
        }
    }

    private func readKeyed(opener: UInt8, _ scope: RecordScope, _ emit: Emit) throws {
        guard opener == "{" || opener == "[" else {
            throw try stream.unexpected("an object of records, as --keyed says")
        }
        if let entity = scope.entity { try emit(.entity(entity)) }
        guard opener == "[" else { return try stream.eachMember { id in try parser.readElement(scope, id: id, emit) } }
        var position = 0
        try stream.eachElement {
            defer { position += 1 }
            guard try stream.peek() != UInt8(ascii: "n") else { return try stream.skipValue() }
            try parser.readElement(scope, id: Bytes(String(position)), emit)
        }
    }

    /// No record is whole before the last column, so all of them together must fit the size of one.
    private func readColumns(_ scope: RecordScope, _ emit: Emit) throws {
        let offset = stream.offset
        var ids: [Bytes] = []
        var records: [Bytes: [Field]] = [:]
        for column in try stream.fields() {
            guard column.value.isObject else {
                return try emit(
                    .unreadable("\(column.name.quoted) is no object of values, as --columns says.", offset: offset))
            }
            for cell in try column.value.jsonFields() {
                if records[cell.name] == nil { ids.append(cell.name) }
                records[cell.name, default: []].append(Field(name: column.name, value: cell.value))
            }
        }
        for id in ids {
            let content = RecordWrapper.Content(
                compositeID: records[id]?.usualKey == nil ? id : nil, fields: records[id] ?? [])
            try emit(.record(parser.record(of: content, id: nil, in: scope, at: offset)))
        }
    }
}

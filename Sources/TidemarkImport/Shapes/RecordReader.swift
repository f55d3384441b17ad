import Tidemark

/// Finds the records in one source, whatever its shape.
final class RecordReader {
    private let stream: JSONStream
    private let options: ImportOptions
    private let emit: (Record) throws -> Void
    private let chosenEntity: Bytes?
    private var notices: [String] = []
    /// Whether the source is Tidemark's own export, which its first record decides.
    private var isExport: Bool?

    init(_ stream: JSONStream, options: ImportOptions, emit: @escaping (Record) throws -> Void) {
        self.stream = stream
        self.options = options
        self.emit = emit
        chosenEntity = options.entity.map { Bytes($0) }
    }

    private var name: String { stream.source.name.printable() }

    /// Emits every record, and returns what a person should know about the shape.
    func read() throws -> [String] {
        guard let first = try stream.peek() else { return ["\(name) is empty, so there was nothing to import."] }
        let start = stream.offset
        let isLines = [".jsonl", ".ndjson"].contains { stream.source.name.lowercased().hasSuffix($0) }
        if first == "{", !isLines {
            let keys = options.key.map { Bytes($0) }
            let survey = try Survey(stream) { keys.isEmpty ? Identity.isUsualKey($0) : keys.contains($0) }
            let isAlone = try stream.peek() == nil
            stream.offset = start
            if isAlone {
                try readOnlyObject(survey)
                return notices
            }
        }
        let entity = chosenEntity ?? stream.source.suggestedEntity.map { Bytes($0) }
        while let byte = try stream.peek() {
            if byte == "[" {
                try stream.eachElement { try readRecord(as: entity) }
            } else {
                try readRecord(as: entity)
            }
        }
        return notices
    }

    private func readOnlyObject(_ survey: Survey) throws {
        let arrays = survey.members.filter(\.isArrayOfObjects)
        guard !survey.hasKey, !arrays.isEmpty else {
            try readRecord(as: chosenEntity ?? stream.source.suggestedEntity.map { Bytes($0) })
            if isExport != true { notices.append("\(name) is one object, and was imported as one record.") }
            return
        }
        guard chosenEntity == nil || arrays.count == 1 else {
            throw TidemarkError(
                .invalidData,
                "\(name) has several arrays of objects: \(arrays.map(\.name).listed()). "
                    + "Leave out --entity to import each under its own name.")
        }
        for array in arrays {
            stream.offset = array.offset
            try stream.eachElement { try readRecord(as: chosenEntity ?? array.name) }
        }
        let others = survey.members.filter { !$0.isArrayOfObjects }.map(\.name)
        if !others.isEmpty {
            notices.append(
                "\(name): left out \(others.listed(andMore: survey.unlisted)), which hold no array of objects.")
        }
    }

    private func readRecord(as entity: Bytes?) throws {
        _ = try stream.peek()
        let offset = stream.offset
        // An export wraps each object in one more level, and must read back whatever the store took.
        let looksExported = try isExport == nil && stream.source.read(10, at: offset) == #"{"entity":"#
        let fields = try stream.fields(insideWrappers: looksExported || isExport == true ? 1 : 0)
        let exported = isExport == false ? nil : try Record.unwrappingExport(fields, at: offset)
        isExport = isExport ?? (exported != nil)
        if var exported {
            exported.entity = chosenEntity ?? exported.entity
            return try emit(exported)
        }
        guard isExport == false else {
            throw TidemarkError(
                .invalidData,
                "\(try stream.place(of: offset)): the input began as a Tidemark export, but this record is not "
                    + #"{"entity":…,"id":…,"values":{…}}. Import such records from a file of their own."#)
        }
        guard let entity else {
            throw TidemarkError(.usage, "\(name) has no name to take the entity from. Name it with --entity.")
        }
        try emit(Record(entity: entity, fields: fields, offset: offset))
    }
}

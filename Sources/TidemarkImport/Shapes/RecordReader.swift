import Tidemark

/// Finds the records in one source, whatever its shape.
final class RecordReader {
    typealias Emit = (Record) throws -> Void

    private let stream: JSONStream
    private let options: ImportOptions
    private let onFault: ((offset: Int, message: String)) throws -> Void
    private let chosenEntity: Bytes?
    private var notices: [String] = []
    /// Whether the source is Tidemark's own export, which its first record decides.
    private var isExport: Bool?

    init(
        _ stream: JSONStream, options: ImportOptions, onFault: @escaping ((offset: Int, message: String)) throws -> Void
    ) {
        (self.stream, self.options, self.onFault) = (stream, options, onFault)
        chosenEntity = options.entity.map { Bytes($0) }
    }

    private var name: String { stream.source.name.printable() }
    private var defaultEntity: Bytes? { chosenEntity ?? stream.source.suggestedEntity.map { Bytes($0) } }

    /// Emits every record, and returns what a person should know about the shape.
    func read(_ emit: Emit) throws -> [String] {
        do {
            guard let first = try stream.peek() else { return ["\(name) is empty, so there was nothing to import."] }
            let start = stream.offset
            let isLines = [".jsonl", ".ndjson"].contains { stream.source.name.lowercased().hasSuffix($0) }
            if first == "{", !isLines {
                let keys = options.key.map { Bytes($0) }
                let survey = try Survey(stream) { keys.isEmpty ? Identity.isUsualKey($0) : keys.contains($0) }
                let isAlone = try stream.peek() == nil
                stream.offset = start
                if isAlone {
                    try readOnlyObject(survey, emit)
                    return notices
                }
            }
            try readSequence(isLines: isLines, emit)
        } catch let fault as JSONFault {
            try onFault((fault.offset, fault.explanation))
        }
        return notices
    }

    private func readSequence(isLines given: Bool, _ emit: Emit) throws {
        var (isLines, previous) = (given, Range<Int>?.none)
        let entity = defaultEntity
        while let byte = try stream.peek() {
            let start = stream.offset
            do {
                if byte == "[" {
                    try stream.eachElement { try readRecord(as: entity, emit) }
                } else {
                    try readRecord(as: entity, emit)
                }
                previous = start..<stream.offset
            } catch let fault as JSONFault {
                // Among lines, the broken one is where the record starts, though the scanner may have run far past it.
                isLines =
                    try isLines || previous.map { try stream.endOfLine(from: $0.lowerBound) >= $0.upperBound } == true
                let end = try stream.endOfLine(from: start)
                guard isLines, try fault.offset < end || stream.source.read(1, at: end + 1).allSatisfy({ $0 == "{" })
                else { throw fault }
                try onFault(
                    (
                        start,
                        (fault.offset > end && fault.cause != .tooLarge ? JSONFault(.truncated, at: end) : fault)
                            .explanation
                    ))
                stream.offset = end
            }
        }
    }

    private func readOnlyObject(_ survey: Survey, _ emit: Emit) throws {
        let arrays = survey.members.filter(\.isArrayOfObjects)
        // A feed's empty day has no records; as one record it would add a new object at every import.
        if !survey.hasKey, !survey.members.isEmpty, survey.members.allSatisfy(\.isEmptyArray) {
            return notices.append("\(name) holds only empty arrays, so there was nothing to import.")
        }
        guard !survey.hasKey, !arrays.isEmpty else {
            try readRecord(as: defaultEntity, emit)
            if isExport != true { notices.append("\(name) is one object, and was imported as one record.") }
            return
        }
        guard chosenEntity == nil || arrays.count == 1 else {
            throw TidemarkError(
                .invalidData,
                "\(name) has several arrays of objects: \(arrays.map(\.name).listed()). Leave out the entity to import each under its own name."
            )
        }
        for array in arrays {
            stream.offset = array.offset
            try stream.eachElement { try readRecord(as: chosenEntity ?? array.name, emit) }
        }
        let others = survey.members.filter { !$0.isArrayOfObjects && !$0.isEmptyArray }.map(\.name)
        if !others.isEmpty {
            notices.append("\(name): left out what is no array of objects: \(others.listed(andMore: survey.unlisted)).")
        }
    }

    private func readRecord(as entity: Bytes?, _ emit: Emit) throws {
        _ = try stream.peek()
        let offset = stream.offset
        // An export must read back whatever a store took, so its lines may be a level deeper and as large as an object.
        let looksExported = try isExport ?? (stream.source.read(10, at: offset) == #"{"entity":"#)
        stream.mostValueBytes = looksExported ? Limits.objectBytes + Limits.recordBytes : Limits.recordBytes
        let fields = try stream.fields(insideWrappers: looksExported ? 1 : 0)
        let exported = isExport == false ? nil : try Record.unwrappingExport(fields, at: offset)
        isExport = isExport ?? (exported != nil)
        if var exported {
            exported.entity = chosenEntity ?? exported.entity
            return try emit(exported)
        }
        guard isExport == false else {
            return try onFault(
                (
                    offset,
                    #"the input began as a Tidemark export, but this is not {"entity":…,"id":…,"values":{…}}. Import it from a file of its own."#
                ))
        }
        if looksExported {
            // It is no export after all, so the usual limits hold.
            stream.offset = offset
            return try readRecord(as: entity, emit)
        }
        guard let entity else {
            throw TidemarkError(
                .usage, "\(name) has no name to take the entity from. Name it with --entity, or ?entity= on the socket."
            )
        }
        try emit(Record(entity: entity, fields: fields, offset: offset))
    }
}

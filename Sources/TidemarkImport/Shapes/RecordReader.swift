import Tidemark
import TidemarkBase

/// Finds the records in one source, whatever its shape, and emits them in the order of the input.
///
/// It decides what the top level is: values to follow a pointer into (`PointerReader`), one object
/// that may be an envelope (`EnvelopeReader`), or a sequence of arrays and records. `RecordParser`
/// reads each record. Broken JSON becomes an event, so that the caller can report many faults at
/// once.
package final class RecordReader {
    package typealias Emit = (ReadingEvent) throws -> Void

    /// Why the records are read. The raw value is the word that notices use for it.
    package enum Purpose: String {
        case importing = "imported"
        case inferring = "read"
    }

    let parser: RecordParser
    private let stream: JSONStream
    private let options: ImportOptions
    private let model: Model?

    package init(
        _ stream: JSONStream, options: ImportOptions, model: Model?, purpose: Purpose = .importing
    ) {
        self.stream = stream
        self.options = options
        self.model = model
        parser = RecordParser(
            stream, options: options, purpose: purpose)
    }

    /// Emits every record, and returns what a person should know about how they were read.
    package func read(_ emit: Emit) throws -> [String] {
        do {
            try stream.source.refuseOtherFormats()
            guard options.format(of: stream.source) == .json else { return try readTable(emit) }
            guard let firstByte = try stream.peekBetweenValues() else {
                if let entity = parser.defaultEntity { try emit(.entity(entity)) }
                return ["\(parser.sourceName) is empty, so there was nothing to import."]
            }
            try readTopLevel(startingWith: firstByte, emit)
        } catch let fault as JSONFault {
            var message = try fault.explanation + stream.source.adviceOnBrokenJSON(at: fault.offset)
            if fault.cause == .tooLarge, options.pointer == nil {
                message += " If it holds the records, point at them with --at, or pass --keyed."
            }
            try emit(.unreadable(message, offset: fault.offset))
        }
        return try parser.notices + stream.repairNotices + [stream.source.noticeOfEscapedBytes()].compactMap { $0 }
    }

    private func readTable(_ emit: Emit) throws -> [String] {
        guard options.pointer == nil, !options.isKeyed, !options.isColumnar, options.unwrappedField == nil else {
            throw TidemarkError(
                .usage, "\(parser.sourceName) is a table, so leave out --at, --keyed, --columns and --unwrap.")
        }
        try TableReader(parser: parser, prefersTabs: options.format(of: stream.source) == .tsv).read(emit)
        return parser.notices + stream.repairNotices
    }

    private var isNamedAsJSONLines: Bool {
        [".jsonl", ".ndjson"].contains { stream.source.fileName.lowercased().hasSuffix($0) }
    }

    private func readTopLevel(startingWith firstByte: UInt8, _ emit: Emit) throws {
        // Even where lines may be skipped, a web page or a table is not a damaged record.
        let maySkipFirstLine = options.skipsInvalid && isNamedAsJSONLines && firstByte != "<"
        guard firstByte == "{" || firstByte == "[" || maySkipFirstLine else {
            throw try stream.unexpected("an object or an array")
        }
        if options.pointer != nil || options.isKeyed || options.isColumnar {
            return try PointerReader(parser: parser, options: options, model: model).read(emit)
        }
        let scope = RecordScope(entity: parser.defaultEntity)
        if firstByte == "{", try BulkPairReader(parser: parser).readIfBulk(emit) { return }
        let mayBeOneObject = firstByte == "{" && !isNamedAsJSONLines
        if mayBeOneObject, try readIfOnlyObject(scope, emit) { return }
        try readSequence(scope, emit)
    }

    /// Reads the source if it is one object. Otherwise it returns false, with the stream where it
    /// was.
    private func readIfOnlyObject(_ scope: RecordScope, _ emit: Emit) throws -> Bool {
        let start = stream.offset
        let outline: ObjectOutline
        do {
            outline = try ObjectOutline(stream, options: options)
        } catch let fault as JSONFault {
            guard try nextLineStartsRecord(after: start) else { throw fault }
            stream.offset = start
            return false
        }
        let isAlone = try stream.peekBetweenValues() == nil
        stream.offset = start
        guard isAlone else { return false }
        try EnvelopeReader(
            parser: parser, model: model, outline: outline, scope: scope, pointer: ""
        )
        .read(emit)
        return true
    }

    /// Whether the next line starts with a brace, which inside one indented value it would not.
    private func nextLineStartsRecord(after offset: Int) throws -> Bool {
        try stream.source.read(1, at: stream.endOfLine(from: offset) + 1) == "{"
    }

    /// Reads top-level values to the end. In JSON Lines it goes on after a broken line.
    private func readSequence(_ scope: RecordScope, _ emit: Emit) throws {
        var isJSONLines = isNamedAsJSONLines
        var previousValue: Range<Int>?
        while let byte = try stream.peekBetweenValues() {
            let start = stream.offset
            do {
                if byte == "[" {
                    try parser.readArray(scope, emit)
                } else if previousValue == nil {
                    try readFirstOfSeveral(scope, emit)
                } else {
                    try parser.readRecord(scope, emit)
                }
                previousValue = start..<stream.offset
            } catch let fault as JSONFault where byte != "[" {
                if !isJSONLines {
                    isJSONLines = try looksLikeJSONLines(at: start, after: previousValue)
                }
                guard isJSONLines else { throw fault }
                try skipBrokenLine(at: start, for: fault, emit)
            }
        }
    }

    private func looksLikeJSONLines(at start: Int, after previousValue: Range<Int>?) throws -> Bool {
        guard let previousValue else { return try nextLineStartsRecord(after: start) }
        return try stream.endOfLine(from: previousValue.lowerBound) >= previousValue.upperBound
    }

    /// Reports the line where the record starts, though the scanner may have run far past it.
    /// It throws the fault if the record seems to go on in the next line.
    private func skipBrokenLine(at start: Int, for fault: JSONFault, _ emit: Emit) throws {
        let lineEnd = try stream.endOfLine(from: start)
        if fault.offset >= lineEnd {
            let nextLineStart = try stream.source.read(1, at: lineEnd + 1)
            guard nextLineStart.isEmpty || nextLineStart == "{" else { throw fault }
        }
        let wasCutShort = fault.offset > lineEnd && fault.cause != .tooLarge
        let reported = wasCutShort ? JSONFault(.truncated, at: lineEnd) : fault
        try emit(.invalid(reported.explanation + stream.source.adviceOnBrokenJSON(at: reported.offset), offset: start))
        stream.offset = lineEnd
    }

    /// Reads a record, and adds a notice if it looks like one of an API's pages, saved back to
    /// back.
    private func readFirstOfSeveral(_ scope: RecordScope, _ emit: Emit) throws {
        try parser.readRecord(scope) { event in
            if case .record(let record) = event { parser.noticeIfErrorPage(record.fields) }
            if case .record(let record) = event, !parser.wasWrapped, Self.looksLikePage(record),
                let hint = try EnvelopeHint.text(for: record.fields, at: "")
            {
                parser.noticeOneRecord("\(parser.sourceName): each top-level object", hint: hint)
            }
            try emit(event)
        }
    }

    private static func looksLikePage(_ record: Record) -> Bool {
        record.fields.usualKey == nil
            && record.fields.contains { ObjectOutline.usualListNames.contains($0.name) }
    }
}

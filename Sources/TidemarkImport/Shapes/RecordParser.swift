import Tidemark
import TidemarkBase

/// What the surroundings of some records say about how to read them.
struct RecordScope {
    /// Their entity, unless their format names one.
    var entity: Bytes?
    var isInJSONAPIDocument: Bool = false
    /// Whether the entity that their format names stands even against the one that the user chose.
    var keepsOwnEntity: Bool = false
    /// The JSON pointer to their array, for advice.
    var pointer: String = ""
}

/// Reads the record, or the array of records, at a stream's offset.
///
/// It takes each record out of its wrapper, if it has one, and names its entity. The first record
/// decides whether the source is a Tidemark export, and an export may hold nothing else.
final class RecordParser {
    typealias Emit = RecordReader.Emit
    /// Takes a record as text, and returns whether it has dealt with it.
    typealias FastPath = (
        _ text: Bytes, _ spans: [JSONScanner.Span], _ entity: Bytes, _ offset: Int
    ) throws -> Bool

    private enum SourceKind {
        case undecided
        case export
        case foreign
    }

    private static let maxNotices: Int = 20

    let stream: JSONStream
    /// The entity that the user named.
    let chosenEntity: Bytes?
    /// It is offered each foreign record after the first. A record that it takes is not emitted.
    var fastPath: FastPath?
    /// What a person should know about how the source was read.
    private(set) var notices: [String] = []
    /// Whether the latest record was in a recognised wrapper.
    private(set) var wasWrapped: Bool = false
    /// Where the members of the latest record lie. It is kept so that its storage is reused.
    private var spans: [JSONScanner.Span] = []
    private var sourceKind: SourceKind = .undecided
    /// The entity that the format named and the chosen one replaced.
    private var replacedEntity: Bytes?
    private let purpose: RecordReader.Purpose

    private let unwrappedField: Bytes?

    init(_ stream: JSONStream, options: ImportOptions, purpose: RecordReader.Purpose) {
        self.purpose = purpose
        self.stream = stream
        chosenEntity = options.entity.map { Bytes($0) }
        unwrappedField = options.unwrappedField.map { Bytes($0) }
    }

    /// The source's name, for a message.
    var sourceName: String { stream.source.name.printable() }

    /// The entity of records for which the input names none.
    var defaultEntity: Bytes? { chosenEntity ?? stream.source.suggestedEntity.map { Bytes($0) } }

    func notice(_ text: String) {
        if notices.count < Self.maxNotices, !notices.contains(text) { notices.append(text) }
    }

    /// Adds the notice that `subject`, which might have been an envelope, was taken as one record.
    func noticeOneRecord(_ subject: String, hint: String) {
        notice("\(subject) was \(purpose.rawValue) as one record.\(hint)")
    }

    /// Adds a notice if an entity is named after a wrapper that many files share.
    func noticeIfGeneric(entity name: Bytes?, model: Model?) {
        guard let name, chosenEntity == nil, EnvelopeHint.isGeneric(name), model?.entity(matching: name.string) == nil
        else { return }
        notice(
            "\(sourceName): the records are named \(name.quoted) after their wrapper, so those of another file could overwrite them. "
                + "Name them with --entity.")
    }

    func noticeIfErrorPage(_ fields: [Field]) {
        guard EnvelopeHint.isErrorPage(fields) else { return }
        notice(
            "\(sourceName) seems to hold only an API's error: \(Bytes(jsonObject: fields).string.excerpt). Check the request that saved it."
        )
    }

    /// The entity of records for which the input names none. It throws if there is none.
    func requiredEntity() throws -> Bytes { try entity(namedByFormat: nil, in: RecordScope(entity: defaultEntity)) }

    /// Reads an array of records. An empty one still announces its entity, which pruning needs.
    func readArray(_ scope: RecordScope, _ emit: Emit) throws {
        var isEmpty = true
        try stream.eachElement {
            guard exchange(&isEmpty, with: false) else { return try readElement(scope, emit) }
            try readElement(scope) { event in
                if case .record(let record) = event, !wasWrapped,
                    let flags = EnvelopeHint.flags(forWrapper: record.fields, inArrayAt: scope.pointer)
                {
                    notice(
                        "\(sourceName): each record seems to be a wrapper around the real one. To get those, pass \(flags)."
                    )
                }
                try emit(event)
            }
        }
        if isEmpty, let entity = scope.entity { try emit(.entity(entity)) }
    }

    /// Reads one of several values. One that is not an object is reported and skipped.
    func readElement(_ scope: RecordScope, id: Bytes? = nil, _ emit: Emit) throws {
        let firstByte = try stream.peek()
        if firstByte == UInt8(ascii: "{") { return try readRecord(scope, id: id, emit) }
        let offset = stream.offset
        let found: String
        if firstByte == UInt8(ascii: "[") {
            found = "an array"
            try stream.skipValue()
        } else {
            found = try stream.value().string.excerpt
        }
        let remedy =
            found == "null" && id == nil
            ? "If the positions are the ids, as Firebase writes them, pass --keyed. Otherwise take it out."
            : "Take it out, or point at the records with --at."
        try emit(.invalid("expected an object, found \(found). \(remedy)", offset: offset))
    }

    /// Reads one object as a record. `id` is the name that it has as a member of a keyed object.
    func readRecord(_ scope: RecordScope, id: Bytes? = nil, _ emit: Emit) throws {
        _ = try stream.peek()
        let offset = stream.offset
        // An export must read back whatever a store took, so its lines may be a level deeper than a
        // record, and as large as an object.
        let hasExportLimits = try looksExported(at: offset)
        stream.maxValueBytes = Limits.recordBytes + (hasExportLimits ? Limits.objectBytes : 0)
        let text = try stream.object(insideWrappers: hasExportLimits ? 1 : 0, spans: &spans)
        if sourceKind == .foreign, id == nil, unwrappedField == nil, let entity = scope.entity,
            try fastPath?(text, spans, entity, offset) ?? false
        {
            wasWrapped = false
            return
        }

        var fields = text.fields(at: spans)
        if sourceKind != .foreign, let line = try RecordWrapper.exportLine(fields) {
            sourceKind = .export
            wasWrapped = true
            return try emit(.record(record(of: line, id: id, in: scope, at: offset)))
        }
        if sourceKind == .export {
            let reason =
                #"the input began as a Tidemark export, but this is not {"entity":…,"id":…,"values":{…}}. "#
                + "Import it from a file of its own."
            return try emit(.invalid(reason, offset: offset))
        }
        sourceKind = .foreign
        if hasExportLimits {
            // It is not an export after all, so it is read again under the usual limits.
            stream.offset = offset
            return try readRecord(scope, id: id, emit)
        }

        for index in fields.indices
        where fields[index].value.isObject || fields[index].value.isArray {
            fields[index].value = try ExtendedJSON.plain(
                fields[index].value, repairs: &stream.repairs)
        }
        let lifted = try unwrappedField.flatMap { try RecordWrapper.lifting($0, in: fields) }
        if let unwrappedField, lifted == nil {
            notice(
                "\(sourceName): some records have no object \(unwrappedField.quoted) to unwrap, and stay as they are.")
        }
        let unwrapped = try lifted ?? RecordWrapper.foreign(fields, isInJSONAPIDocument: scope.isInJSONAPIDocument)
        wasWrapped = unwrapped != nil
        let content = unwrapped ?? RecordWrapper.Content(fields: fields)
        if content.lostRelationshipDetails {
            notice("\(sourceName): left out the links and meta of JSON:API relationships.")
        }
        try emit(.record(record(of: content, id: id, in: scope, at: offset)))
    }

    private func looksExported(at offset: Int) throws -> Bool {
        switch sourceKind {
        case .export: true
        case .foreign: false
        case .undecided: try stream.source.read(10, at: offset) == #"{"entity":"#
        }
    }

    func record(
        of content: RecordWrapper.Content, id: Bytes?, in scope: RecordScope, at offset: Int
    ) throws -> Record {
        Record(
            entity: try entity(namedByFormat: content.entity, in: scope),
            id: id ?? content.id,
            compositeID: content.compositeID,
            fields: content.fields,
            offset: offset,
            isExported: sourceKind == .export,
            linkedEntities: content.linkedEntities)
    }

    /// A chosen entity replaces one that the format names, but not two, whose ids would collide.
    private func entity(namedByFormat ownEntity: Bytes?, in scope: RecordScope) throws -> Bytes {
        guard let ownEntity else {
            if let entity = scope.entity { return entity }
            throw TidemarkError(
                .usage,
                "\(sourceName) has no name to take the entity from. "
                    + "Name it with --entity, or ?entity= on the socket.")
        }
        guard let chosenEntity else { return ownEntity }
        if ownEntity == replacedEntity { return chosenEntity }
        if scope.keepsOwnEntity { return ownEntity }
        if let replacedEntity {
            let examples = "\(replacedEntity.quoted) and \(ownEntity.quoted)"
            throw TidemarkError(
                .invalidData,
                "\(sourceName) holds several entities, such as \(examples). "
                    + "Leave out --entity to import each as its own.")
        }
        replacedEntity = ownEntity.detached()
        return chosenEntity
    }
}

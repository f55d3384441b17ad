import Tidemark
import TidemarkBase

/// Reads an object that stands alone, which is either one record or an envelope around records.
///
/// An envelope is a GeoJSON feature collection, a JSON:API document, or an object of arrays.
/// Whatever it holds beside the records is named in a notice, so that nothing is dropped silently.
struct EnvelopeReader {
    typealias Emit = RecordReader.Emit

    let parser: RecordParser
    let model: Model?
    /// The members of the object, which starts at the stream's offset.
    let outline: ObjectOutline
    let scope: RecordScope
    /// The JSON pointer to the object, for messages.
    let pointer: String

    private var stream: JSONStream { parser.stream }
    private var sourceName: String { parser.sourceName }

    /// Emits the object's records, and leaves the stream after it.
    func read(_ emit: Emit) throws {
        let membersRead: [Bytes]
        if outline.type == #""FeatureCollection""#, let features = outline["features"],
            features.isArray
        {
            stream.offset = features.offset
            try parser.readArray(RecordScope(entity: scope.entity ?? features.name), emit)
            membersRead = ["type", "features"]
        } else if isJSONAPIDocument() {
            try readJSONAPIDocument(emit)
            membersRead = ["jsonapi", "data", "included"]
        } else if isOneRecord {
            return try readAsOneRecord(emit)
        } else {
            try readArrays(emit)
            membersRead = outline.members.filter { $0.isArrayOfObjects || $0.isEmptyArray }.map(
                \.name)
        }
        let leftOut = outline.members.map(\.name).filter { !membersRead.contains($0) }
        if !leftOut.isEmpty {
            let names = leftOut.listed(andMore: outline.unlistedCount)
            parser.notice("\(sourceName): left out what is no array of objects: \(names).")
        }
        stream.offset = outline.end
    }

    // MARK: One record

    private var isOneRecord: Bool {
        if outline.hasKey || isRecordOfModel { return true }
        let hasRecords = outline.members.contains(where: \.isArrayOfObjects)
        return !hasRecords && !outline.looksLikeAnEmptyPage
    }

    /// Whether it has its entity's key, or else an attribute and no array of objects that the
    /// entity lacks.
    private var isRecordOfModel: Bool {
        guard let name = scope.entity, let entity = model?.entity(matching: name.string)?.entity
        else {
            return false
        }
        var hasAttribute = false
        var hasUnknownArray = false
        for member in outline.members.prefix(Limits.declaredProperties) {
            let property = entity.property(matching: member.name.string)?.property
            if member.isArrayOfObjects {
                if property == nil { hasUnknownArray = true }
            } else if let property {
                if property.isKey { return true }
                if property.type != nil { hasAttribute = true }
            }
        }
        return hasAttribute && !hasUnknownArray
    }

    private func readAsOneRecord(_ emit: Emit) throws {
        var hint = ""
        try parser.readRecord(scope) { event in
            if case .record(let record) = event {
                parser.noticeIfErrorPage(record.fields)
                hint = try EnvelopeHint.text(for: record.fields, at: pointer) ?? ""
            }
            try emit(event)
        }
        guard !parser.wasWrapped else { return }
        let location = pointer.isEmpty ? "" : " at \(pointer.excerpt)"
        parser.noticeOneRecord("\(sourceName) is one object\(location), and", hint: hint)
    }

    // MARK: JSON:API

    /// Decides by the outline and the first resource, and leaves the stream as it was.
    private func isJSONAPIDocument() -> Bool {
        if outline.isDocumentWithoutData, !isRecordOfModel { return true }
        guard let data = outline["data"] else { return false }
        guard data.isArrayOfObjects || data.isObject else { return outline["jsonapi"] != nil }
        let start = stream.offset
        let repairs = stream.repairs
        defer {
            stream.offset = start
            stream.repairs = repairs
        }
        stream.offset = data.offset + (data.isArray ? 1 : 0)
        // What does not read as a record here is reported when its turn comes.
        guard !outline.hasKey, let first = try? stream.fields() else { return false }
        // Other formats have names such as `@timestamp` too, so a type and an id beside those prove
        // nothing.
        let hasTextID = first["id"]?.isString ?? false
        let isBareIdentifier = hasTextID && !first.contains { JSONAPI.isExtensionMember($0.name) }
        let hasDocumentMembers = outline["jsonapi"] != nil || outline["included"] != nil
        return JSONAPI.isResource(first, isInDocument: hasDocumentMembers || isBareIdentifier)
    }

    private func readJSONAPIDocument(_ emit: Emit) throws {
        var hasData = false
        for name in ["data", "included"] as [Bytes] {
            guard let member = outline[name], member.isArray || member.isObject else { continue }
            hasData = true
            stream.offset = member.offset
            let inner = RecordScope(
                entity: parser.chosenEntity,
                isInJSONAPIDocument: true,
                keepsOwnEntity: name == "included")
            if member.isArray {
                try parser.readArray(inner, emit)
            } else {
                try parser.readRecord(inner, emit)
            }
        }
        if !hasData {
            parser.notice("\(sourceName) holds no data, so there was nothing to import.")
        }
    }

    // MARK: An object of arrays

    private func readArrays(_ emit: Emit) throws {
        let filledNames = outline.members.filter(\.isArrayOfObjects).map(\.name)
        try checkArrays(named: filledNames)
        // Beside the chosen entity's records, an empty array belongs to something else.
        let readsEmptyArrays = parser.chosenEntity == nil || filledNames.isEmpty
        for member in outline.members {
            guard member.isArrayOfObjects || (member.isEmptyArray && readsEmptyArrays) else {
                continue
            }
            let isOnlyArray =
                filledNames.isEmpty || (filledNames.count == 1 && member.isArrayOfObjects)
            let name = parser.chosenEntity ?? entity(of: member, isOnlyArray: isOnlyArray)
            stream.offset = member.offset
            if member.isArrayOfObjects { parser.noticeIfGeneric(entity: name, model: model) }
            try parser.readArray(
                RecordScope(entity: name, pointer: JSONPointer.appending(member.name, to: pointer)), emit)
        }
        if filledNames.isEmpty {
            parser.notice("\(sourceName) holds only empty arrays, so there was nothing to import.")
        }
    }

    /// Throws if these arrays of objects are unlikely to be what the user meant to import.
    private func checkArrays(named names: [Bytes]) throws {
        if names == ["errors"] {
            throw TidemarkError(
                .invalidData,
                "\(sourceName) holds only 'errors', as an API's refusal does. "
                    + "To import those, pass --at \(pointer.excerpt)/errors.")
        }
        if parser.chosenEntity != nil, names.count > 1 {
            let example = JSONPointer.appending(names[0], to: pointer).excerpt
            throw TidemarkError(
                .invalidData,
                "\(sourceName) has several arrays of objects: \(names.listed()). "
                    + "Choose one with --at \(example), "
                    + "or leave out the entity to import each under its own name.")
        }
    }

    /// An array names its entity. The only array, such as `data`, takes the file's name instead if
    /// the model knows that name and not the array's.
    private func entity(of array: ObjectOutline.Member, isOnlyArray: Bool) -> Bytes {
        guard isOnlyArray, let model, model.entity(matching: array.name.string) == nil,
            let suggested = stream.source.suggestedEntity,
            model.entity(matching: suggested) != nil
        else { return array.name }
        return Bytes(suggested)
    }
}

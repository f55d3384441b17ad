import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// An import's input that has been read and checked without the store's lock. Its edits wait in a scratch file.
///
/// It keeps edits and not rows, since a row has the stamp of its transaction. It is `Sendable` because nothing changes it
/// once it is made, and one thread at a time reads it.
struct StagedInput: @unchecked Sendable {
    /// The model that it was read by. It cannot be written to a store with another.
    let model: Model?
    private let findings: BatchReader.Findings
    /// A piece for each batch that was read.
    private let spool: Spool

    /// Reads all the input.
    init(reading given: BatchReader, noting rejections: RejectionLog, spoolFolder: String?) throws {
        var reader = given
        // Making a row and reading it back is quicker than mapping a record field by field.
        reader.shapes = .unstamped(for: reader.model)
        var spool = Spool(folder: spoolFolder)
        findings = try reader.readOnSecondThread(noting: rejections) { batch in
            try Cancellation.current?.check()
            let piece = try Self.encode(batch)
            do throws(SystemError) {
                try spool.append(piece)
            } catch {
                throw error.explained(
                    .store, "The records cannot be kept in a scratch file", remedy: "Make room beside the store.")
            }
        }
        self.spool = spool
        model = reader.model
    }

    /// Emits the edits in batches, as `BatchReader` does. `model` is the transaction's instance of the model.
    func replay(for model: Model?, shapes given: RowShapes?, emit: (ImportBatch) throws -> Void) throws
        -> BatchReader.Findings
    {
        var shapes = given
        try spool.forEach { piece in
            var reader = ByteReader(piece)
            var batch = ImportBatch(isFirst: false)
            batch.isExported = try reader.byte() == 1
            let spared = try reader.list { try $0.key() }
            let latestLocation = try reader.list { try $0.location() }.first
            while !reader.isAtEnd {
                let item = try reader.item(in: model)
                batch.add([item], inputBytes: 0, using: &shapes)
                if batch.isFull { try emit(batch.takeSorted()) }
            }
            batch.spare(spared)
            batch.latestLocation = latestLocation
            try emit(batch.takeSorted())
        }
        return findings
    }

    /// The edits go in the order in which they are to be written.
    private static func encode(_ batch: ImportBatch) throws -> Bytes {
        var bytes: [UInt8] = [batch.isExported ? 1 : 0]
        bytes.append(list: batch.spared) { $0.append(key: $1) }
        bytes.append(list: batch.latestLocation.map { [$0] } ?? []) { $0.append(location: $1) }
        for index in batch.order {
            if let item = batch.items[index] {
                bytes.append(item: item)
            } else if let edit = try batch.rows.edit(at: index) {
                // A row lacks nothing, so its location is never asked for.
                let nowhere = InputLocation(source: 0, offset: 0)
                bytes.append(item: ImportBatch.Item(edit: edit, missing: [], location: nowhere))
            }
        }
        return Bytes(bytes)
    }
}

extension [UInt8] {
    fileprivate mutating func append<List: Collection>(list: List, _ appendElement: (inout Self, List.Element) -> Void)
    {
        append(varint: list.count)
        for element in list { appendElement(&self, element) }
    }

    fileprivate mutating func append(key: ObjectKey) {
        append(sized: key.entity)
        append(sized: key.id)
    }

    fileprivate mutating func append(location: InputLocation) {
        append(varint: location.source)
        append(varint: location.offset)
    }

    /// The edit of a valid record has no failures, and each of its lists replaces all members.
    fileprivate mutating func append(item: ImportBatch.Item) {
        append(key: item.edit.key)
        append(list: item.edit.fields) { bytes, field in
            bytes.append(sized: field.name)
            bytes.append(sized: field.value)
        }
        append(list: item.edit.lists) { bytes, list in
            bytes.append(sized: list.relationship.originalName)
            bytes.append(list: list.added) { $0.append(sized: $1) }
            bytes.append(list.isImplied ? 1 : 0)
        }
        append(list: item.missing) { $0.append(sized: $1.originalName) }
        append(location: item.location)
        append(item.isAlone ? 1 : 0)
    }
}

extension ByteReader {
    fileprivate mutating func list<Element>(_ readElement: (inout Self) throws -> Element) throws -> [Element] {
        let length = try count()
        var elements: [Element] = []
        elements.reserveCapacity(length)
        for _ in 0..<length { elements.append(try readElement(&self)) }
        return elements
    }

    fileprivate mutating func key() throws -> ObjectKey { try ObjectKey(entity: sized(), id: sized()) }

    fileprivate mutating func location() throws -> InputLocation {
        try InputLocation(source: varint(), offset: varint())
    }

    fileprivate mutating func item(in model: Model?) throws -> ImportBatch.Item {
        let key = try key()
        let entity = model?.concreteEntity(originallyNamed: key.entity)
        var edit = entity.map { Edit(entity: $0, id: key.id) } ?? Edit(key: key, fields: [])
        edit.fields = try list { try Field(name: $0.sized(), value: $0.sized()) }
        edit.lists = try list { try $0.editOfList(of: entity) }
        let missing = try list { try $0.property(of: entity) }
        return try ImportBatch.Item(edit: edit, missing: missing, location: location(), isAlone: byte() == 1)
    }

    private mutating func editOfList(of entity: Entity?) throws -> Edit.List {
        let relationship = try property(of: entity)
        let members = try list { try $0.sized() }
        var edit = Edit.List(relationship, replacingWith: members)
        edit.isImplied = try byte() == 1
        return edit
    }

    private mutating func property(of entity: Entity?) throws -> Property {
        let name = try sized()
        guard let property = entity?.property(originallyNamed: name) else {
            throw MalformedData("a staged record names a property that its entity lacks")
        }
        return property
    }
}

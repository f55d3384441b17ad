import TidemarkCore

/// How the values of objects with one list of properties lie in their table, worked out once for all of them.
package final class RowShape: Sendable {
    /// Where the values come from, which decides whether they may be converted.
    package enum Origin: Sendable {
        /// They are cells already, and a column must reproduce each.
        case cells
        /// They are spelt as a foreign file has them.
        case foreignFile
    }

    struct Column {
        let property: Property
        /// The place of its value among a row's, if it has one.
        let source: Int?
        let isID: Bool
    }

    let entity: Entity?
    let entityName: Bytes
    let origin: Origin
    let columns: [Column]
    /// Each undeclared property's place, and its JSON from the comma before it to the colon.
    let undeclared: [(source: Int, label: Bytes)]
    /// By their places among a row's values.
    let links: [(relationship: Property, place: Int)]
    let mask: Bytes
    /// The clock up to its stamps.
    let clockStart: Bytes
    /// How many values its table's row has.
    let width: Int

    /// Nil unless objects with these cells, sorted by name, can be written from their own values alone.
    init?(entity: Entity?, entityName: Bytes, cells: [(name: Bytes, source: Int)], origin: Origin, author: Int) {
        guard entity?.canBePlain != false, zip(cells, cells.dropFirst()).allSatisfy({ $0.name < $1.name }),
            cells.allSatisfy(\.name.isValidUTF8)
        else { return nil }
        let sources = Dictionary(uniqueKeysWithValues: cells)
        columns =
            entity?.columns.map {
                Column(property: $0, source: sources[$0.originalName], isID: $0 === entity?.idAttribute)
            } ?? []
        let loose = cells.filter { entity?.property(originallyNamed: $0.name)?.isMany != false }
        let isUnusual = loose.contains { cell in
            entity?.property(matching: cell.name.string).map {
                $0.match <= .original || sources[$0.property.originalName] == nil
            } == true
        }
        let affectsOthers = columns.contains {
            $0.source != nil && $0.property.isToOne
                && ($0.property.inverse.isPrintedList || $0.property.inverse.hasCounts)
        }
        let isIncomplete = columns.contains {
            $0.source == nil && ($0.property.isKey || !$0.property.isOptional && $0.property.defaultValue.column.isNull)
        }
        guard !isUnusual, !affectsOthers, !isIncomplete else { return nil }

        (self.entity, self.entityName, self.origin) = (entity, entityName.detached(), origin)
        undeclared = loose.enumerated().map {
            ($1.source, Bytes(($0 == 0 ? "{" : ",") + $1.name.jsonString.string + ":"))
        }
        let typed = columns.filter { !$0.isID }
        links = typed.enumerated().filter { $1.source != nil && $1.property.isToOne }.map {
            ($1.property, EncodedRow.reservedValues + $0)
        }
        var bits = [UInt8](repeating: 0, count: (columns.count + 7) / 8)
        for (number, column) in columns.enumerated() where column.source != nil {
            bits[number >> 3] |= 1 << UInt8(number & 7)
        }
        (mask, width) = (Bytes(bits), EncodedRow.reservedValues + typed.count)
        clockStart = PackedClock.startOfPlainRow(author: author, columnMask: bits)
    }
}

/// Makes and remembers the shapes of one transaction's rows, on any one thread.
package struct RowShapes: Sendable {
    private struct Key: Hashable {
        let entity: Bytes
        let names: Bytes
    }

    private static let mostRemembered: Int = 1000

    let model: Model?
    let author: Int
    /// The stamps of a new local object, and since when it is pending. Nil where none can be written this way.
    let local: (stamps: Bytes, pendingSince: Int)?
    private var known: [Key: RowShape?] = [:]
    private var latest: (key: Key, shape: RowShape?)?

    init(model: Model?, author: Int, stamp: Stamp?) {
        (self.model, self.author) = (model, author)
        local = stamp.map { stamp in
            var stamps: [UInt8] = []
            stamps.append(stampsOf: [Cell(name: "", value: "", stamp: stamp)])
            return (Bytes(stamps), stamp.instant.microseconds / 1_000_000)
        }
    }

    /// The shape of records of a foreign file. Each cell has its stored name and the place of its value.
    package func shape(of entity: Bytes, foreignCells cells: [(name: Bytes, source: Int)]) -> RowShape? {
        local == nil
            ? nil
            : RowShape(
                entity: model?.concreteEntity(originallyNamed: entity), entityName: entity,
                cells: cells.sorted { $0.name < $1.name }, origin: .foreignFile, author: author)
    }

    /// Adds the row of a local edit to a batch if it can have one, and else its place. Returns whether the row says all of it.
    @discardableResult
    package mutating func append(_ edit: Edit, to batch: RowBatch) -> Bool {
        guard let local, edit.failures.isEmpty, edit.key.isWithinLimits,
            edit.lists.allSatisfy({ $0.isImplied || $0.added.isEmpty && $0.replaces }),
            let shape = shape(
                of: edit.key.entity,
                encodedNames: EncodedState.encode(names: edit.fields.map(\.name.unsafelyBorrowed) + [CellName.created])),
            batch.append(
                shape, id: edit.key.id, values: edit.fields.map(\.value.unsafelyBorrowed), stamps: local.stamps,
                pendingSince: local.pendingSince, isWhole: edit.lists.isEmpty)
        else {
            batch.appendPlace(for: edit.key)
            return false
        }
        return edit.lists.isEmpty
    }

    /// Adds the row of a foreign record, or nothing. `id` is nil where the key attribute gives it.
    package func append(_ values: [Bytes], id: Bytes?, as shape: RowShape, to batch: RowBatch) -> Bool {
        local.map {
            batch.append(
                shape, id: id, values: values, stamps: $0.stamps.unsafelyBorrowed, pendingSince: $0.pendingSince)
        } ?? false
    }

    /// The shape of objects whose encoded names these are, the last being the mark of their creation.
    mutating func shape(of entity: Bytes, encodedNames names: Bytes) -> RowShape? {
        if let latest, latest.key.names == names, latest.key.entity == entity { return latest.shape }
        let key = Key(entity: entity.detached(), names: names.detached())
        if known[key] == nil {
            // With this many, making a shape costs more than it saves.
            guard known.count < Self.mostRemembered else { return nil }
            let all = (try? EncodedState.decode(names: key.names)) ?? []
            let shape = RowShape(
                entity: model?.concreteEntity(originallyNamed: entity), entityName: entity,
                cells: all.dropLast().enumerated().map { ($1, $0) }, origin: .cells, author: author)
            known.updateValue(all.last == CellName.created ? shape : nil, forKey: key)
        }
        latest = (key, known[key] ?? nil)
        return latest?.shape
    }
}

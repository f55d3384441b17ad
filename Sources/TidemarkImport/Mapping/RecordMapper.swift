import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Turns a record into edits: of the model's entities and properties, or as it came without a
/// model.
///
/// A record gives one edit for itself and one for each record that it nests. It is valid or invalid
/// as a whole, so if `faults` has anything, none of `items` may be written. The mapper never reads
/// the store, which lets it run beside the thread that writes.
final class RecordMapper {
    /// The edits of the latest record, in the order to write them.
    private(set) var items: [ImportBatch.Item] = []
    /// Why the latest record cannot be imported.
    private(set) var faults: [String] = []
    /// The objects that the latest record names, as far as they could be read.
    private(set) var keys: [ObjectKey] = []
    /// The original names of the entities that the input has listed at its top level.
    private(set) var topLevelEntities: Set<Bytes> = []
    private(set) var nestedRecords: NestedRecordCache

    let model: Model?
    private let options: ImportOptions
    private let ids: IDResolver
    private var entities: EntityResolver
    private var attributes: AttributeMapper
    private var unknownNames: UnknownNameHandler
    /// A planner for each entity that has had a record, by entity number.
    private var planners: [FieldPlanner?]
    /// The entity's name in the latest record, and what the model has for it.
    private var latest: (name: Bytes, entity: Entity?)?
    private var location: InputLocation = InputLocation(source: 0, offset: 0)
    /// Whether the latest record was a line of an export.
    private var isExported: Bool = false

    /// With `keepsRepeats`, a nested record gives an edit each time that it comes.
    init(model: Model?, options: ImportOptions, ids: IDResolver, files: ImportedFiles?, keepsRepeats: Bool) {
        attributes = AttributeMapper(files: files)
        self.model = model
        self.options = options
        self.ids = ids
        entities = EntityResolver(model: model, options: options)
        nestedRecords = NestedRecordCache(isEnabled: !keepsRepeats)
        unknownNames = UnknownNameHandler(policy: options.unknownFields)
        planners = Array(repeating: nil, count: model?.entities.count ?? 0)
    }

    var notices: [String] { unknownNames.notices + entities.notices }

    /// Notes that the input lists an entity, even if with no records.
    func noteEntity(named name: Bytes) {
        let entity = model?.entity(matching: name.string)?.entity
        topLevelEntities.insert(entity?.originalName ?? name.detached())
    }

    /// Sets `items`, `faults` and `keys`. Returns false for a record of an entity that is to be
    /// ignored.
    func map(_ record: Record, at location: InputLocation, from source: ByteSource) throws -> Bool {
        items.removeAll(keepingCapacity: true)
        keys.removeAll(keepingCapacity: true)
        faults = []
        self.location = location
        if latest?.name != record.entity {
            let entity = try entities.entity(named: record.entity, from: source)
            if entity == nil, model != nil { unknownNames.note(entity: record.entity) }
            latest = (record.entity.detached(), entity)
            noteEntity(named: record.entity)
        }
        if isExported != record.isExported {
            isExported = record.isExported
            for planner in planners { planner?.forgetPlans() }
        }
        do {
            if let entity = latest?.entity {
                _ = try add(record, as: entity, nesting: nil)
            } else if model == nil {
                try addAsItCame(record)
            } else {
                return false
            }
        } catch let error as TidemarkError
            where error.code == .invalidData || error.code == .validation
        {
            reject(error.failures.isEmpty ? [error.message] : error.failures.map(\.description))
        }
        return true
    }

    /// Makes the latest record invalid, if there is any reason.
    func reject(_ reasons: [String]) {
        guard !reasons.isEmpty else { return }
        faults += reasons
        // What the record nests will not be written after all.
        nestedRecords.removeAll()
    }

    // MARK: For the fast path

    /// Whether the latest record was a foreign one of this entity, whose name is thus checked and
    /// noted.
    func isCurrent(entity name: Bytes) -> Bool { latest?.name == name && !isExported }

    /// The stored name and the source field of each cell, for the current entity's records with
    /// these fields. Returns nil unless each field is one cell as it stands.
    func plainCells(
        ofFields names: [Bytes], entity name: Bytes
    ) -> (entity: Entity?, cells: [(name: Bytes, source: Int)])? {
        guard model != nil else { return (nil, names.indices.map { (names[$0], $0) }) }
        guard let entity = latest?.entity else { return nil }
        let sample = Record(
            entity: name, fields: names.map { Field(name: $0, value: .null) }, offset: 0)
        let plan = planner(for: entity).plan(for: sample)
        let sources = plan.keys + plan.values
        let areSourcesPlain = sources.allSatisfy { $0.path.isEmpty && !$0.property.isMany }
        let areUnknownFieldsPlain = plan.unknown.allSatisfy {
            $0.shadowed == nil && options.unknownFields != .reject
        }
        guard plan.duplicates.isEmpty, areSourcesPlain, areUnknownFieldsPlain else { return nil }

        var cells = sources.map { (name: $0.property.originalName, source: $0.field) }
        for entry in plan.unknown {
            unknownNames.note(field: names[entry.field], of: entity.presentName)
            if options.unknownFields == .keep { cells.append((names[entry.field], entry.field)) }
        }
        return (entity, cells)
    }

    // MARK: Making edits

    /// Adds the edits of a record and of all that it nests, and returns its id.
    /// `text` is the JSON of a nested record whose exact repeats need no second edit.
    func add(
        _ record: Record, as entity: Entity, nesting: IDResolver.Nesting?, text: Bytes? = nil
    ) throws -> Bytes {
        let planner = planner(for: entity)
        let plan = planner.plan(for: record)
        let key = try AttributeMapper.keyValues(
            of: record, plan: plan, in: entity, isExported: isExported)
        let id = try ids.id(of: record, as: entity, key: key.map(\.value), nesting: nesting)
        var edit = Edit(entity: entity, id: id)
        try edit.key.checkLimits()
        keys.append(edit.key)
        if nesting != nil, Self.isOnlyALink(record, keyCount: key.count, planner: planner) {
            return edit.key.id
        }
        guard !entity.isAbstract else { throw Self.abstractEntityError(entity) }
        if nestedRecords.isRepeat(text, of: edit.key) { return edit.key.id }

        let relationships = RelationshipMapper(records: self)
        let itemCountBefore = items.count
        var requiredCount = 0
        var toManyValues: [(Property, Bytes)] = []
        for source in plan.values {
            let property = source.property
            guard var json = try source.value(in: record) else { continue }
            if record.isRowOfTable, property.isMany || property.type?.holdsJSON == true {
                json = Self.structure(inCell: json) ?? json
            }
            if !record.linkedEntities.isEmpty {
                relationships.checkLinkedEntities(
                    of: record, field: source.field, as: property, in: &edit)
            }
            if property.isMany {
                toManyValues.append((property, json))
            } else if property.type == nil {
                try relationships.setToOne(property, to: json, in: &edit)
            } else {
                attributes.set(property, to: json, isExported: isExported, in: &edit)
                if !property.isOptional, property.defaultValue.column.isNull { requiredCount += 1 }
            }
        }
        for (property, value) in key {
            edit.fields.append(Field(name: property.originalName, value: value.json))
        }
        if let nesting { relationships.linkToParent(nesting, in: &edit) }
        for duplicate in plan.duplicates { check(duplicate, of: record, in: edit) }
        if !plan.unknown.isEmpty {
            reject(try unknownNames.handle(plan.unknown, of: record, in: &edit))
        }

        // The targets of its to-ones go before it and its members after it, so that few links have
        // to wait for their targets.
        let ownIndex = items.count
        for (toMany, json) in toManyValues {
            try relationships.setToMany(toMany, to: json, in: &edit)
        }
        try edit.complete()
        reject(edit.failures.map(\.description))
        guard faults.isEmpty else { return edit.key.id }

        var missing: [Property] = []
        if requiredCount != planner.required.count {
            missing = planner.required.filter { edit.fields[$0.originalName] == nil }
        }
        items.insert(
            ImportBatch.Item(edit: edit, missing: missing, location: location), at: ownIndex)
        let nestsNothing = items.count == itemCountBefore + 1 && edit.lists.isEmpty
        if let text, nestsNothing { nestedRecords.remember(text, as: edit.key) }
        return edit.key.id
    }

    /// The list or the object that a cell of a table has as its text, if it has one.
    private static func structure(inCell json: Bytes) -> Bytes? {
        guard json.isString, case let text = json.unquoted, text.isArray || text.isObject else { return nil }
        return (try? JSONValue(parsing: text.string))?.json
    }

    private func addAsItCame(_ record: Record) throws {
        let key = ObjectKey(entity: record.entity, id: try ids.id(of: record))
        try key.checkLimits()
        keys.append(key)
        var fields = record.fields
        try fields.sortByName()
        items.append(
            ImportBatch.Item(edit: Edit(key: key, fields: fields), missing: [], location: location))
    }

    private func planner(for entity: Entity) -> FieldPlanner {
        let planner = planners[entity.number] ?? FieldPlanner(entity)
        planners[entity.number] = planner
        return planner
    }

    /// Rejects the record if two fields give one property different values.
    private func check(_ duplicate: FieldPlanner.Plan.Duplicate, of record: Record, in edit: Edit) {
        let first = record.fields[duplicate.first]
        let second = record.fields[duplicate.second]
        guard first.value != second.value else { return }
        let names = Set([first.name, second.name]).sorted().listed()
        reject([
            "\(edit.objectID), \(duplicate.property.name): "
                + "it is given twice with different values, as \(names). Keep one, or name it in jsonKey."
        ])
    }

    /// Whether a nested record has nothing but its key, and that is too little to create an object.
    private static func isOnlyALink(_ record: Record, keyCount: Int, planner: FieldPlanner) -> Bool {
        let entity = planner.entity
        let hasUsualKey = entity.key.isEmpty && record.fields.usualKey != nil
        let keyFieldCount = hasUsualKey ? 1 : keyCount
        guard !record.fields.isEmpty, record.fields.count == keyFieldCount else { return false }
        return entity.isAbstract || entity.family.count > 1 || !planner.required.isEmpty
    }

    private static func abstractEntityError(_ entity: Entity) -> TidemarkError {
        let names = entity.family.map(\.presentName).listed()
        return TidemarkError(
            .invalidData,
            "\(entity.name) is abstract. Give the nested object a \"type\" that is one of \(names)."
        )
    }
}

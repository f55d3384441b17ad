import Tidemark
import TidemarkBase
import TidemarkStore

/// The import's fast path: it makes rows straight from the text of records whose fields are plain
/// values.
///
/// That saves making fields and an edit for each. It declines any record that `RecordMapper` would
/// treat differently, invalid ones included, so the result never depends on which of the two took a
/// record.
final class QuickMapper {
    /// What to do with records that have these names in this order.
    private final class Plan {
        let shape: RowShape
        /// The index of the field that is the id, or nil if the entity's key attribute gives the
        /// id.
        let idField: Int?

        init(shape: RowShape, idField: Int?) {
            self.shape = shape
            self.idField = idField
        }
    }

    private let mapper: RecordMapper
    private let options: ImportOptions
    private let shapes: RowShapes
    /// The plan for each signature. A stored nil means that such records are declined.
    private var plans: [[UInt8]: Plan?] = [:]
    /// A measure of the memory that `plans` holds.
    private var rememberedValues: Int = 0
    /// The entity and the quoted names of a record, one after another. Its storage is reused.
    private var signature: [UInt8] = []
    /// The previous record's plan, which usually fits the next record too.
    private var latest: (entity: Bytes, names: [Bytes], plan: Plan?) = ("", [], nil)
    /// The values of the record at hand. Its storage is reused.
    private var values: [Bytes] = []

    init(mapper: RecordMapper, options: ImportOptions, shapes: RowShapes) {
        self.mapper = mapper
        self.options = options
        self.shapes = shapes
    }

    /// Returns whether it has added the record to the batch.
    func take(_ owned: Bytes, spans: [JSONScanner.Span], of entity: Bytes, into rows: RowBatch)
        -> Bool
    {
        let text = owned.unsafelyBorrowed
        defer { extendLifetime(owned) }
        // While nested records are cached, the mapper must see every record that could change one.
        guard mapper.isCurrent(entity: entity), mapper.nestedRecords.isEmpty,
            let plan = plan(for: text, spans: spans, entity: entity)
        else { return false }
        values.removeAll(keepingCapacity: true)
        for span in spans {
            let value = text.slice(span.value)
            if value.isObject || value.isArray, ExtendedJSON.mayBeIn(value) { return false }
            values.append(value)
        }
        var id: Bytes?
        if let idField = plan.idField {
            id = values[idField].asID
            if id?.isWholeNumberWithFraction ?? true { return false }
        }
        return shapes.append(values, id: id, as: plan.shape, to: rows)
    }

    private func plan(for text: Bytes, spans: [JSONScanner.Span], entity: Bytes) -> Plan? {
        if latest.names.count == spans.count, latest.entity == entity,
            spans.indices.allSatisfy({ latest.names[$0] == text.slice(spans[$0].name) })
        {
            return latest.plan
        }
        signature.removeAll(keepingCapacity: true)
        signature.append(sized: entity)
        for span in spans { signature.append(bytes: text.slice(span.name)) }
        if plans[signature] == nil {
            guard rememberedValues < RowShapes.maxRememberedValues else { return nil }
            let names = spans.map { text.slice($0.name).unquoted.detached() }
            let plan = makePlan(names: names, entity: entity)
            rememberedValues += spans.count + 1 + (plan?.shape.width ?? 0) + signature.count / 100
            plans.updateValue(plan, forKey: signature)
        }
        // The names are slices of one copy of the signature, so that they keep no input alive.
        let copy = Bytes(signature)
        var end = copy.count - spans.reduce(0) { $0 + $1.name.count }
        let names = spans.map { span in
            end += span.name.count
            return copy.slice(end - span.name.count..<end)
        }
        latest = (entity.detached(), names, plans[signature] ?? nil)
        return latest.plan
    }

    private func makePlan(names: [Bytes], entity name: Bytes) -> Plan? {
        guard !RecordWrapper.mayBeOne(withMembers: names), options.key.count <= 1,
            (1...Limits.entityNameBytes).contains(name.count),
            let (entity, cells) = mapper.plainCells(ofFields: names, entity: name),
            let shape = shapes.shape(of: entity?.originalName ?? name, foreignCells: cells)
        else { return nil }
        if let entity, !entity.key.isEmpty { return Plan(shape: shape, idField: nil) }
        guard let idName = idName(among: names), let idField = names.firstIndex(of: idName) else {
            return nil
        }
        return Plan(shape: shape, idField: idField)
    }

    private func idName(among names: [Bytes]) -> Bytes? {
        if let chosen = options.key.first { return Bytes(chosen) }
        // Any value but null lets a field be the key.
        return names.map { Field(name: $0, value: "0") }.usualKey?.name
    }
}

import TidemarkBase
import TidemarkModel

/// An `Aggregate` or a `Grouping` without its Swift types.
struct SummaryColumn: Sendable {
    let function: Projection.Function?
    /// Nil for the number of objects.
    var property: PropertyName?
    var zone: String?

    static func list<Object, each Value>(_ aggregates: repeat Aggregate<Object, each Value>) -> [SummaryColumn] {
        var columns: [SummaryColumn] = []
        for aggregate in repeat each aggregates { columns.append(aggregate.column) }
        return columns
    }

    /// A missing value reads as it would in an object.
    func decode<Value>(_ json: Bytes) throws -> Value {
        let codec = AttributeCodec<Value>.known
        if let value = codec?.type.read(json).flatMap({ codec?.decode($0.column) }) { return value }
        if json.isNull, let empty = codec?.empty { return empty }
        throw TidemarkError(
            .invalidData,
            "\(property?.description ?? "The count") gives \(json.string.excerpt), which is no \(Value.self). "
                + "Leave such objects out of the request, or give the property another type.")
    }
}

/// The JSON of one row of a summary, which is read column by column.
struct SummaryRow {
    private var values: ArraySlice<Bytes>
    let context: Context

    init(_ values: [Bytes], in context: Context) {
        self.values = values[...]
        self.context = context
    }

    mutating func next() -> Bytes { values.popFirst() ?? .null }
}

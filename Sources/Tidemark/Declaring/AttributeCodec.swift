import FoundationEssentials
import TidemarkBase
import TidemarkModel

/// Converts between a Swift type and the values of a column.
///
/// A type with a column type of its own is a `StoredValue`. Any other is stored by its raw value if it
/// has one, and else as JSON.
struct AttributeCodec<Value> {
    let type: AttributeType
    let isOptional: Bool
    /// The range of a narrow integer, which becomes a check of the model.
    let bounds: (min: JSONValue?, max: JSONValue?)
    /// What a required attribute reads as when a merge left it without a value.
    let empty: Value?
    /// Odd values that tell a stored property from one that is computed from it.
    let samples: [Value]
    /// Nil for a value that cannot be stored, such as NaN.
    let encode: (Value) -> SQLValue?
    /// Nil for a column that holds no value of the Swift type.
    let decode: (SQLValue) -> Value?
    /// Whether some values of its column type do not decode.
    fileprivate(set) var isNarrow: Bool = false
    /// Whether it is an enumeration with plain raw values, whose cases are chosen and not computed from each other.
    fileprivate(set) var isChoice: Bool = false
    /// Decodes the column at an object's slot. If that fails, it tells the object and gives the empty value. Made where
    /// the type is known, it runs without generic overhead.
    fileprivate(set) var read: ((SQLValue, ManagedObject, _ slot: Int) -> Value)?

    @inline(__always)
    init(
        type: AttributeType, isOptional: Bool = false, bounds: (min: JSONValue?, max: JSONValue?) = (nil, nil),
        empty: Value?,
        samples: [Value], encode: @escaping (Value) -> SQLValue?, decode: @escaping (SQLValue) -> Value?
    ) {
        self.type = type
        self.isOptional = isOptional
        self.bounds = bounds
        self.empty = empty
        self.samples = samples
        self.encode = encode
        self.decode = decode
        guard let empty else { return }
        read = { column, object, slot in
            if let value = decode(column) { return value }
            object.noteUndecoded(column, at: slot)
            return empty
        }
    }

    /// The codec of a type, if it can be an attribute.
    static var known: AttributeCodec? {
        // These functions open the existential types below, which gives each a generic parameter.
        func native<Known: StoredValue>(_: Known.Type) -> AttributeCodec? { Known.codec as? AttributeCodec }
        func raw<Known: RawRepresentable>(_: Known.Type) -> AttributeCodec? {
            AttributeCodec<Known>.byRawValue as? AttributeCodec
        }
        func coded<Known: Codable>(_: Known.Type) -> AttributeCodec? { AttributeCodec<Known>.asJSON as? AttributeCodec }
        if let type = Value.self as? any StoredValue.Type { return native(type) }
        if let type = Value.self as? any RawRepresentable.Type, let codec = raw(type) { return codec }
        if let type = Value.self as? any Codable.Type { return coded(type) }
        return nil
    }

    func json(of value: Value) -> Bytes? { encode(value).map(type.json) }

    /// The cases of an enumeration that lists them.
    static var cases: [Value] {
        func all<Known: CaseIterable>(_: Known.Type) -> [Value] { Known.allCases.compactMap { $0 as? Value } }
        guard let type = Value.self as? any CaseIterable.Type else { return [] }
        return all(type)
    }

    /// The codec of a type that converts to and from this one's.
    func wrapped<Outer>(
        samples: [Outer], empty: Outer?, inner: @escaping (Outer) -> Value?, outer: @escaping (Value) -> Outer?
    ) -> AttributeCodec<Outer> {
        var codec = AttributeCodec<Outer>(
            type: type, bounds: bounds, empty: empty, samples: samples, encode: { inner($0).flatMap(encode) },
            decode: { decode($0).flatMap(outer) })
        codec.isNarrow = true
        return codec
    }
}

extension AttributeCodec where Value: RawRepresentable {
    fileprivate static var byRawValue: AttributeCodec? {
        guard let raw = AttributeCodec<Value.RawValue>.known else { return nil }
        var codec: AttributeCodec = raw.wrapped(
            samples: cases + raw.samples.compactMap(Value.init),
            empty: cases.first ?? raw.empty.flatMap(Value.init),
            inner: \.rawValue, outer: Value.init)
        codec.isChoice = codec.type != .json
        return codec
    }
}

extension AttributeCodec where Value: Codable {
    fileprivate static var asJSON: AttributeCodec {
        func decoded(_ json: Bytes) -> Value? { try? JSONValue(canonical: json).decoded(as: Value.self) }
        let empty = cases.first ?? decoded("[]") ?? decoded("{}")
        func encoded(_ value: Value) -> JSONValue? {
            let json = try? JSONValue(encoding: value)
            // A set has its elements in another order at every launch.
            guard Value.self is any AnySet.Type, let elements = json?.elements else { return json }
            return JSONValue(elements.sorted { $0.json < $1.json })
        }
        return AttributeCodec<JSONValue>.json.wrapped(
            samples: cases, empty: empty, inner: encoded, outer: { try? $0.decoded(as: Value.self) })
    }
}

/// A `Set` of any element.
protocol AnySet {}

extension Set: AnySet {}

/// A type with a column type of its own.
protocol StoredValue {
    static var codec: AttributeCodec<Self>? { get }
}

extension Optional: StoredValue {
    static var codec: AttributeCodec<Self>? {
        AttributeCodec<Wrapped>.known.map { inner in
            let decode = inner.decode
            var codec = AttributeCodec<Self>(
                type: inner.type, isOptional: true, bounds: inner.bounds, empty: .some(nil), samples: inner.samples,
                encode: { $0.map(inner.encode) ?? .null }, decode: { .some($0.isNull ? nil : decode($0)) })
            codec.isNarrow = inner.isNarrow
            codec.isChoice = inner.isChoice
            codec.read = { column, object, slot in
                if column.isNull { return nil }
                let value = decode(column)
                if value == nil { object.noteUndecoded(column, at: slot) }
                return value
            }
            return codec
        }
    }
}

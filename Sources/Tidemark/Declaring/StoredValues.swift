import FoundationEssentials
import TidemarkBase
import TidemarkHashing
import TidemarkModel

extension AttributeCodec {
    /// A type that is kept as text.
    @inline(__always)
    fileprivate static func text(
        _ type: AttributeType, empty: Value?, samples: [Value?], write: @escaping (Value) -> String?,
        read: @escaping (Bytes) -> Value?
    ) -> AttributeCodec {
        AttributeCodec(
            type: type, empty: empty, samples: samples.compactMap { $0 },
            encode: { write($0).map { SQLValue($0) } },
            decode: { $0.text.flatMap(read) })
    }
}

extension AttributeCodec<JSONValue> {
    static var json: AttributeCodec {
        AttributeCodec(
            type: .json, empty: .null, samples: [["a": 1], [2]],
            encode: { $0.isNull ? .null : .text($0.json) },
            decode: { JSONValue(canonical: AttributeType.json.json(of: $0)) })
    }
}

extension JSONValue: StoredValue {
    static var codec: AttributeCodec<JSONValue>? { .json }
}

extension FileReference: StoredValue {
    /// One that a merge has left without a value reads as an empty file.
    static var codec: AttributeCodec<FileReference>? {
        let empty = FileReference(["$file": JSONValue(ContentHasher.hash(of: "").description), "size": 0])
        let sample = FileReference(["$file": JSONValue(String(repeating: "7", count: 64)), "size": 7])
        return .text(
            .file, empty: empty, samples: [sample, empty],
            write: \.json.description,
            read: { FileReference(JSONValue(canonical: $0)) })
    }
}

extension String: StoredValue {
    static var codec: AttributeCodec<String>? {
        .text(
            .string, empty: "", samples: [" aB/é\n", String(repeating: "Zz ", count: 400)],
            write: { $0 },
            read: \.string)
    }
}

extension Bool: StoredValue {
    static var codec: AttributeCodec<Bool>? {
        AttributeCodec(
            type: .boolean, empty: false, samples: [true, false],
            encode: { SQLValue($0) },
            decode: { $0.isNull ? nil : $0 != .integer(0) })
    }
}

extension StoredValue where Self: FixedWidthInteger {
    static var codec: AttributeCodec<Self>? {
        let samples: [Self] = [isSigned ? .min + 1 : 7, .max - 1]
        // Above 63 bits an integer column ends, and a decimal one is still exact.
        guard Int(exactly: Self.max) != nil else {
            return .text(
                .decimal, empty: 0, samples: samples,
                write: { String($0) },
                read: { Self($0.string) })
        }
        let bounds: (min: JSONValue?, max: JSONValue?) =
            bitWidth < 64 ? (JSONValue(Self.min), JSONValue(Self.max)) : (nil, nil)
        return AttributeCodec(
            type: .integer, bounds: bounds, empty: 0, samples: samples,
            encode: { .integer(Int($0)) },
            decode: { if case .integer(let number) = $0 { Self(exactly: number) } else { nil } })
    }
}

extension Int: StoredValue {}
extension Int8: StoredValue {}
extension Int16: StoredValue {}
extension Int32: StoredValue {}
extension Int64: StoredValue {}
extension Int128: StoredValue {}
extension UInt: StoredValue {}
extension UInt8: StoredValue {}
extension UInt16: StoredValue {}
extension UInt32: StoredValue {}
extension UInt64: StoredValue {}
extension UInt128: StoredValue {}

extension Double: StoredValue {
    /// Adding zero turns a negative zero into a positive one.
    static var codec: AttributeCodec<Double>? {
        AttributeCodec(
            type: .double, empty: 0, samples: [-7.062_51, 3e200],
            encode: { $0.isFinite ? .real($0 + 0) : nil },
            decode: { if case .real(let number) = $0 { number } else { nil } })
    }
}

extension Float: StoredValue {
    /// Through its shortest text, so that 0.1 is stored as 0.1.
    static var codec: AttributeCodec<Float>? {
        Double.codec?.wrapped(
            samples: [-7.062_51, 3e30], empty: 0, inner: { Double($0.description) }, outer: { Float($0) })
    }
}

extension Decimal: StoredValue {
    static var codec: AttributeCodec<Decimal>? {
        .text(
            .decimal, empty: 0, samples: [Decimal(string: "-7.06251"), Decimal(string: "3e40")],
            write: { $0.isNaN ? nil : $0.description },
            read: { Decimal(string: $0.string) })
    }
}

extension Date: StoredValue {
    static var codec: AttributeCodec<Date>? {
        AttributeCodec(
            type: .date, empty: Date(timeIntervalSince1970: 0),
            samples: [-1_234_567_890.5, 98_765_432_101.25].map { Date(timeIntervalSince1970: $0) },
            encode: { Instant($0).map { .text($0.text) } },
            decode: { $0.text.flatMap(Instant.init(iso8601:))?.date })
    }
}

extension UUID: StoredValue {
    static var codec: AttributeCodec<UUID>? {
        .text(
            .uuid, empty: UUID(uuidString: "00000000-0000-0000-0000-000000000000"), samples: [UUID(), UUID()],
            write: { $0.uuidString.lowercased() },
            read: { UUID(uuidString: $0.string) })
    }
}

extension URL: StoredValue {
    static var codec: AttributeCodec<URL>? {
        .text(
            .url, empty: URL(string: "about:blank"), samples: [URL(string: "a://b/c/../d.e?f#g"), URL(string: "h")],
            write: \.absoluteString,
            read: { URL(string: $0.string) })
    }
}

extension Data: StoredValue {
    static var codec: AttributeCodec<Data>? {
        AttributeCodec(
            type: .binary, empty: Data(), samples: [Data([0, 255, 7]), Data(count: 2000)],
            encode: { $0.withUnsafeBytes { .blob(Bytes(copying: $0)) } },
            decode: { if case .blob(let bytes) = $0 { bytes.withBuffer { Data($0) } } else { nil } })
    }
}

extension Instant {
    /// Nil outside the years that RFC 3339 can write.
    package init?(_ date: Date) {
        let rounded = (date.timeIntervalSince1970 * 1e6).rounded()
        guard let microseconds = Int(exactly: rounded), Self.range.contains(microseconds) else { return nil }
        self.init(microseconds: microseconds)
    }

    package var date: Date { Date(timeIntervalSince1970: Double(microseconds) / 1e6) }
}

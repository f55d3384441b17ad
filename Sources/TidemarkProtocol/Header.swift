import TidemarkBase
import TidemarkMerge

/// The JSON object at the head of a message, read with checks.
///
/// A member that nobody asks for is skipped, which is how a message gains fields without breaking an older reader. A
/// missing member, `null` and an empty list all read alike.
struct Header {
    let fields: [Field]

    /// The member's value, if it is there. `read` returns nil for a value of the wrong kind, which is a fault.
    func optional<Value>(_ name: Bytes, _ read: (JSONValue) -> Value?) throws(Wire.Fault) -> Value? {
        guard let json = fields[name], !json.isNull else { return nil }
        guard let value = read(JSONValue(canonical: json)) else {
            throw .malformed("the header's '\(name)' is wrong")
        }
        return value
    }

    func required<Value>(_ name: Bytes, _ read: (JSONValue) -> Value?) throws(Wire.Fault) -> Value {
        guard let value = try optional(name, read) else {
            throw .malformed("the header lacks '\(name)'")
        }
        return value
    }

    func list<Value>(_ name: Bytes, _ read: (JSONValue) -> Value?) throws(Wire.Fault) -> [Value] {
        try optional(name) { $0.all(read) } ?? []
    }

    func flag(_ name: Bytes) throws(Wire.Fault) -> Bool {
        try optional(name, \.boolean) ?? false
    }

    /// A whole number that is left out when it is 0.
    func count(_ name: Bytes) throws(Wire.Fault) -> Int {
        try optional(name, \.natural) ?? 0
    }

    /// What the sender can do.
    func capabilities() throws(Wire.Fault) -> Capabilities {
        Capabilities(rawValue: try optional("can", \.natural) ?? 0)
    }
}

extension Header {
    /// Reads an object inside a header in the same way.
    init(nested json: JSONValue) throws(Wire.Fault) {
        guard json.json.isObject, let fields = try? json.json.jsonFields() else {
            throw .malformed("the header has something else in place of an object")
        }
        self.init(fields: fields)
    }
}

/// Builds what `Header` reads. It leaves out nil and empty lists, to keep messages small.
struct HeaderWriter {
    private var members: [(name: String, value: JSONValue)] = []

    init(capabilities: Capabilities) {
        if !capabilities.isEmpty { add("can", number: capabilities.rawValue) }
    }

    var json: JSONValue { JSONValue(members: members) }

    mutating func add(_ name: String, _ value: JSONValue) {
        members.append((name, value))
    }

    mutating func add(_ name: String, number: Int?) {
        if let number { add(name, JSONValue(number)) }
    }

    mutating func add(nonzero numbers: KeyValuePairs<String, Int>) {
        for (name, number) in numbers where number != 0 { add(name, JSONValue(number)) }
    }

    mutating func add(_ name: String, list: [JSONValue]) {
        if !list.isEmpty { add(name, JSONValue(list)) }
    }

    mutating func add(_ name: String, numbers: [Int]) {
        add(name, list: numbers.map { JSONValue($0) })
    }
}

extension JSONValue {
    /// A whole number that every JSON reader holds exactly, and that leaves room for arithmetic.
    var natural: Int? {
        guard let integer, (0..<1 << 53).contains(integer) else { return nil }
        return integer
    }

    var instant: Instant? { integer.map(Instant.init(microseconds:)) }

    /// Reads `[position, "token in hexadecimal"]`.
    var checkpoint: Checkpoint? {
        guard let pair = elements, pair.count == 2 else { return nil }
        guard let position = pair[0].natural, let digits = pair[1].string else { return nil }
        guard let token = UInt64(digits, radix: 16) else { return nil }
        return Checkpoint(position: position, token: token)
    }

    init(_ checkpoint: Checkpoint) {
        self = [JSONValue(checkpoint.position), JSONValue(checkpoint.token.hexadecimal)]
    }
}

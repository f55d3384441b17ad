import TidemarkBase

/// Why a hub did not take one object of a push: a code for the replica, and a message for a person.
///
/// Whatever the code is, the object stays pending. So a hub may use a code that older replicas do not know.
package struct PushOutcome: Hashable, Sendable {
    package enum Code: Hashable, Sendable {
        /// The replica must pull, and then push the object again. This is the only code that asks for another try.
        case changed
        /// The merged object would be past the limit on bytes or on cells.
        case tooLarge
        /// The object has a stamp past `Wire.latestStampTime`.
        case stampTooLarge
        /// The token's role does not allow the change, or not all of it.
        case forbidden
        /// A code of a later hub.
        case unknown(String)

        private static let known: [Code] = [.changed, .tooLarge, .stampTooLarge, .forbidden]

        init(name: String) {
            self = Self.known.first { $0.name == name } ?? .unknown(Wire.excerpt(of: name))
        }

        /// How it is spelled on the wire.
        package var name: String {
            switch self {
            case .changed: "changed"
            case .tooLarge: "tooLarge"
            case .stampTooLarge: "stampTooLarge"
            case .forbidden: "forbidden"
            case .unknown(let name): name
            }
        }
    }

    package let code: Code
    /// It is short and safe to print. It may be empty, and always is from a hub of release 1.
    package let message: String

    /// The message, or the code if there is none.
    package var reason: String { message.isEmpty ? code.name : message }

    package init(_ code: Code, _ message: String = "") {
        self.code = code
        self.message = Wire.excerpt(of: message)
    }
}

/// The outcome of each object of one push. An object that is not listed was taken.
///
/// Objects with the same outcome share one entry, so a header can hold the outcomes of the largest push.
package struct PushOutcomes: Sendable {
    package struct Entry: Equatable, Sendable {
        package let outcome: PushOutcome
        /// The objects' indexes in the push, from 0.
        package fileprivate(set) var indexes: [Int]
    }

    /// Past this many entries, a new outcome keeps its code and loses its message.
    private static let maxMessages: Int = 64

    package private(set) var entries: [Entry] = []

    package init() {}

    package mutating func add(_ outcome: PushOutcome, forObjectAt index: Int) {
        if let existing = entries.firstIndex(where: { $0.outcome == outcome }) {
            entries[existing].indexes.append(index)
        } else if entries.count < Self.maxMessages || outcome.message.isEmpty {
            entries.append(Entry(outcome: outcome, indexes: [index]))
        } else {
            add(PushOutcome(outcome.code), forObjectAt: index)
        }
    }

    /// The indexes of the objects that were not taken for some codes, in ascending order.
    package func indexes(where isWanted: (PushOutcome.Code) -> Bool) -> [Int] {
        entries.filter { isWanted($0.outcome.code) }.flatMap(\.indexes).sorted()
    }

    // MARK: On the wire

    /// Writes them in the form that a replica with these capabilities reads.
    func write(to header: inout HeaderWriter, for reader: Capabilities) {
        if reader.contains(.outcomes) {
            header.add("outcomes", list: entries.map(Self.json))
        } else {
            // Release 1 takes an object for acknowledged unless one of these two lists has it, so every code that is
            // no call to try again goes into the second.
            header.add("changed", numbers: indexes { $0 == .changed })
            header.add("tooLarge", numbers: indexes { $0 != .changed })
        }
    }

    /// Reads either form.
    init(from header: Header) throws(Wire.Fault) {
        entries = try header.list("outcomes", Self.entry)
        for index in try header.list("changed", \.natural) {
            add(PushOutcome(.changed), forObjectAt: index)
        }
        for index in try header.list("tooLarge", \.natural) {
            add(PushOutcome(.tooLarge), forObjectAt: index)
        }
    }

    private static func json(of entry: Entry) -> JSONValue {
        [
            "code": JSONValue(entry.outcome.code.name),
            "message": JSONValue(entry.outcome.message),
            "objects": JSONValue(entry.indexes.map { JSONValue($0) }),
        ]
    }

    private static func entry(from json: JSONValue) -> Entry? {
        guard let name = json["code"]?.string else { return nil }
        guard let indexes = json["objects"]?.all(\.natural) else { return nil }
        let outcome = PushOutcome(PushOutcome.Code(name: name), json["message"]?.string ?? "")
        return Entry(outcome: outcome, indexes: indexes)
    }
}

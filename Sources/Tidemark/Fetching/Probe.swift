/// Finds which stored properties a key path leads through, by reading it on objects that only record.
///
/// A computed property would look like the one that it reads. So the probe hands out odd values, twice, and requires
/// that each comes back unchanged.
final class Probe {
    /// Which of the two readings this is. Each hands out other values.
    private let round: Int
    /// The properties that have been read, in order.
    private var names: [String] = []
    /// The compiler's key path for the first property that was read.
    private var firstPath: AnyKeyPath?
    /// The object that the next read must be on, if the reads are one chain.
    private weak var tip: ManagedObject?
    /// Whether every read was on the object that the read before it gave.
    private var isChain: Bool = true
    /// Says whether a result is what was last handed out.
    private var matches: (Any) -> Bool = { _ in false }
    /// How many members the last to-many gave, which tells a key path that ends in `count`.
    private var memberCount: Int?
    /// The objects that it has handed out, which report their reads to it.
    private var made: [ManagedObject] = []

    private init(round: Int) { self.round = round }

    /// The names along a key path from a managed object. `@id` and `@count` may end it.
    static func names(of path: AnyKeyPath) throws -> [String] {
        guard let type = type(of: path).rootType as? ManagedObject.Type else {
            throw TidemarkError(.usage, "\(path) cannot become SQL, since it does not start at a managed object.")
        }
        var names: [String] = []
        for round in 0..<2 {
            let probe = Probe(round: round)
            let root = probe.make(type)
            // A key path through a property wrapper describes itself only by an address.
            var refusal: TidemarkError {
                let reads =
                    probe.names.isEmpty ? "" : ", and reads " + probe.names.map(\.quoted).joined(separator: ", ")
                return TidemarkError(
                    .usage,
                    "\(probe.names.isEmpty ? "\(path)" : "A key path of \(type)") cannot become SQL, since it is not a stored property\(reads). "
                        + "Use the attributes that it is computed from, or name a member of a Codable value as text, such as \"address.zip\"."
                )
            }
            defer { for object in probe.made { object.probe = nil } }
            guard let result = (root as Any)[keyPath: path], probe.isChain else { throw refusal }
            let agreesWithFirstRound = round == 0 || names.starts(with: probe.names)
            guard agreesWithFirstRound else { throw refusal }
            let isCount = probe.memberCount != nil && probe.memberCount == result as? Int
            if !isCount {
                guard probe.matches(result), !probe.contradicts(path, from: type) else { throw refusal }
            }
            names = probe.names + (isCount ? ["@count"] : [])
        }
        return names
    }

    /// The class and the property, for a message.
    static func title(of path: AnyKeyPath) -> String {
        (try? names(of: path)).map { (["\(type(of: path).rootType)"] + $0).joined(separator: ".") } ?? "\(path)"
    }

    /// Whether one property was read, and the compiler's key path for it is not `path`. Key paths can
    /// be compared only if they have the same root.
    private func contradicts(_ path: AnyKeyPath, from root: ManagedObject.Type) -> Bool {
        guard names.count == 1, let firstPath, type(of: firstPath).rootType == root else { return false }
        return firstPath != path
    }

    /// Records the read of an attribute, and gives an odd value for it.
    func sample<Value>(of declaration: AttributeDeclaration<Value>, at path: AnyKeyPath, on object: ManagedObject)
        -> Value?
    {
        record(declaration.name, at: path, on: object)
        let samples = declaration.codec?.samples ?? []
        let value = samples.isEmpty ? declaration.fallback : samples[round % samples.count]
        matches = { result in
            guard let codec = declaration.codec, let value, let result = result as? Value else { return false }
            return codec.encode(result) == codec.encode(value)
        }
        return value
    }

    /// Records the read of a to-one, and gives an object that records too.
    func target<Target: ManagedObject>(of declaration: Declaration, at path: AnyKeyPath, on object: ManagedObject)
        -> Target
    {
        record(declaration.name, at: path, on: object)
        let target = make(Target.self)
        matches = { [weak target] in $0 as? Target === target }
        return target
    }

    /// Records the read of a to-many, and gives a different number of members in each round.
    func members<Target: ManagedObject>(of declaration: Declaration, at path: AnyKeyPath, on object: ManagedObject)
        -> [Target]
    {
        record(declaration.name, at: path, on: object)
        let members = (0..<3 + 4 * round).map { _ in make(Target.self) }
        tip = nil
        memberCount = members.count
        matches = { $0 as? [Target] == members }
        return members
    }

    /// Records the read of an object's id.
    func objectID(of object: ManagedObject) -> ObjectID {
        record("@id", at: nil, on: object)
        let id = ObjectID(entity: "probe", id: String(round))
        matches = { $0 as? ObjectID == id }
        return id
    }

    private func record(_ name: String, at path: AnyKeyPath?, on object: ManagedObject) {
        isChain = isChain && object === tip
        if names.isEmpty { firstPath = path }
        names.append(name)
        tip = nil
    }

    private func make<Object: ManagedObject>(_ type: Object.Type) -> Object {
        let object = type.init()
        object.probe = self
        made.append(object)
        tip = object
        return object
    }
}

/// Finds which stored properties a key path leads through, by reading it on objects that only record.
///
/// A computed property would look like the one that it reads. So the probe hands out odd values, twice, and requires
/// that each comes back unchanged.
final class Probe {
    private let turn: Int
    private var names: [String] = []
    private var firstPath: AnyKeyPath?
    /// The object that the next read must be on, if the reads are one chain.
    private weak var tip: ManagedObject?
    private var isChain: Bool = true
    /// Says whether a result is what was last handed out.
    private var matches: (Any) -> Bool = { _ in false }
    private var memberCount: Int?
    private var made: [ManagedObject] = []

    private init(turn: Int) { self.turn = turn }

    /// The names along a key path from a managed object. `@id` and `@count` may end it.
    static func names(of path: AnyKeyPath) throws -> [String] {
        let refusal = TidemarkError(
            .usage,
            "\(path) cannot become SQL, since it is not a stored property. Use the attributes that it is computed from."
        )
        guard let type = type(of: path).rootType as? ManagedObject.Type else { throw refusal }
        var names: [String] = []
        for turn in 0..<2 {
            let probe = Probe(turn: turn)
            let root = probe.make(type)
            defer { for object in probe.made { object.probe = nil } }
            guard let result = (root as Any)[keyPath: path], probe.isChain, turn == 0 || names.starts(with: probe.names)
            else { throw refusal }
            let isCount = probe.memberCount != nil && probe.memberCount == result as? Int
            guard isCount || probe.matches(result) else { throw refusal }
            // Where the compiler's own key path has the same root, it settles the matter.
            if !isCount, probe.names.count == 1, let own = probe.firstPath, Swift.type(of: own).rootType == type,
                own != path
            {
                throw refusal
            }
            names = probe.names + (isCount ? ["@count"] : [])
        }
        return names
    }

    func sample<Value>(of declaration: AttributeDeclaration<Value>, at path: AnyKeyPath, on object: ManagedObject)
        -> Value?
    {
        record(declaration.name, at: path, on: object)
        let samples = declaration.codec?.samples ?? []
        let value = samples.isEmpty ? declaration.fallback : samples[turn % samples.count]
        matches = { result in
            guard let codec = declaration.codec, let value, let result = result as? Value else { return false }
            return codec.encode(result) == codec.encode(value)
        }
        return value
    }

    func target<Target: ManagedObject>(of declaration: Declaration, at path: AnyKeyPath, on object: ManagedObject)
        -> Target
    {
        record(declaration.name, at: path, on: object)
        let target = make(Target.self)
        matches = { [weak target] in $0 as? Target === target }
        return target
    }

    func members<Target: ManagedObject>(of declaration: Declaration, at path: AnyKeyPath, on object: ManagedObject)
        -> [Target]
    {
        record(declaration.name, at: path, on: object)
        let members = (0..<3 + 4 * turn).map { _ in make(Target.self) }
        (tip, memberCount) = (nil, members.count)
        matches = { $0 as? [Target] == members }
        return members
    }

    func objectID(of object: ManagedObject) -> ObjectID {
        record("@id", at: nil, on: object)
        let id = ObjectID(entity: "probe", id: String(turn))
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

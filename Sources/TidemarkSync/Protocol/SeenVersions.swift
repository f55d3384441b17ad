import TidemarkMerge
import TidemarkProtocol

/// The positions of the versions that the hub sent in answer to a push, because they are too old for a pull to bring.
///
/// The hub takes such an object only from a push that names its version. Forgetting one costs another try and nothing else,
/// so they are kept in memory, and only as many as a few pushes carry.
struct SeenVersions {
    private static let maxBytes: Int = 8 << 20
    private static let bytesOfAnEntry: Int = 96

    private var positions: [ObjectKey: Int] = [:]
    private var bytes: Int = 0

    /// Takes in what a reply has brought, and forgets the objects that it has settled. Call it once that is stored.
    mutating func update(from result: PushResult) {
        if !positions.isEmpty {
            for object in result.taken + result.refusals.map(\.object) { forget(object.key) }
        }
        for (object, position) in result.objects.unpulled {
            forget(object.key)
            guard bytes < Self.maxBytes else { continue }
            positions[object.key.detached()] = position
            bytes += Self.size(of: object.key)
        }
    }

    /// The versions that a push of this page names.
    func named(in page: PushPage) -> [PlacedVersion] {
        guard !positions.isEmpty else { return [] }
        return page.order.enumerated().compactMap { index, object in
            positions[page.objects[object].key].map { PlacedVersion(index: index, position: $0) }
        }
    }

    private mutating func forget(_ key: ObjectKey) {
        if positions.removeValue(forKey: key) != nil { bytes -= Self.size(of: key) }
    }

    private static func size(of key: ObjectKey) -> Int { bytesOfAnEntry + key.entity.count + key.id.count }
}

import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// The positions of the versions that the hub sent in answer to a push, because they are too old for a pull to bring.
///
/// The hub takes such an object only from a push that names its version. Forgetting one costs another try and nothing else,
/// so they are kept in memory, and only as many as a few pushes carry.
struct SeenVersions {
    private struct Entry {
        let position: Int
        /// The change number of the row that has merged it. A later row may be that of an object made after an eviction.
        let change: Int
    }

    private static let maxBytes: Int = 8 << 20
    private static let bytesOfAnEntry: Int = 96

    private var entries: [ObjectKey: Entry] = [:]
    private var bytes: Int = 0

    /// Takes in what a reply has brought, and forgets the objects that it has settled. Call it once that is stored.
    mutating func update(from result: PushResult, changes: [ObjectKey: Int]) {
        if !entries.isEmpty {
            for object in result.taken + result.refusals.map(\.object) { forget(object.key) }
        }
        for (object, position) in result.objects.unpulled {
            forget(object.key)
            guard bytes < Self.maxBytes, let change = changes[object.key] else { continue }
            entries[object.key.detached()] = Entry(position: position, change: change)
            bytes += Self.size(of: object.key)
        }
    }

    /// The versions that a push of this page names.
    func named(in page: PushPage) -> [PlacedVersion] {
        guard !entries.isEmpty else { return [] }
        return page.order.enumerated().compactMap { index, number in
            let object = page.objects[number]
            guard let entry = entries[object.key], entry.change == object.change else { return nil }
            return PlacedVersion(index: index, position: entry.position)
        }
    }

    private mutating func forget(_ key: ObjectKey) {
        if entries.removeValue(forKey: key) != nil { bytes -= Self.size(of: key) }
    }

    private static func size(of key: ObjectKey) -> Int { bytesOfAnEntry + key.entity.count + key.id.count }
}

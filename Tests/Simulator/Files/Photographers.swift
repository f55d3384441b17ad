import FoundationEssentials
import Oracle
import TestSupport
import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkStore
import TidemarkSync

/// People who attach, detach, copy and read files, hand jobs over, delete and erase them, and settle conflicts.
final class Photographers {
    static let shops: [String] = ["north", "south"]

    private static let ids: [String] = ["a", "b", "c"]
    private static let properties: [String] = ["photo", "scan"]
    private static let sizes: [Int] = [0, 9, 5000, 5000, 30_000, 70_000, 140_000]

    /// Few enough that equal content often meets.
    private(set) var contents: [FileHash: Bytes] = [:]
    private var hashes: [FileHash] = []
    private let world: World
    private let witness: FilesWitness
    private let network: FileNetwork

    init(in world: World, witness: FilesWitness, network: FileNetwork) {
        self.world = world
        self.witness = witness
        self.network = network
        for _ in 0..<3 + world.random.below(6) {
            let pattern = (0..<251).map { _ in UInt8(world.random.below(256)) }
            let size = world.random.pick(Self.sizes)
            let bytes = Bytes(Array(repeatElement(pattern, count: size / 251 + 1).joined().prefix(size)))
            hashes.append(ContentHasher.hash(of: bytes))
            contents[ContentHasher.hash(of: bytes)] = bytes
        }
    }

    func act(on replica: Replica, faultPercent: Int = 0, id chosen: String? = nil) throws {
        let id = ObjectID(entity: "Job", id: chosen ?? world.random.pick(Self.ids))
        let place = FileService.Place(id, property: world.random.pick(Self.properties))
        do {
            switch world.random.below(20) {
            case 0..<8: try attach(to: place, on: replica)
            case 8..<10: try put(place.property, .null, of: id, on: replica)
            case 10..<12: try put("shop", JSONValue(world.random.pick(Self.shops)), of: id, on: replica)
            case 12: try copyReference(to: place, on: replica)
            case 13..<15: try delete(id, on: replica)
            case 15..<17: try settleConflict(on: replica)
            default: try read(place, on: replica, faultPercent: faultPercent)
            }
        } catch let error as TidemarkError where [.notFound, .forbidden].contains(error.code) {
            world.note("refused", error.message)
        }
        try witness.look(at: replica)
    }

    private func attach(to place: FileService.Place, on replica: Replica) throws {
        let hash = world.random.pick(hashes)
        if try replica.store.read({ try $0.values(of: place.object) }) == nil {
            let shop = witness.grants[replica.name]?.assignment?.values["shop"]?.first?.string
            try put("shop", JSONValue(shop ?? world.random.pick(Self.shops)), of: place.object, on: replica)
        }
        world.note("attach", "\(replica.name) \(place) \(hash.short)")
        let source = FileSource(contents[hash] ?? "", named: "the photo")
        _ = try FileService(replica.container).attach(
            source, to: place, label: FileLabel(type: nil, name: nil), if: nil)
        witness.audit.noteReference(to: hash.description, from: place.object.id, hasBytes: true)
    }

    private func put(_ property: String, _ value: JSONValue, of id: ObjectID, on replica: Replica) throws {
        world.note("put", "\(replica.name) \(id) \(property) \(value.description.prefix(14))")
        _ = try ObjectService(replica.container).put(id, fields: [Field(name: Bytes(property), value: value.json)])
    }

    private func copyReference(to place: FileService.Place, on replica: Replica) throws {
        let source = FileService.Place(
            ObjectID(entity: "Job", id: world.random.pick(Self.ids)), property: place.property)
        let reference = try FileService(replica.container).file(at: source).reference
        try noteReference(reference, from: place.object, on: replica)
        try put(place.property, reference.json, of: place.object, on: replica)
    }

    private func noteReference(_ reference: FileReference, from id: ObjectID, on replica: Replica) throws {
        witness.audit.noteReference(
            to: reference.hash, from: id.id, hasBytes: try replica.container.files.contains(reference))
    }

    private func delete(_ id: ObjectID, on replica: Replica) throws {
        let isErasure = world.random.chance(50)
        world.note(isErasure ? "erase" : "delete", "\(replica.name) \(id)")
        try ObjectService(replica.container).delete([id], erasing: isErasure)
        witness.audit.noteDelete(of: id.id)
    }

    private func settleConflict(on replica: Replica) throws {
        let conflicts = try replica.container.newBackgroundContext().performAndWait { try $0.conflicts() }
        guard !conflicts.isEmpty else { return }
        let conflict = world.random.pick(conflicts)
        let restores = world.random.chance(60)
        world.note(restores ? "restore an entry" : "dismiss", "\(replica.name) \(conflict.objectID)")
        let before = try witness.view(of: replica)
        try replica.container.newBackgroundContext().performAndWait { context in
            try restores ? context.restoreConflict(conflict.number) : context.dismissConflict(conflict.number)
        }
        for hash in try witness.view(of: replica).referred.subtracting(before.referred) {
            witness.audit.noteReference(to: hash, from: conflict.objectID.id, hasBytes: before.files.contains(hash))
        }
    }

    /// Takes a fetch on demand some steps further, and reads the file if it is there.
    private func read(_ place: FileService.Place, on replica: Replica, faultPercent: Int) throws {
        let reference = try FileService(replica.container).file(at: place).reference
        world.note("read", "\(replica.name) \(reference.content.short)")
        for _ in 0..<world.random.pick([2, 5, 60]) {
            guard try network.step(replica, toward: .fetching(reference.content), faultPercent: faultPercent) else {
                break
            }
        }
        if try replica.container.files.contains(reference) { try requireRightBytes(of: reference, on: replica) }
    }

    func requireRightBytes(of reference: FileReference, on replica: Replica) throws {
        let bytes = try replica.container.files.reader(for: reference).data()
        try require(
            bytes == Data(contents[reference.content] ?? ""),
            "\(replica.name) has wrong bytes as \(reference.content.short)")
    }
}

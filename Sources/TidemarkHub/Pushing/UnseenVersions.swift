import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Gathers, for the reply to a forced push, the versions past the pusher's cursor as they were before the push.
struct UnseenVersions {
    /// The versions, as the objects of a reply.
    private(set) var encoded: [UInt8] = []
    /// The displaced versions that nobody needs once the pusher has stored the reply.
    private(set) var releasable: [Int] = []
    private let request: HubRequest

    init(for request: HubRequest) { self.request = request }

    /// Whether the reply can carry an object's versions. The first current state always fits, however large it is.
    func hasRoom(for stored: StoredVersions) -> Bool {
        let displaced = unseenDisplaced(of: stored)
        let displacedBytes = displaced.reduce(0) { $0 + $1.size }
        var bytes = displacedBytes
        if !encoded.isEmpty { bytes += encoded.count + stored.current.size }
        let canNameAll = releasable.count + displaced.count < Wire.maxDisplacedVersions
        return bytes <= Wire.pageBytes && canNameAll
    }

    /// Adds the versions of an object that the pusher has not seen, with the current one last.
    mutating func add(_ stored: StoredVersions, before merge: ObjectMerge) throws {
        for entry in unseenDisplaced(of: stored) {
            let version = try stored.load(entry)
            try append(version.encoded, of: stored.key)
            // This happens when a push arrives twice, and the pusher hears only the second reply.
            if merge.pushed.supersedes(version.state) { releasable.append(entry.position) }
        }
        try append(merge.oldState, of: stored.key)
    }

    /// Notes that the push itself has left a displaced version.
    mutating func noteKept(at position: Int) { releasable.append(position) }

    private mutating func append(_ state: Bytes, of key: ObjectKey) throws {
        if let readable = try request.readablePart(of: state) { encoded.append(object: key, encodedState: readable) }
    }

    private func unseenDisplaced(of stored: StoredVersions) -> [VersionEntry] {
        stored.displaced.filter { $0.position > request.cursor }
    }
}

import Tidemark
import TidemarkProtocol

/// What a round could not send, although it exchanged all else.
struct Leftovers {
    private static let mostNamed: Int = 5

    /// Why the hub takes no pushes.
    var refusal: SyncFault?
    private var tooLarge: Set<ObjectKey> = []
    private var hasMore: Bool = false

    mutating func leave(_ key: ObjectKey) {
        if tooLarge.count < Self.mostNamed {
            tooLarge.insert(key.detached())
        } else if !tooLarge.contains(key) {
            hasMore = true
        }
    }

    var fault: SyncFault? {
        guard refusal == nil, !tooLarge.isEmpty else { return refusal }
        let names = tooLarge.sorted().map(\.description).joined(separator: ", ") + (hasMore ? " and more" : "")
        return SyncFault(
            .blocking,
            "Too large to send: \(names). Everything else syncs. Raise the body limit of the proxy before the hub, "
                + "or make the object smaller; the hub itself takes \(Wire.objectBytes >> 20) MiB.")
    }
}

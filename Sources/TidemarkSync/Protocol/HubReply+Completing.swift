import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

extension HubReply {
    /// The same page with each abridged state made whole from the store's cells, so that it merges as the hub's state would.
    ///
    /// It is nil if a state does not come out as the hub has it. The store then lacks a cell, or has overwritten one.
    package func completed(from store: Store) throws -> HubReply? {
        guard !abridged.isEmpty else { return self }
        let expected = Dictionary(abridged.map { ($0.index, $0) }) { first, _ in first }
        let sent = try WireObject.all(in: objects)
        return try store.read { snapshot in
            var page: [UInt8] = []
            for (index, object) in sent.enumerated() {
                var state = object.encodedState
                if let expected = expected[index] {
                    state = try Self.complete(object, from: snapshot)
                    guard AbridgedState(index: index, of: state) == expected else { return nil }
                }
                page.append(object: object.key, encodedState: state)
                guard page.count <= Wire.bodyBytes else { return nil }
            }
            var reply = self
            reply.objects = Bytes(page)
            reply.abridged = []
            return reply
        }
    }

    /// The hub has the cells that are not pending, unless it has sent later ones.
    private static func complete(_ object: WireObject, from snapshot: Snapshot) throws -> Bytes {
        let local = try snapshot.load(object.key)?.state.cells ?? []
        let acknowledged = ObjectState(cells: local.filter { $0.pending == nil })
        return acknowledged.merged(with: try object.state).encoded
    }
}

import TidemarkCore
import TidemarkProtocol

/// One push: checked before the space is locked, then merged into it.
struct Push {
    private let request: HubRequest
    private let objects: [WireObject]

    init(_ request: HubRequest) throws(Wire.Fault) {
        self.request = request
        objects = try WireObject.all(in: request.objects)
        guard objects.count <= Wire.mostPushedObjects, zip(objects, objects.dropFirst()).allSatisfy({ $0.key < $1.key })
        else {
            throw .malformed("a push has up to \(Wire.mostPushedObjects.grouped) objects, sorted by key, each once")
        }
    }

    func apply(to space: any SpaceWriter, token: UInt64, reply: inout HubReply) throws {
        var position = space.head.position
        var (removed, added, returned) = ([Int](), [Version](), [UInt8]())
        // In slices, since a small edit may name a large object.
        for start in stride(from: 0, to: objects.count, by: 256) {
            let slice = objects[start..<min(start + 256, objects.count)]
            for (index, versions) in zip(slice.indices, try space.versions(of: slice.map(\.key))) {
                let object = objects[index]
                let unseen = versions.filter { $0.position > request.cursor }
                let hasRoom =
                    returned.isEmpty || unseen.reduce(returned.count) { $0 + $1.state.count } <= Wire.pageBytes
                guard unseen.isEmpty || request.isForced && hasRoom else {
                    reply.changed.append(index)
                    continue
                }
                guard let outcome = try Outcome(of: object, over: versions, wasSeen: unseen.isEmpty) else {
                    reply.tooLarge.append(index)
                    continue
                }
                for version in unseen { returned.append(object: version.key, encodedState: version.state) }
                guard let state = outcome.state else { continue }
                if outcome.erases { space.noteErasure() }
                position += 1
                removed += outcome.removed
                added += outcome.displaced + [Version(key: object.key, position: position, state: state)]
            }
            guard !added.isEmpty else { continue }
            try space.replace(removed, with: added)
            (removed, added) = ([], [])
        }
        reply.previousHead = space.head.position
        reply.objects = Bytes(returned)
        guard position > space.head.position else { return }
        reply.head = Place(position: position, token: token)
        try space.advance(to: reply.head)
    }

    /// What merging one object does to its versions. There is none if the result would be too large to pull.
    private struct Outcome {
        /// The new current state, or nil if the merge changes nothing.
        var state: Bytes?
        var erases: Bool = false
        var removed: [Int] = []
        var displaced: [Version] = []

        init?(of object: WireObject, over versions: [Version], wasSeen: Bool) throws {
            guard let current = versions.last else {
                guard object.encodedState.count <= Wire.objectBytes else { return nil }
                state = object.encodedState
                return
            }
            let old = try current.decoded()
            let merged = try old.merged(with: object.state)
            guard merged != old else { return }
            let encoded = merged.encoded
            guard encoded.count <= Wire.objectBytes, merged.cells.count <= EncodedState.mostCells else { return nil }
            (state, erases) = (encoded, merged.floor != old.floor)
            // What a forced push overwrites stays where it was, and a higher floor reaches what stayed earlier.
            let overwrites = !wasSeen && old.cells.contains { merged[$0.name]?.value != $0.value }
            let kept = (erases ? versions.dropLast() : []) + (overwrites ? [current] : [])
            removed = kept.map(\.position) + (overwrites ? [] : [current.position])
            let floor = ObjectState(cells: merged[CellName.floor].map { [$0] } ?? [])
            displaced = try kept.map {
                Version(
                    key: $0.key, position: $0.position, state: try $0.decoded().merged(with: floor).encoded,
                    isDisplaced: true)
            }
        }
    }
}

extension Version {
    fileprivate func decoded() throws -> ObjectState {
        do {
            return try ObjectState(decoding: state)
        } catch {
            throw TidemarkError(
                .store, "The hub's copy of \(key) is damaged: \(error.reason). Restore the hub from a backup.")
        }
    }
}

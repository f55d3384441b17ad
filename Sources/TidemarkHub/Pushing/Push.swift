import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// One push, which is checked before its space is locked and then merged into the space.
///
/// Each object has an outcome of its own: it is taken, it is left for after a pull, or `Admission` or `RoleGate` refuses it.
struct Push {
    private static let keysPerLookup: Int = 256

    private let request: HubRequest
    private let objects: [WireObject]

    /// Throws unless every object is well formed, since whatever a hub takes reaches every replica.
    init(_ request: HubRequest) throws(Wire.Fault) {
        self.request = request
        objects = try WireObject.all(in: request.objects)
        let isSorted = zip(objects, objects.dropFirst()).allSatisfy { $0.key < $1.key }
        guard objects.count <= Wire.maxPushedObjects, isSorted else {
            let limit = Wire.maxPushedObjects.grouped
            throw .malformed("a push has up to \(limit) objects, sorted by key, each once")
        }
    }

    /// Merges the objects into the space as one commit with this token, and fills in the reply. Returns whether
    /// it has discarded files, whose bytes are then to be purged.
    func apply(
        to space: any SpaceWriter, by caller: Caller, token: UInt64, keeping retention: HistoryRetention,
        memory: MemoryBudget.Claim, reply: inout HubReply
    ) throws -> Bool {
        // After the commit this thread may wait for the database again, behind a push that waits for memory.
        defer { memory.giveBack() }
        guard caller.viewer == nil || objects.count <= Wire.maxObjectsOfARole else {
            throw Wire.Fault.malformed("a role's push has up to \(Wire.maxObjectsOfARole.grouped) objects")
        }
        let hasMissedNothing = try isCaughtUpWithScope(caller.viewer, in: space)
        try forgetReleasedVersions(in: space, for: caller)

        var merger = try PushMerger(request, by: caller, space: space, keeping: retention, memory: memory)
        for start in stride(from: 0, to: objects.count, by: Self.keysPerLookup) {
            let batch = objects[start..<min(start + Self.keysPerLookup, objects.count)]
            for (index, entries) in zip(batch.indices, try space.entries(of: batch.map(\.key))) {
                if let outcome = try merger.take(objects[index], number: index, over: entries) {
                    reply.outcomes.add(outcome, forObjectAt: index)
                }
            }
        }
        let (lastPosition, entry) = try merger.finish()
        reply.entry = entry

        // A refusal may leave a floor behind the head for the device to pull.
        let needsNoPull = hasMissedNothing && reply.outcomes.entries.isEmpty
        reply.previousHead = needsNoPull ? request.cursor : space.head.position
        // The notes count from the first object, so those that they name go first.
        reply.objects = Bytes((merger.gate?.objects.encoded ?? []) + merger.unseen.encoded)
        reply.notes = merger.gate?.notes ?? ScopeNotes()
        reply.kept = merger.unseen.releasable
        if lastPosition > space.head.position {
            reply.head = Checkpoint(position: lastPosition, token: token)
            try space.advance(to: reply.head)
        }
        return merger.files.hasDiscarded
    }

    /// Whether the pusher has a role, and all that others have written past its cursor lies outside its scope.
    private func isCaughtUpWithScope(_ viewer: Viewer?, in space: any SpaceWriter) throws -> Bool {
        guard let viewer, request.cursor < space.head.position else { return false }
        return try ScopeIndex(tables: space.tables).latestPosition(of: viewer.terms) <= request.cursor
    }

    /// A role releases only what its own pushes displaced, since another device may still need the rest.
    private func forgetReleasedVersions(in space: any SpaceWriter, for caller: Caller) throws {
        var released = request.released
        if let ownTerm = caller.viewer?.ownTerm {
            let index = ScopeIndex(tables: space.tables)
            released = try released.filter { try index.hasMatch(of: ownTerm, at: $0) }
            try space.tables.delete(at: released, from: ScopeIndex.matchesTable)
        }
        guard !released.isEmpty else { return }
        let removedAny = try space.removeDisplaced(at: released)
        // What is released may be values that a forced floor dropped.
        if removedAny { space.noteErasure() }
    }
}

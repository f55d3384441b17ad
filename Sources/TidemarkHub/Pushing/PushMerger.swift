import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// Merges the objects of one push into a space, one at a time.
///
/// It merges into an object only if the pusher has seen the hub's copy, or if the push is forced and the reply brings
/// that copy back. Either way the pusher can list each value that its write beats (see `docs/merging.md`).
///
/// A small edit may name a large object, so the size of the request says nothing about the work. It therefore has one
/// large object in memory at a time, and leaves the rest for another push once it has read `maxStoredBytes`.
struct PushMerger {
    /// Bounds how long one push holds its space, and how far it lengthens the database's log.
    private static let maxStoredBytes: Int = 128 << 20
    private static let changed: PushOutcome = PushOutcome(.changed, "The object has changed since the last pull.")
    private static let postponed: PushOutcome = PushOutcome(.changed, "The push has read as much as one push may.")

    /// What the reply to a forced push brings back.
    private(set) var unseen: UnseenVersions
    /// Nil unless the pusher has a role.
    private(set) var gate: RoleGate?

    private(set) var files: FileReferenceWriter

    private let request: HubRequest
    private let admission: Admission
    private let space: any SpaceWriter
    private let memory: MemoryBudget.Claim
    private var writer: VersionWriter
    private var history: HistoryWriter
    /// Nil unless the space has rules.
    private var index: IndexWriter?
    /// How many bytes of the hub's copies it has read.
    private var storedBytes: Int = 0

    init(
        _ request: HubRequest, by caller: Caller, space: any SpaceWriter, keeping retention: HistoryRetention,
        memory: MemoryBudget.Claim
    ) throws {
        self.request = request
        self.space = space
        self.memory = memory
        admission = Admission(at: caller.now)
        unseen = UnseenVersions(for: request)
        history = try HistoryWriter(of: request, by: caller, in: space, keeping: retention)
        writer = VersionWriter(space: space)
        files = FileReferenceWriter(in: space, at: caller.now)
        gate = caller.viewer.map { RoleGate(for: $0, pushing: request) }
        index = caller.rules.map { IndexWriter(of: $0.facets, in: space) }
    }

    /// Takes an object and returns nil, or returns why it did not take all of it.
    ///
    /// - Parameters:
    ///   - number: The object's index in the push.
    ///   - entries: The hub's versions of it, oldest first.
    mutating func take(_ object: WireObject, number: Int, over entries: [VersionEntry]) throws -> PushOutcome? {
        guard let current = entries.last else { return try create(object, number: number) }
        let stored = StoredVersions(key: object.key, current: current, displaced: entries.dropLast(), in: space)
        var wasSeen = current.position <= request.cursor
        // A role is told that an object has changed only if it has access to it, which takes a look at the hub's copy.
        if gate == nil, !wasSeen, !canForce(stored) { return Self.changed }
        guard storedBytes < Self.maxStoredBytes else { return Self.postponed }
        storedBytes += current.size
        memory.raise(toBytes: current.size)

        var merge = try ObjectMerge(of: object, into: stored)
        switch gate?.standing(of: stored, merge, at: number) {
        case .outside: return try refuseOutsideScope(stored)
        case .unseen: return Self.changed
        case .seen: wasSeen = true
        case .pulled: if !wasSeen, !canForce(stored) { return Self.changed }
        case nil: break
        }
        if let refusal = admission.refusal(of: object, merge: merge) { return refusal }
        let refusal = gate?.restrict(&merge, of: object.key)
        try write(merge, over: stored, wasSeen: wasSeen)
        if merge.newState != nil { try history.note(merge, over: stored, number: number, at: writer.lastPosition) }
        if refusal != nil { gate?.confirm(merge.pushed, of: object.key) }
        return refusal
    }

    /// Writes what is still buffered, and returns the position of the space's latest version and the push's entry.
    mutating func finish() throws -> (lastPosition: Int, entry: Int?) {
        try writer.flush()
        try index?.flush()
        try files.finish()
        return (writer.lastPosition, try history.finish(at: writer.lastPosition))
    }

    private func canForce(_ stored: StoredVersions) -> Bool {
        request.isForced && unseen.hasRoom(for: stored)
    }

    private mutating func create(_ object: WireObject, number: Int) throws -> PushOutcome? {
        if let refusal = try admission.refusal(of: object, merge: nil) ?? gate?.refusal(ofNew: object) {
            return refusal
        }
        try writer.append(object.encodedState, for: object.key)
        try files.add(object.encodedState, of: object.key)
        history.count(object.key, number: number, at: writer.lastPosition)
        try index?.add(object.key, object.state, at: writer.lastPosition)
        guard gate != nil else { return nil }
        let state = try object.state
        try noteHandover(of: object.key, pushed: state, merged: state)
        return nil
    }

    /// The device keeps what it tried to push, so an erasure of the object must reach it.
    private func refuseOutsideScope(_ stored: StoredVersions) throws -> PushOutcome? {
        guard let gate else { return nil }
        try index?.follow(stored.key, with: gate.viewer.ownTerm, from: stored.current.position)
        return gate.outsideScope
    }

    private mutating func write(_ merge: ObjectMerge, over stored: StoredVersions, wasSeen: Bool) throws {
        if !wasSeen { try unseen.add(shownToPusher(stored), before: merge) }
        guard let newState = merge.newState else { return }
        // Erased values may stay on the hub only for a replica that will release them.
        let keepsErased = request.capabilities.contains(.releases)
        let lost = wasSeen ? nil : merge.lostValues(includingErased: keepsErased)
        if lost != nil { unseen.noteKept(at: stored.current.position) }
        try writer.retire(stored, keeping: lost, newFloor: merge.newFloor)
        try writer.append(newState, for: stored.key)
        try files.note(merge, of: stored.key)
        try index?.replace(stored, by: merge, at: writer.lastPosition)
        guard let ownTerm = gate?.viewer.ownTerm else { return }
        if lost != nil { try index?.add([ownTerm], at: stored.current.position) }
        try noteHandover(of: stored.key, pushed: merge.pushed, merged: merge.merged)
    }

    /// A role sees only the displaced versions of its own pushes. Others may be from when the object did not match.
    private func shownToPusher(_ stored: StoredVersions) throws -> StoredVersions {
        guard let ownTerm = gate?.viewer.ownTerm else { return stored }
        let index = ScopeIndex(tables: space.tables)
        let own = try stored.displaced.filter { try index.hasMatch(of: ownTerm, at: $0.position) }
        return StoredVersions(key: stored.key, current: stored.current, displaced: own[...], in: space)
    }

    /// If the object has left the pusher's scope, leaves a receipt by which the device learns, even if the reply is lost,
    /// that its cells arrived.
    private mutating func noteHandover(of key: ObjectKey, pushed: ObjectState, merged: ObjectState) throws {
        guard let viewer = gate?.viewer, viewer.rights.stay(of: key, merged) == .outside else { return }
        try index?.addDeparture(of: key, from: viewer.ownTerm, at: writer.lastPosition, receipt: pushed.receipt)
    }
}

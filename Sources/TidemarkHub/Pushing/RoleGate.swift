import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// Holds the objects of one push to the pusher's role, and gathers what the reply must tell the device about them.
///
/// An object that exists passes `standing(of:)` before anything else is said of it, and every change passes `restrict`.
struct RoleGate {
    /// How the pusher stands to the hub's copy of an object.
    enum Standing {
        /// A pull brings it, so the cursor says whether the device has seen it.
        case pulled
        /// No pull brings it, and the push names its version.
        case seen
        /// No pull brings it. The reply does, and the device must push again.
        case unseen
        /// The role has no access to it.
        case outside
    }

    let viewer: Viewer
    private(set) var objects: OutgoingObjects = OutgoingObjects()
    private(set) var notes: ScopeNotes = ScopeNotes()
    /// By an object's index in the push, the position of the version that the device says it has seen.
    private let seen: [Int: Int]

    init(for viewer: Viewer, pushing request: HubRequest) {
        self.viewer = viewer
        seen = Dictionary(request.seen.map { ($0.index, $0.position) }) { _, later in later }
    }

    /// The one answer to a push of an object that does not match. It says nothing of what the push carried.
    var outsideScope: PushOutcome { outcome(of: .outsideScope) }

    /// It looks only at the hub's copy, so its answer cannot be used to guess a value.
    mutating func standing(of stored: StoredVersions, _ merge: ObjectMerge, at index: Int) -> Standing {
        let stay = viewer.rights.stay(of: stored.key, merge.old)
        if stay.includes(viewer.asOf) { return .pulled }
        // Of an erased object only the floor is left, and its id is free.
        if stay == .outside, merge.old.hasCellsAboveFloor {
            if merge.old.floor != nil {
                notes.left.append(objects.append(stored.key, encodedState: merge.old.floorOnly.encoded))
            }
            return .outside
        }
        if seen[index] == stored.current.position { return .seen }
        let fits = notes.unpulled.isEmpty || objects.encoded.count + merge.oldState.count <= Wire.pageBytes
        if fits {
            let index = objects.append(stored.key, encodedState: merge.oldState)
            notes.unpulled.append(PlacedVersion(index: index, position: stored.current.position))
        }
        return .unseen
    }

    /// Why the role may not create an object that is new to the hub, or nil if it may.
    func refusal(ofNew object: WireObject) throws -> PushOutcome? {
        Verdict(on: object.key, from: ObjectState(), to: try object.state, by: viewer.rights).objection.map(outcome)
    }

    /// Takes the cells that the role may not write out of a merge, and returns why, if there were any.
    func restrict(_ merge: inout ObjectMerge, of key: ObjectKey) -> PushOutcome? {
        let verdict = Verdict(on: key, from: merge.old, to: merge.merged, by: viewer.rights)
        guard let objection = verdict.objection else { return nil }
        merge.leaveOut(Set(verdict.refused.map(\.name)))
        return outcome(of: objection)
    }

    /// Tells the device which cells the hub has taken of an object that it has refused in part.
    mutating func confirm(_ taken: ObjectState, of key: ObjectKey) {
        guard !taken.cells.isEmpty else { return }
        notes.taken.append(objects.append(key, encodedState: taken.receipt.encoded))
    }

    private func outcome(of objection: Verdict.Objection) -> PushOutcome {
        PushOutcome(.forbidden, objection.explanation(under: viewer.rights))
    }
}

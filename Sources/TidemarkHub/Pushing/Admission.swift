import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Decides, for each object of a push, whether any hub could take it. `RoleGate` decides whether this pusher may write it.
///
/// Every pushed object passes `refusal(of:merge:)` before anything of it is written. A refusal holds up no other object,
/// and the replica keeps the refused one pending and names it in its status.
struct Admission {
    private static let tooLarge: PushOutcome = PushOutcome(
        .tooLarge, "The object would be past the hub's limit on bytes or on cells.")
    private static let stampTooLarge: PushOutcome = PushOutcome(
        .stampTooLarge, "The object has a stamp too far ahead of the hub's clock.")

    private let latestStampTime: UInt64

    init(at now: Instant) {
        latestStampTime = Wire.latestStampTime(at: now)
    }

    /// Why the hub does not take an object, or nil if it does.
    ///
    /// - Parameters:
    ///   - object: The cells that were pushed.
    ///   - merge: The hub's state before and after, or nil if the object is new to the hub.
    func refusal(of object: WireObject, merge: ObjectMerge?) -> PushOutcome? {
        guard object.latestTime <= latestStampTime else { return Self.stampTooLarge }
        guard canBePulled(object, merge: merge) else { return Self.tooLarge }
        return nil
    }

    /// Whether the result fits in a reply to a pull.
    private func canBePulled(_ object: WireObject, merge: ObjectMerge?) -> Bool {
        guard let merge else { return object.encodedState.count <= Wire.objectBytes }
        let bytes = merge.newState?.count ?? 0
        return bytes <= Wire.objectBytes && merge.merged.cells.count <= EncodedState.maxCells
    }
}

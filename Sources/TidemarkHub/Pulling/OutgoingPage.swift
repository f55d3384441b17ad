import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// The page of a pull or a wait, as it is filled.
///
/// An abridged state counts against the budget with its whole size, since the replica holds all of it in memory.
struct OutgoingPage {
    private let budget: Int
    private let abridger: Abridger?
    private var objects: OutgoingObjects = OutgoingObjects()
    private var displaced: [PlacedVersion] = []
    private var abridged: [AbridgedState] = []
    private var notes: ScopeNotes = ScopeNotes()
    private var omittedBytes: Int = 0

    init(for request: HubRequest, in space: any SpaceReader) throws {
        budget = request.pageBytes
        abridger = try Abridger(for: request, in: space)
    }

    /// An empty page has room for anything, and a full header for nothing.
    func hasRoom(forBytes bytes: Int) -> Bool {
        let fits = objects.count == 0 || objects.encoded.count + omittedBytes + bytes <= budget
        let canNameMore =
            displaced.count < Wire.maxDisplacedVersions
            && notes.aged.count + notes.left.count < Wire.maxObjectsOfARole
        return fits && canNameMore
    }

    mutating func add(current state: Bytes, of key: ObjectKey) throws {
        let shorter = try abridger?.abridged(state, of: key)
        let index = objects.append(key, encodedState: shorter ?? state)
        guard let shorter else { return }
        abridged.append(AbridgedState(index: index, of: state))
        omittedBytes += state.count - shorter.count
    }

    mutating func add(displaced state: Bytes, of key: ObjectKey, at position: Int) {
        displaced.append(PlacedVersion(index: objects.append(key, encodedState: state), position: position))
    }

    mutating func add(agedReceipt receipt: Bytes, of key: ObjectKey) {
        notes.aged.append(objects.append(key, encodedState: receipt))
    }

    mutating func add(leftReceipt receipt: Bytes, of key: ObjectKey) {
        notes.left.append(objects.append(key, encodedState: receipt))
    }

    func write(to reply: inout HubReply) {
        reply.objects = Bytes(objects.encoded)
        reply.displaced = displaced
        reply.abridged = abridged
        reply.notes = notes
    }
}

import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Fills one page of a role's pull with what a `ScopeScanner` finds.
struct ScopedPage {
    /// Bounds the work of one request where little of what the index has is shown, as in a shop's long past.
    private static let maxPositions: Int = 100_000

    private let request: HubRequest
    private var page: OutgoingObjects = OutgoingObjects()
    private var positionCount: Int = 0

    init(for request: HubRequest) { self.request = request }

    /// Puts the findings at some positions in the reply, as many as its budget allows and those of one position at least.
    /// Returns the position that it reaches.
    mutating func fill(_ reply: inout HubReply, from scanner: ScopeScanner, at positions: ClosedRange<Int>) throws
        -> Int
    {
        var reached = positions.upperBound
        try scanner.scan(positions) { position, findings in
            let objects = findings.filter { isWanted($0.finding) }.map { ($0.key, $0.finding, $0.finding.encoded) }
            guard hasRoom(forBytes: objects.reduce(0) { $0 + $1.2.count }, in: reply) else {
                reached = position - 1
                return false
            }
            positionCount += 1
            for (key, finding, encoded) in objects {
                let index = page.append(key, encodedState: encoded)
                switch finding {
                case .version: break
                case .displaced: reply.displaced.append(PlacedVersion(index: index, position: position))
                case .aged: reply.notes.aged.append(index)
                case .left: reply.notes.left.append(index)
                }
            }
            return true
        }
        reply.objects = Bytes(page.encoded)
        return reached
    }

    private func isWanted(_ finding: ScopeScanner.Finding) -> Bool {
        guard case .displaced = finding else { return true }
        return !request.skipsDisplaced
    }

    private func hasRoom(forBytes bytes: Int, in reply: HubReply) -> Bool {
        let fits = page.count == 0 || page.encoded.count + bytes <= request.pageBytes
        let canNameMore =
            reply.displaced.count < Wire.maxDisplacedVersions
            && reply.notes.aged.count + reply.notes.left.count < Wire.maxObjectsOfARole
        return fits && canNameMore && positionCount < Self.maxPositions
    }
}

extension ScopeScanner.Finding {
    fileprivate var encoded: Bytes {
        switch self {
        case .version(let encoded), .displaced(let encoded): encoded
        case .aged(let receipt), .left(let receipt): receipt.encoded
        }
    }
}

/// The objects of a reply whose header names some of them by their index.
struct OutgoingObjects {
    private(set) var encoded: [UInt8] = []
    private(set) var count: Int = 0

    /// Adds an object, and returns its index.
    mutating func append(_ key: ObjectKey, encodedState: Bytes) -> Int {
        encoded.append(object: key, encodedState: encodedState)
        count += 1
        return count - 1
    }
}

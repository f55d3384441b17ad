import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Fills one page of a role's pull with what a `ScopeScanner` finds.
struct ScopedPage {
    /// Bounds the work of one request where little of what the index has is shown, as in a shop's long past.
    private static let maxPositions: Int = 100_000

    let request: HubRequest
    let scanner: ScopeScanner

    /// Adds the findings at some positions, as many as the page has room for and those of one position at least. Returns
    /// the position that it reaches.
    func fill(_ page: inout OutgoingPage, at positions: ClosedRange<Int>) throws -> Int {
        var reached = positions.upperBound
        var positionCount = 0
        try scanner.scan(positions) { position, findings in
            let objects = findings.filter { isWanted($0.finding) }.map { ($0.key, $0.finding, $0.finding.encoded) }
            let bytes = objects.reduce(0) { $0 + $1.2.count }
            guard page.hasRoom(forBytes: bytes), positionCount < Self.maxPositions else {
                reached = position - 1
                return false
            }
            positionCount += 1
            for (key, finding, encoded) in objects {
                switch finding {
                case .version: try page.add(current: encoded, of: key)
                case .displaced: page.add(displaced: encoded, of: key, at: position)
                case .aged: page.add(agedReceipt: encoded, of: key)
                case .left: page.add(leftReceipt: encoded, of: key)
                }
            }
            return true
        }
        return reached
    }

    private func isWanted(_ finding: ScopeScanner.Finding) -> Bool {
        guard case .displaced = finding else { return true }
        return !request.skipsDisplaced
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

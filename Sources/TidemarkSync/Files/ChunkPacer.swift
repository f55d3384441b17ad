import TidemarkProtocol

/// How many bytes of files go in one message.
///
/// An edit shares the link with the message that is on its way, so a message should take only a moment. And a cut loses what
/// has crossed of it, so on a link that is often cut a message is a small share of what crosses between two cuts.
package struct ChunkPacer {
    package static let minBytes: Int = 4 << 10
    private static let targetSeconds: Double = 0.4
    /// A message takes this many round trips longer, so that a far link is busy for most of the time.
    private static let roundTripsPerMessage: Double = 3
    private static let maxGrowth: Int = 4
    private static let messagesBetweenCuts: Int = 16

    private var bytesBySpeed: Int = 16 << 10
    private var roundTripSeconds: Double?
    /// Something on the way has refused a body of twice this size.
    private var bytesByRefusal: Int = FileRequest.maxBytes
    private var cuts: Int = 0
    private var bytesSinceCut: Int = 0
    private var bytesBetweenCuts: Int = 0

    package init() {}

    package var bytes: Int {
        // One cut says nothing of the next.
        let bytesByCuts = cuts < 2 ? .max : max(bytesSinceCut, bytesBetweenCuts) / Self.messagesBetweenCuts
        return max(min(bytesBySpeed, bytesByRefusal, bytesByCuts), Self.minBytes)
    }

    package mutating func succeeded(withBytes moved: Int, inSeconds seconds: Double) {
        bytesSinceCut += moved
        roundTripSeconds = moved <= Self.minBytes / 4 ? min(seconds, roundTripSeconds ?? seconds) : roundTripSeconds
        let target = Self.targetSeconds + Self.roundTripsPerMessage * (roundTripSeconds ?? 0)
        guard 2 * moved >= bytes || seconds > target && moved >= Self.minBytes else { return }
        let fitting = Double(moved) * target / max(seconds, 1e-6)
        bytesBySpeed = Int(min(fitting, Double(Self.maxGrowth * bytes)))
    }

    package mutating func wasCut() {
        bytesBySpeed = bytes / 2
        cuts += 1
        bytesBetweenCuts = bytesSinceCut
        bytesSinceCut = 0
    }

    /// Halves the size after a body was refused for it. Returns false if it can go no lower.
    package mutating func wasRefused(withBytes moved: Int) -> Bool {
        let canShrink = bytesByRefusal > Self.minBytes
        bytesByRefusal = min(bytesByRefusal, moved) / 2
        return canShrink
    }

    /// Somebody may have raised the limit since the last pass.
    package mutating func forgetRefusals() { bytesByRefusal = FileRequest.maxBytes }
}

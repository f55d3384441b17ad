import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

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

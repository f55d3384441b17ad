import TidemarkBase
import TidemarkHashing

/// Names one object of a page whose state lacks the cells that the replica should have already.
///
/// The replica puts those back from its store, and merges the result only if it has this checksum. So a hub's wrong guess
/// costs another request, and never a value.
package struct AbridgedState: Equatable, Sendable {
    /// Which object of the page it is, from 0.
    package let index: Int
    private let checksum: UInt64

    /// - Parameter wholeState: The object's encoded state with nothing left out.
    package init(index: Int, of wholeState: Bytes) {
        self.index = index
        checksum = blake2b(Array(wholeState), length: 16).prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
    }

    init?(json: JSONValue) {
        guard let pair = json.elements, pair.count == 2, let index = pair[0].natural else { return nil }
        guard let digits = pair[1].string, let checksum = UInt64(digits, radix: 16) else { return nil }
        self.index = index
        self.checksum = checksum
    }

    var json: JSONValue { [JSONValue(index), JSONValue(checksum.hexadecimal)] }
}

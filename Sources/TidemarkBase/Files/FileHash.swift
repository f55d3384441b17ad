/// The name of a file's content: its BLAKE2b hash of 256 bits, as `b2sum -l 256` prints it.
package struct FileHash: Hashable, Comparable, Sendable, CustomStringConvertible {
    package static let length: Int = 32

    /// What stands before the hash in a reference. Canonical JSON has no white space and escapes every quote inside a
    /// string, so these bytes can only be the start of a member.
    package static let label: Bytes = #""$file":""#

    /// Stands for a content that has not been read yet.
    package static let standIn: FileHash = FileHash { $0.initializeMemory(as: UInt8.self, repeating: 0) }

    package let bytes: Bytes

    package init?(bytes: Bytes?) {
        guard let bytes, bytes.count == Self.length else { return nil }
        self.bytes = bytes
    }

    /// Reads 64 hexadecimal digits in lower case.
    package init?(digits: Bytes) {
        let values = digits.prefix(2 * Self.length + 1).compactMap(\.hexadecimalValue)
        let hasCapitals = digits.contains { (UInt8(ascii: "A")...UInt8(ascii: "F")).contains($0) }
        guard digits.count == 2 * Self.length, values.count == digits.count, !hasCapitals else { return nil }
        bytes = Bytes((0..<Self.length).map { values[2 * $0] << 4 | values[2 * $0 + 1] })
    }

    /// Lets `fill` write the bytes of a hash.
    package init(filledBy fill: (UnsafeMutableRawBufferPointer) -> Void) {
        bytes = Bytes(capacity: Self.length) { buffer in
            fill(buffer)
            return Self.length
        }
    }

    package var description: String { bytes.hexadecimal }
    package var column: SQLValue { .blob(bytes) }

    package static func < (left: FileHash, right: FileHash) -> Bool { left.bytes < right.bytes }

    /// The files that some canonical JSON refers to, at any depth. It may be given a whole encoded state.
    ///
    /// Only the hash counts here. So a reference whose other members are malformed still keeps its file.
    package static func all(in json: Bytes) -> Set<FileHash> {
        var hashes: Set<FileHash> = []
        var rest = json
        while let start = rest.offset(ofRun: label) {
            rest = rest.slice(from: start + label.count)
            guard rest.count > 2 * length, rest[2 * length] == UInt8(ascii: "\"") else { continue }
            if let hash = FileHash(digits: rest.slice(0..<2 * length)) { hashes.insert(hash) }
        }
        return hashes
    }
}

extension Bytes {
    /// A quick test that is true of every JSON value that refers to a file, and of little else.
    @inlinable
    package var mayReferToFile: Bool {
        // The two brackets differ in one bit.
        count > 64 && self[0] | 0x20 == UInt8(ascii: "{") && hasLabelOfFile
    }

    @usableFromInline var hasLabelOfFile: Bool { contains(run: FileHash.label) }
}

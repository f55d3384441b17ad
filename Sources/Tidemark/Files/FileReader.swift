import FoundationEssentials
import TidemarkBase
import TidemarkStore

/// Reads one file that the store has, in ranges or as a sequence of pieces. It holds no transaction between two reads, and the
/// cache keeps the file for as long as it lives.
public struct FileReader: Sendable {
    private let file: StoredFile

    package init(_ file: StoredFile) {
        self.file = file
        file.noteUse()
    }

    /// The file that it reads.
    public var reference: FileReference { file.reference }

    /// The bytes of a range, as far as the file reaches, or all of them. It throws if they are damaged.
    public func data(in range: Range<Int> = 0..<Int.max) throws -> Data {
        let wanted = range.clamped(to: 0..<reference.size)
        var data = Data(capacity: wanted.count)
        while data.count < wanted.count {
            let chunk = try file.chunk(from: wanted.lowerBound + data.count)
            chunk.slice(0..<Swift.min(chunk.count, wanted.count - data.count)).withBuffer {
                data.append(contentsOf: $0)
            }
        }
        return data
    }
}

extension FileReader: AsyncSequence {
    /// Gives the file's bytes in order, up to a mebibyte at a time.
    public struct AsyncIterator: AsyncIteratorProtocol {
        private static let pieceBytes: Int = 1 << 20

        fileprivate let reader: FileReader
        fileprivate var offset: Int = 0

        /// The next piece, or nil at the end.
        public mutating func next() async throws -> Data? {
            try Task.checkCancellation()
            guard offset < reader.reference.size else { return nil }
            let piece = try await offloading { [reader, offset] in
                try reader.data(in: offset..<offset + Self.pieceBytes)
            }
            offset += piece.count
            return piece
        }
    }

    /// Begins at the file's start.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(reader: self) }
}

import Glibc
import TidemarkBase
import TidemarkOS
import TidemarkSQLite

/// The small file beside a store that says which file added last to its counters, and how often.
///
/// A copy of the store has another inode or birth time, and a backup that was written over it has counted fewer adds. The seal
/// is not synchronised to the disk, since one that is lost or torn only makes the store take a new writer id.
package struct WriterSeal {
    package static let suffix: String = "-writer"

    private let storePath: String
    private var path: String { storePath + Self.suffix }

    init(ofStore storePath: String) { self.storePath = storePath }

    /// A seal that cannot be read confirms nothing.
    func confirms(writer: UInt64, adds: Int) -> Bool {
        let stored = try? File(path: path, flags: O_RDONLY | O_NOFOLLOW).read(upTo: 100)
        return stored == text(writer: writer, adds: adds)
    }

    func write(writer: UInt64, adds: Int) throws(TidemarkError) {
        do {
            try Path.createFile(path)
            // Every text has the same length, so this replaces the last one whole.
            try File(path: path, flags: O_WRONLY | O_NOFOLLOW).write(text(writer: writer, adds: adds))
        } catch {
            throw error.explained(
                .store, "\(path.printable()) cannot be written",
                remedy: "Check that this user may write the file and its folder.")
        }
    }

    private func text(writer: UInt64, adds: Int) -> Bytes {
        let origin = FileOrigin(path: storePath)
        let numbers = [writer, UInt64(clamping: adds), origin.inode, origin.birthTime]
        return Bytes(numbers.map(\.hexadecimal).joined(separator: " ") + "\n")
    }
}

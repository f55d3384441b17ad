import Glibc
import TidemarkBase

/// Whether a database's disk can take a file, and still leave room for the objects.
package struct DiskRoom {
    /// What is left free, unless the disk is small.
    private static let maxReserveBytes: Int = 64 << 20
    /// A file passes through the write-ahead log, and a second time if it is abandoned. The log is emptied at about this size.
    private static let logBytes: Int = 12 << 20

    /// The room that files may have, on the disk and in the database's own free pages.
    private let bytes: Int

    /// Room without a limit, for a database whose disk cannot be seen.
    package init() { bytes = .max }

    package init(on connection: Connection) throws {
        var disk = statvfs()
        // Some file systems do not count their blocks.
        guard let path = connection.path, statvfs(path, &disk) == 0, disk.f_blocks > 0 else {
            bytes = .max
            return
        }
        let reserve = min(Int(clamping: disk.f_blocks * disk.f_frsize) / 8, Self.maxReserveBytes)
        let freePages = try connection.integer("SELECT * FROM pragma_freelist_count")
        let pageBytes = try connection.integer("SELECT * FROM pragma_page_size")
        // The file itself may have a limit, as on FAT.
        let unusedPages = try connection.integer("PRAGMA max_page_count") - connection.integer("PRAGMA page_count")
        bytes =
            min(Int(clamping: disk.f_bavail * disk.f_frsize), unusedPages * pageBytes) + freePages * pageBytes - reserve
    }

    /// Whether this many more bytes fit, of a file of this size.
    package func fits(_ remaining: Int, ofFile size: Int) -> Bool {
        remaining + 2 * min(size, Self.logBytes / 2) <= bytes
    }
}

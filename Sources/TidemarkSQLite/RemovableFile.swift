import CLinux
import Glibc
import TidemarkBase
import TidemarkOS

/// Opens a database on a removable disk, which may have no links, owners, modes or shared memory, and may go at any moment.
///
/// One connection has the file to itself until it closes. A new file gets a rollback journal, so it is whole after each commit.
/// One that has a write-ahead log keeps that, and SQLite then indexes it in its own memory.
enum RemovableFile {
    private static let typeOfFAT: Int = 0x4D44
    private static let maxBytesOnFAT: Int = 1 << 32 - 1
    private static let patienceSeconds: Double = 5

    /// Returns the connection, and whether it has made a new database.
    static func open(_ path: String, format: DatabaseFormat) throws -> (connection: Connection, wasCreated: Bool) {
        if Path.status(of: path)?.st_size ?? 0 > 0, !Path.isWritable(path) {
            return (try openToRead(path, format: format), false)
        }
        do throws(SystemError) {
            if try Path.createFile(path, mode: 0o666) { try Path.synchronise(Path.folder(of: path)) }
            guard access(path, W_OK) == 0, access(Path.folder(of: path), W_OK) == 0 else { throw SystemError() }
        } catch {
            throw error.explained(
                .store, "\(path.printable()) cannot be written", remedy: "Check that the disk is not read-only or full."
            )
        }
        let connection = try Connection(path: path)
        connection.isAlwaysDurable = true
        // Closing a connection may write, which must not happen to somebody else's file.
        connection.setCheckpointsOnClose(false)
        try connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        let isBlank = try connection.withPatience(seconds: patienceSeconds) {
            let isBlank = try format.isBlank(connection)
            if isBlank { try connection.execute("PRAGMA page_size = 8192") }
            try connection.execute("PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT")
            return isBlank
        }
        connection.setCheckpointsOnClose(true)
        try connection.execute("PRAGMA cache_size = -16384; PRAGMA secure_delete = ON")
        if tidemark_type_of_file_system(path) == typeOfFAT {
            try connection.execute("PRAGMA max_page_count = \(maxBytesOnFAT / connection.integer("PRAGMA page_size"))")
        }
        if isBlank {
            try format.initialise(connection)
        } else {
            try format.upgrade(connection, logPath: path + "-journal")
        }
        return (connection, isBlank)
    }

    /// SQLite opens a file that it may not write for reading, and then refuses each write.
    private static func openToRead(_ path: String, format: DatabaseFormat) throws -> Connection {
        let connection = try Connection(path: path)
        connection.isAlwaysDurable = true
        connection.setCheckpointsOnClose(false)
        _ = try format.isBlank(connection)
        return connection
    }
}

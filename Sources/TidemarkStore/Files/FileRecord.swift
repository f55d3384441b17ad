import TidemarkBase
import TidemarkSQLite

/// What a store knows of one file, whether or not it has the bytes.
package struct FileRecord: Sendable {
    /// Where the store's copy stands with the hub. The numbers are stored.
    enum Delivery: Int {
        /// The hub may lack it, or has yet to acknowledge a reference to it.
        case unsettled
        /// The hub has it and keeps it, so the cache may drop it.
        case onHub
        /// The hub lacks it, and this store is not to send it.
        case unneeded
    }

    static let columns: String = "hash, noted, size, content, draft, is_damaged, was_on_hub, doubts, progress, problem"

    package let hash: FileHash
    /// When a reference to it last changed.
    package let noted: Instant
    /// Nil until the store has the file, or the hub has named its size.
    package let size: Int?
    /// The number of its bytes in the `ContentTable`, if the store has them all.
    let content: Int?
    /// The number of what has been fetched so far.
    let draft: Int?
    /// Whether its content has failed a check. It is kept until a sound copy replaces it.
    package let isDamaged: Bool
    /// Whether a hub has ever had it.
    package let wasOnHub: Bool
    /// Grows whenever what the hub has said of it stops counting. It starts at the time, so that an answer about a file which
    /// has been removed since does not count for the same file when it is added again.
    let doubts: Int
    /// How many bytes the receiving side has, or nil until the hub has agreed to the transfer.
    package let progress: Int?
    /// Why the last attempt to send or fetch it failed.
    package let problem: String?

    /// Whether the store can give its bytes.
    package var isHere: Bool { content != nil && !isDamaged }

    /// Reads a row of `columns`.
    init(_ row: SQLRow, on connection: Connection) throws {
        func number(_ column: Int) -> Int? { row.isNull(column) ? nil : row.integer(column) }
        guard let hash = FileHash(bytes: row.bytes(0)) else { throw connection.damaged("tm_files has a faulty hash") }
        self.hash = hash
        noted = Instant(microseconds: row.integer(1))
        size = number(2)
        content = number(3)
        draft = number(4)
        isDamaged = row.integer(5) != 0
        wasOnHub = row.integer(6) != 0
        doubts = row.integer(7)
        progress = number(8)
        problem = row.isNull(9) ? nil : row.string(9)
    }
}

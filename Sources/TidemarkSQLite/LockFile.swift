import Glibc
import TidemarkBase
import TidemarkOS

/// The empty file beside a database through which processes take turns and wake each other.
///
/// Each role locks one byte, and the kernel releases it when its holder dies. The database itself cannot serve, since
/// closing any descriptor of it would drop SQLite's own locks.
package final class LockFile: Sendable {
    /// The raw value is the byte that is locked. Other releases lock the same bytes, so never reorder them.
    package enum Role: Int {
        /// Held while waiting for `writer`, so that a busy writer cannot take two turns past one who waits.
        case nextWriter
        case writer
        case daemon
        case sync
        /// Held by a process that has found the database damaged.
        case witnessOfDamage
        /// Held by a daemon that has lost the database's files, and so does nothing more.
        case witnessOfLoss
        /// Held while files are sent and fetched.
        case fileSync

        fileprivate var byte: Range<Int> { rawValue..<rawValue + 1 }

        /// The kernel does not say who holds a role, so a writer signs with a second lock in this range. It starts at the
        /// process's id, and its length is one more than the monotonic clock's seconds.
        fileprivate var signatures: Range<Int> { (rawValue + 1) << 40..<(rawValue + 2) << 40 }
    }

    /// Something that a process does with one stored file. Each locks a byte that follows from the file's hash.
    package enum Use {
        /// Any number may read a file, and the cache keeps it meanwhile.
        case reading(FileHash)
        /// One at a time fetches a file on demand.
        case fetching(FileHash)
        /// One writes a new file, which has only the number of its draft so far.
        case writing(draft: Int)

        fileprivate var byte: Range<Int> {
            let offset =
                switch self {
                case .reading(let hash): 1 << 50 | Int(hash.bytes.sortPrefix >> 16)
                case .fetching(let hash): 2 << 50 | Int(hash.bytes.sortPrefix >> 16)
                case .writing(let draft): 3 << 50 | draft >> 15
                }
            return offset..<offset + 1
        }
    }

    static let suffix: String = "-lock"

    let path: String
    private let database: String
    private let file: Locked<File>

    /// Opens the file of this database. Every instance holds its locks apart, within one process too.
    package init(database: String) throws(TidemarkError) {
        self.database = database
        path = database + Self.suffix
        file = Locked(try Self.open(path))
    }

    /// Whether anyone has this role. It creates nothing.
    package static func isHeld(_ role: Role, database: String) -> Bool {
        rival(in: role.byte, database: database) != nil
    }

    /// Whether anyone is doing this with a file. It creates nothing.
    package static func isHeld(_ use: Use, database: String) -> Bool {
        rival(in: use.byte, database: database) != nil
    }

    /// The process that has signed for this role.
    static func signer(of role: Role, database: String) -> LockHolder? {
        guard let signature = rival(in: role.signatures, database: database),
            let process = Int32(exactly: signature.start - role.signatures.lowerBound)
        else { return nil }
        // The time was rounded down, so the lock was taken by the start of the next second.
        return LockHolder(process: process, heldSeconds: max(monotonicSeconds() - Double(signature.count), 0))
    }

    /// Tells the processes that have the database open that its removal is meant, by giving the file a length.
    static func markAsDestroyed(database: String) {
        truncate(database + suffix, 1)
    }

    var isMarkedAsDestroyed: Bool { (file.current.size ?? 0) > 0 }

    /// Whether the file that it has open is still the one that other processes find.
    var isInPlace: Bool { FileIdentity(of: file.current) == FileIdentity(path: path) }

    /// Takes the role if it is free. If the file was removed or replaced, it moves to the new one, where it has no other role.
    package func take(_ role: Role) throws(TidemarkError) -> Bool {
        if !isInPlace, Path.exists(database) {
            let replacement = try Self.open(path)
            file.with { $0 = replacement }
        }
        return try lock(role.byte)
    }

    /// Says that this is being done for as long as the instance lives. Returns false if another is fetching the file.
    package func take(_ use: Use) throws(TidemarkError) -> Bool {
        guard case .reading = use else { return try lock(use.byte) }
        return try lock(use.byte, isShared: true)
    }

    /// Runs `body` as the writer. `onWait` is called first if that means waiting.
    func holdingWriterRole<Result>(onWait: () -> Void, _ body: () throws -> Result) throws -> Result {
        try waitForWriterRole(onWait: onWait)
        return try signedAsWriter(body)
    }

    /// Runs `body` as the writer, unless that would mean waiting.
    func holdingWriterRoleIfFree(_ body: () throws -> Void) throws {
        if try lock(Role.writer.byte) { try signedAsWriter(body) }
    }

    /// Gives up a role. It does nothing if this instance does not have it.
    package func release(_ role: Role) {
        unlock(role.byte)
    }

    /// Wakes every `CommitWatcher` by touching the file, which needs no room on the disk. The commit stands even if
    /// that fails, and others then see it at their next read.
    func announceCommit() {
        file.with { _ = futimens($0.descriptor, nil) }
    }

    private func waitForWriterRole(onWait: () -> Void) throws {
        if try !lock(Role.nextWriter.byte) {
            onWait()
            try wait(for: .nextWriter)
        }
        defer { release(.nextWriter) }
        if try lock(Role.writer.byte) { return }
        onWait()
        // A process that is stopped here holds up every later writer.
        try signed(as: .nextWriter) { try wait(for: .writer) }
    }

    /// The kernel's wait cannot be ended, so one that may be cancelled asks again and again.
    private func wait(for role: Role) throws {
        let cancellation = Cancellation.current
        while try !lock(role.byte, waits: cancellation == nil) {
            try cancellation?.check()
            pause(seconds: 0.001)
        }
    }

    private func signedAsWriter<Result>(_ body: () throws -> Result) throws -> Result {
        defer { release(.writer) }
        return try signed(as: .writer, body)
    }

    /// Lets other processes see, while `body` runs, that this one has the role and since when.
    private func signed<Result>(as role: Role, _ body: () throws -> Result) throws -> Result {
        let start = role.signatures.lowerBound + Int(getpid())
        try lock(start..<start + 1 + Int(monotonicSeconds()))
        defer { unlock(role.signatures) }
        return try body()
    }

    @discardableResult
    private func lock(_ range: Range<Int>, isShared: Bool = false, waits: Bool = false) throws(TidemarkError) -> Bool {
        let file = file.current
        defer { extendLifetime(file) }
        do {
            return try ByteLocks(descriptor: file.descriptor).take(range, isShared: isShared, waits: waits)
        } catch {
            throw error.explained(.store, "\(path.printable()) cannot be locked", remedy: "Use a local file system.")
        }
    }

    private func unlock(_ range: Range<Int>) {
        file.with { ByteLocks(descriptor: $0.descriptor).release(range) }
    }

    private static func rival(in range: Range<Int>, database: String) -> ByteLocks.Rival? {
        guard let file = try? File(path: database + suffix) else { return nil }
        defer { extendLifetime(file) }
        return ByteLocks(descriptor: file.descriptor).rival(in: range)
    }

    private static func open(_ path: String) throws(TidemarkError) -> File {
        do {
            try Path.createFile(path)
            return try File(path: path, flags: O_RDWR | O_NOFOLLOW)
        } catch {
            throw error.explained(
                .store, "\(path.printable()) cannot be opened",
                remedy: "Check that this user may write the file and its folder.")
        }
    }
}

import TidemarkBase
import TidemarkMerge

/// Which files are to be exchanged with one hub. For the main hub that is the `FileCatalog`.
package protocol FileSchedule {
    func record(of hash: FileHash) throws -> FileRecord?
    /// The next files to offer or send: those that the hub has not been asked about, and then the smallest.
    func nextToSend(limit: Int) throws -> [FileRecord]
    /// The next files to ask for or fetch, in the same order.
    func nextToFetch(limit: Int) throws -> [FileRecord]
    /// The earliest and the latest time at which a file that was put off is to be tried again.
    func retryTimes() throws -> ClosedRange<Instant>?
    /// The hub's latest commit of files that this store has heard of. A hub that lacks it may lack any file.
    func checkpoint() throws -> Checkpoint
}

/// Writes what one hub has said of files into their schedule. For the main hub that is the `FileLedger`.
package protocol FileScheduleWriter {
    func noteOnHub(_ file: FileRecord) throws
    /// Notes that the hub lacks a file, and that this store is not to send it.
    func noteUnneeded(_ file: FileRecord) throws
    /// Notes how much of a file the hub has, so that the rest is sent from there.
    func noteSent(_ bytes: Int, of file: FileRecord) throws
    /// Notes how much of a file the store has.
    func noteFetched(_ bytes: Int, of file: FileRecord) throws
    /// Leaves a file alone until a time. A problem is for the status, and replaces the one before.
    func putOff(_ file: FileRecord, until time: Instant, problem: String?) throws
    /// Makes the files that were put off due again, but for those that wait until a time in this range.
    func retry(except waiting: Range<Instant>?) throws
    /// Forgets all that the hub has said, for one that may lack any file.
    func startOver() throws
    func save(_ checkpoint: Checkpoint) throws
}

import TidemarkBase
import TidemarkProtocol
import TidemarkStore

/// One direction in which files move. It chooses the next parts from what the store says, and writes there what the hub
/// answers. So a transfer resumes after a restart just as it goes on after a reply.
protocol FileLane: AnyObject {
    var operation: FileRequest.Operation { get }
    var state: FileLaneState { get set }

    /// Whether any file waits for this lane.
    func hasWork(in schedule: any FileSchedule) throws -> Bool
    /// Adds the next parts, and returns the files whose bytes it found damaged.
    func fill(_ builder: inout FileMessageBuilder) throws -> [FileRecord]
    func record(_ answered: AnsweredPart, in recorder: FileRecorder) throws
}

/// How a lane's link has behaved, and what it has moved.
struct FileLaneState {
    private static let maxSetbacks: Int = 3

    var pacer: ChunkPacer = ChunkPacer()
    /// What has stopped the lane for this pass.
    var fault: SyncFault?
    /// The bytes by which transfers have advanced, and the files that have become whole.
    private(set) var bytes: Int = 0
    private(set) var files: Int = 0
    private var setbacks: [FileHash: Int] = [:]

    mutating func noteAdvance(by count: Int) { bytes += count }

    mutating func noteWhole(_ hash: FileHash, after count: Int) {
        bytes += count
        files += 1
        setbacks[hash] = nil
    }

    /// Counts a transfer that has had to go back, and returns whether it may go on.
    mutating func survivesSetback(of hash: FileHash) -> Bool {
        let count = setbacks[hash, default: 0] + 1
        setbacks[hash] = count < Self.maxSetbacks ? count : nil
        return count < Self.maxSetbacks
    }
}

/// One part of a request, with all that the reply says of it.
struct AnsweredPart {
    let file: FileRecord
    let part: FileRequest.Part
    let answer: FileReply.Answer
    /// In a download, the bytes that came.
    let bytes: Bytes
    let maxFileBytes: Int?

    var completesDownload: Bool { answer.length > 0 && part.offset + answer.length == answer.size }
}

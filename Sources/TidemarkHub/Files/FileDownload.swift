import TidemarkBase
import TidemarkProtocol

/// Answers each part of one download with the bytes that it asks for.
struct FileDownload {
    /// The files in which it has met a damaged chunk, with the numbers of their contents.
    private(set) var damaged: [(hash: FileHash, content: Int)] = []

    private let request: FileRequest
    private var bytes: [UInt8] = []

    init(_ request: FileRequest) { self.request = request }

    mutating func answer(from shelf: HubShelf, through gate: inout FileGate, into reply: inout FileReply) throws {
        bytes.reserveCapacity(request.parts.reduce(0) { $0 + $1.length })
        for part in request.parts {
            let refusal = try gate.refusal(toShow: part)
            reply.answers.append(try refusal.map { FileReply.Answer($0) } ?? read(part, from: shelf))
        }
        reply.bytes = Bytes(bytes)
    }

    private mutating func read(_ part: FileRequest.Part, from shelf: HubShelf) throws -> FileReply.Answer {
        guard let entry = try shelf.entry(of: part.hash) else { return FileReply.Answer(.absent) }
        guard !entry.isDamaged else { return FileReply.Answer(.damaged) }
        let range = (part.offset..<part.offset + part.length).clamped(to: 0..<max(entry.size, 0))
        guard try shelf.contents.read(range, of: entry.content, into: &bytes) else {
            damaged.append((part.hash, entry.content))
            return FileReply.Answer(.damaged)
        }
        return FileReply.Answer(.stored, size: entry.size, length: range.count)
    }
}

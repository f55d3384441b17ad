import TidemarkBase
import TidemarkContent
import TidemarkOS
import TidemarkProtocol
import TidemarkSQLite

/// Answers each part of one upload, and takes the bytes of the files that the space lacks and refers to.
struct FileUpload {
    let request: FileRequest
    /// Tells the unfinished uploads of one device from all others.
    let sender: String
    let maxFileBytes: Int
    let environment: Environment

    /// Whether it only asks which files the hub wants, so that it needs no write.
    var onlyOffers: Bool { request.parts.allSatisfy { $0.length == 0 && $0.size > 0 } }

    /// Whether it may make a file whole. The sender relies on that, so it must reach the disk.
    var mayComplete: Bool { request.parts.contains(where: \.isLast) }

    /// The space must be open for writing, unless the upload only offers.
    func answer(in space: any SpaceReader, through gate: inout FileGate, into reply: inout FileReply) throws {
        let shelf = HubShelf(tables: space.tables)
        let room = try space.room()
        var hasCompleted = false
        var rest = request.bytes
        for part in request.parts {
            let bytes = rest.slice(0..<part.length)
            rest = rest.slice(from: part.length)
            if let code = try reasonNotToTake(part, in: space, through: &gate) {
                reply.answers.append(FileReply.Answer(code))
                if code == .tooLarge { reply.maxFileBytes = maxFileBytes }
                continue
            }
            let answer = try take(bytes, of: part, onto: shelf, within: room)
            hasCompleted = hasCompleted || answer.code == .stored
            reply.answers.append(answer)
        }
        if hasCompleted { reply.head = try shelf.commit(token: environment.random()) }
    }

    private func reasonNotToTake(_ part: FileRequest.Part, in space: any SpaceReader, through gate: inout FileGate)
        throws
        -> FileReply.Code?
    {
        let maySend = gate.maySend
        if !maySend, let refusal = try gate.refusal(toShow: part) { return refusal }
        if let entry = try HubShelf(tables: space.tables).entry(of: part.hash), !entry.isDamaged { return .stored }
        guard try FileReferences(in: space).hasAny(to: part.hash) else { return .unreferenced }
        guard maySend else { return .forbidden }
        return part.size > maxFileBytes ? .tooLarge : nil
    }

    private func take(_ bytes: Bytes, of part: FileRequest.Part, onto shelf: HubShelf, within room: DiskRoom) throws
        -> FileReply.Answer
    {
        let draft = try shelf.draft(of: part.hash, from: sender)
        let draftBytes = try shelf.contents.size(ofDraft: draft)
        // A draft that is not shorter than the file was begun under another size, and gives way to the first part.
        let received = draftBytes < part.size ? draftBytes : 0
        guard room.fits(part.size - received, ofFile: part.size) else { return FileReply.Answer(.noRoom) }
        guard !bytes.isEmpty || part.size == 0 else { return FileReply.Answer(.wanted, offset: received) }
        let receiver = ContentReceiver(into: shelf.contents, at: environment.now(), random: environment.random)
        switch try receiver.receive(bytes, at: part.offset, of: part.hash, size: part.size, continuing: draft) {
        case .incomplete(let number, let received):
            if let number, number != draft { try shelf.note(draft: number, of: part.hash, from: sender) }
            return FileReply.Answer(.wanted, offset: received)
        case .complete(let content):
            try shelf.place(content, size: part.size, as: part.hash)
            return FileReply.Answer(.stored)
        case .mismatch:
            return FileReply.Answer(.mismatch)
        }
    }
}

import TidemarkBase
import TidemarkProtocol
import TidemarkStore

/// A request about files, with what the store knew of each when it was made.
package struct FileMessage: Sendable {
    package let request: FileRequest
    package let path: String
    package let body: Bytes
    /// One for each part.
    let files: [FileRecord]
    /// How much of its budget it uses.
    let weight: Int

    /// Whether it carries or asks for a part of one file, and more of that follows.
    var mayHaveSequel: Bool {
        files.count == 1 && request.parts[0].length > 0 && request.parts[0].end < files[0].size ?? 0
    }

    /// Its weight without the bytes that were asked for and did not come.
    func weight(answeredBy reply: FileReply) -> Int {
        let lengths = request.parts.reduce(0) { $0 + $1.length }
        return weight - lengths + request.bytes.count + reply.bytes.count
    }

    /// Whether all of its first part has been taken or given.
    func wentWhole(by reply: FileReply) -> Bool {
        guard !reply.isRestored, let part = request.parts.first, let answer = reply.answers.first else { return false }
        return request.operation == .upload ? answer.offset == part.end : answer.length == part.length
    }

    func parts(answeredBy reply: FileReply) -> [AnsweredPart] {
        guard !reply.isRestored else { return [] }
        var start = 0
        return reply.answers.enumerated().map { index, answer in
            defer { start += answer.length }
            return AnsweredPart(
                file: files[index], part: request.parts[index], answer: answer,
                bytes: reply.bytes.slice(start..<start + answer.length), maxFileBytes: reply.maxFileBytes)
        }
    }
}

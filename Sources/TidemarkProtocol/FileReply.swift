import TidemarkBase
import TidemarkMerge

/// What a hub answers to a `FileRequest`. This is the one place that encodes and decodes it.
package struct FileReply: Sendable {
    /// How the hub stands to a file. The raw values travel.
    package enum Code: String, Sendable {
        /// It has the whole file.
        case stored
        /// It takes the file, from the answer's offset on.
        case wanted
        /// Nothing on the hub refers to the file, so it does not take it.
        case unreferenced
        case tooLarge
        case noRoom
        /// The bytes did not match the hash. The hub has dropped them, and takes the file again from its start.
        case mismatch
        /// The token may not send the file, or may not fetch it.
        case forbidden
        /// The file has not reached the hub.
        case absent
        /// The hub's copy has failed a check, so it takes the file again.
        case damaged
        /// The request has cost as much as one may. The replica asks again.
        case postponed
        /// A later hub has a further answer.
        case unknown
    }

    package struct Answer: Sendable {
        package let code: Code
        /// In a download, the whole file's size, and how many of its bytes the reply has.
        package var size: Int = 0
        package var length: Int = 0
        /// In an upload, how many bytes the hub has.
        package var offset: Int = 0

        package init(_ code: Code, size: Int = 0, length: Int = 0, offset: Int = 0) {
            self.code = code
            self.size = size
            self.length = length
            self.offset = offset
        }
    }

    /// The space's latest commit of files.
    package var head: Checkpoint
    /// Whether the hub lacks the request's checkpoint, and so may lack any file. It has then done nothing else.
    package var isRestored: Bool = false
    /// The hub's limit on a file, if an answer is `tooLarge`.
    package var maxFileBytes: Int?
    /// One for each part of the request, in its order.
    package var answers: [Answer] = []
    /// In a download, the bytes of the parts, one after another.
    package var bytes: Bytes = ""

    package init(head: Checkpoint) { self.head = head }

    /// What a hub that keeps no files would answer to a download.
    package init(lackingAllOf request: FileRequest) {
        head = .start
        isRestored = request.checkpoint != .start
        answers = isRestored ? [] : request.parts.map { _ in Answer(.absent) }
    }

    package func encoded() throws(Wire.Fault) -> Bytes {
        var header = HeaderWriter(capabilities: [])
        header.add("head", JSONValue(head))
        if isRestored { header.add("restored", true) }
        header.add("maxFile", number: maxFileBytes)
        header.add("answers", list: answers.map(\.json))
        return try Wire.pack(header: header.json, objects: bytes, level: FileRequest.compressionLevel)
    }

    /// Throws unless it answers each part of the request, with no more bytes than were asked for.
    package init(decoding body: Bytes, answering request: FileRequest) throws(Wire.Fault) {
        let (header, bytes) = try Wire.unpack(body)
        self.bytes = bytes
        head = try header.required("head", \.checkpoint)
        isRestored = try header.flag("restored")
        maxFileBytes = try header.optional("maxFile", \.natural)
        answers = try header.list("answers", Answer.init(json:))
        if isRestored, request.checkpoint != .start { return }
        let fitsParts = zip(answers, request.parts).allSatisfy { answer, part in
            guard answer.code == .stored, request.operation == .download else {
                return answer.length == 0 && answer.offset <= part.size
            }
            return answer.length == min(part.length, max(answer.size - part.offset, 0))
        }
        let makesHeadway = answers.first?.code != .postponed
        guard !isRestored, answers.count == request.parts.count, fitsParts, makesHeadway,
            answers.reduce(0, { $0 + $1.length }) == bytes.count
        else { throw .malformed("it does not answer the request") }
    }
}

extension FileReply.Answer {
    fileprivate var json: JSONValue {
        var members = HeaderWriter(capabilities: [])
        members.add("code", JSONValue(code.rawValue))
        members.add(nonzero: ["size": size, "length": length, "offset": offset])
        return members.json
    }

    fileprivate init?(json: JSONValue) {
        do {
            let members = try Header(nested: json)
            self.init(
                FileReply.Code(rawValue: try members.required("code", \.string)) ?? .unknown,
                size: try members.count("size"), length: try members.count("length"),
                offset: try members.count("offset"))
        } catch {
            return nil
        }
    }
}

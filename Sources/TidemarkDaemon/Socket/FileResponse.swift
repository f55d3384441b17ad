import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkService
import TidemarkStore

/// The answer to one `GET` of a file, by sections 13 and 14 of RFC 9110.
///
/// Any device may have chosen the file's bytes, type and name. So a browser is told to run nothing, and to show only pictures,
/// sound, video and plain text.
struct FileResponse: Sendable {
    let file: StoredFile
    /// Nil for the whole file.
    private let range: Range<Int>?

    /// Throws the response if the request's conditions or its range leave nothing to send.
    init(of file: StoredFile, to request: HTTPRequest) throws {
        self.file = file
        let tag = EntityTags.tag(of: file.reference)
        let tags = EntityTags(of: request)
        guard tags.meetsIfMatch(tag) else {
            throw TidemarkError(.precondition, "The file has changed since it was read.")
        }
        guard tags.meetsIfNoneMatch(tag) else { throw HTTPResponse(status: 304).adding("ETag", tag) }
        let isSameFile = request.headers["if-range"].map { $0.trimmed == tag } ?? true
        let size = file.reference.size
        range = isSameFile ? request.headers["range"].flatMap { Self.range(in: $0, ofSize: size) } : nil
        if let range, range.isEmpty {
            let reason = "The file has \(size.counting("byte")). Ask for a range that starts within them."
            throw HTTPResponse.problem(416, reason).adding("Content-Range", "bytes */\(size)")
        }
    }

    /// Whether the store has the file, and the first chunk to send is sound.
    func isReadable() throws -> Bool {
        guard try file.isHere() else { return false }
        do {
            _ = try file.chunk(from: range?.lowerBound ?? 0)
            return true
        } catch {
            guard try !file.isHere() else { throw error }
            return false
        }
    }

    func streamed(on pool: WorkerPool, spoolFolder: String?) -> HTTPResponse {
        file.noteUse()
        let reference = file.reference
        let sent = range ?? 0..<reference.size
        let offset = Locked(sent.lowerBound)
        let stream = HTTPStream(on: pool, length: sent.count) { [file] in
            let start = offset.current
            guard start < sent.upperBound else { return nil }
            let chunk = try file.chunk(from: start)
            let piece = chunk.slice(0..<min(chunk.count, sent.upperBound - start))
            offset.with { $0 += piece.count }
            return [try SpooledBody.holding(piece, folder: spoolFolder)]
        }
        let type = FileLabel.isMediaType(reference.type) ? reference.type : FileLabel.unknownType
        let response = HTTPResponse(status: range == nil ? 200 : 206, type: type, content: .stream(stream))
            .adding("ETag", EntityTags.tag(of: reference))
            .adding("Accept-Ranges", "bytes")
            .adding("Cache-Control", "no-cache")
            .adding("Content-Disposition", Self.disposition(type: type, name: reference.name))
            .adding("Content-Security-Policy", "sandbox; default-src 'none'")
            .adding("X-Content-Type-Options", "nosniff")
        guard let range else { return response }
        return response.adding("Content-Range", "bytes \(range.lowerBound)-\(range.upperBound - 1)/\(reference.size)")
    }

    /// The one range that a header asks for, which is empty if it lies past the end. Any other header is ignored.
    private static func range(in header: String, ofSize size: Int) -> Range<Int>? {
        let unit = "bytes="
        guard header.lowercased().hasPrefix(unit) else { return nil }
        let bounds = header.dropFirst(unit.count).split(separator: "-", omittingEmptySubsequences: false)
            .map { String($0).trimmed }
        guard bounds.count == 2, bounds.joined().utf8.allSatisfy(\.isDigit) else { return nil }
        // A number with too many digits lies past the end of any file.
        let numbers = bounds.map { $0.isEmpty ? nil : Int($0) ?? .max }
        guard let first = numbers[0] else { return numbers[1].map { max(size - $0, 0)..<size } }
        let last = numbers[1] ?? .max
        guard first <= last else { return nil }
        return min(first, size)..<(last < size ? last + 1 : size)
    }

    private static func disposition(type: String, name: String?) -> String {
        let essence = FileLabel.essence(of: type)
        let isMedia = ["image/", "audio/", "video/"].contains(where: essence.hasPrefix) && !essence.contains("xml")
        let manner = isMedia || essence == "text/plain" ? "inline" : "attachment"
        guard let name, !name.isEmpty else { return manner }
        return "\(manner); filename*=UTF-8''\(String(name.unicodeScalars.prefix(200)).percentEscaped)"
    }
}

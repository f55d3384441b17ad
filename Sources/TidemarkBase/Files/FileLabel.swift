/// The media type and the name that a new reference gets.
package struct FileLabel: Sendable {
    package static let unknownType: String = "application/octet-stream"

    private static let maxBytes: Int = 255

    private static let typesByExtension: [String: String] = [
        "jpg": "image/jpeg", "jpeg": "image/jpeg", "png": "image/png", "gif": "image/gif", "webp": "image/webp",
        "heic": "image/heic", "avif": "image/avif", "tif": "image/tiff", "tiff": "image/tiff", "bmp": "image/bmp",
        "svg": "image/svg+xml", "mp4": "video/mp4", "m4v": "video/mp4", "mov": "video/quicktime", "webm": "video/webm",
        "mkv": "video/x-matroska", "avi": "video/x-msvideo", "mp3": "audio/mpeg", "m4a": "audio/mp4",
        "ogg": "audio/ogg", "opus": "audio/ogg", "wav": "audio/wav", "flac": "audio/flac", "pdf": "application/pdf",
        "json": "application/json", "xml": "application/xml", "zip": "application/zip", "gz": "application/gzip",
        "txt": "text/plain", "csv": "text/csv", "md": "text/markdown", "html": "text/html", "htm": "text/html",
    ]

    package let type: String
    package let name: String?

    /// Without a type, it takes the one that the name's extension stands for.
    package init(type: String?, name: String?) throws(TidemarkError) {
        if let type, !Self.isMediaType(type) {
            throw TidemarkError(.usage, "\(type.quoted) is no media type. Write it like image/jpeg.")
        }
        if let name, name.utf8.count > Self.maxBytes {
            throw TidemarkError(.usage, "The name \(name.quoted) is longer than \(Self.maxBytes) bytes. Shorten it.")
        }
        let ending = name?.split(separator: ".").dropFirst().last?.lowercased()
        self.type = type ?? Self.typesByExtension[ending ?? ""] ?? Self.unknownType
        self.name = name
    }

    /// Whether a text is a type and a subtype, perhaps with parameters, and is safe in a header.
    package static func isMediaType(_ text: String) -> Bool {
        guard text.utf8.count <= maxBytes, text.utf8.allSatisfy({ (0x20..<0x7F).contains($0) }) else { return false }
        // A browser goes by the last of several types, so a comma could hide one.
        guard !text.contains(",") else { return false }
        let parts = essence(of: text).split(separator: "/", omittingEmptySubsequences: false)
        return parts.count == 2
            && parts.allSatisfy { part in
                !part.isEmpty && part.allSatisfy { $0.isLetter || $0.isNumber || "!#$&^_.+-".contains($0) }
            }
    }

    /// A media type in lower case, without its parameters.
    package static func essence(of type: String) -> String { String(type.prefix { $0 != ";" }).trimmed.lowercased() }
}

import Glibc
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkService

/// The pages beside the routes: those in a program's own folder, or else the built-in one.
struct WebPages: Sendable {
    private static let pieceBytes: Int = 64 << 10
    private static let typesByExtension: [Substring: String] = [
        "html": "text/html; charset=utf-8", "js": "text/javascript; charset=utf-8",
        "mjs": "text/javascript; charset=utf-8",
        "css": "text/css; charset=utf-8", "wasm": "application/wasm", "ico": "image/x-icon", "woff2": "font/woff2",
        "woff": "font/woff",
    ]
    private static let builtIn: [String: [UInt8]] = [
        "index.html": PackageResources.index_html, "style.css": PackageResources.style_css,
        "app.js": PackageResources.app_js,
        "parts.js": PackageResources.parts_js, "table.js": PackageResources.table_js,
        "object.js": PackageResources.object_js,
        "lists.js": PackageResources.lists_js,
    ]

    let folder: String?
    private let pool: WorkerPool = WorkerPool(name: "tidemark.web", width: 2)

    func route(_ request: HTTPRequest) throws -> HTTPRoute {
        guard request.method == "GET" else { throw HTTPResponse.notAllowed("GET") }
        let segments = request.path.last == "" ? request.path.dropLast() + ["index.html"] : request.path
        return .answering(on: pool) { _ in
            try (folder.map { try file(at: segments, in: $0) } ?? builtInFile(at: segments))
                .adding("Cache-Control", "no-cache")
                .adding("X-Content-Type-Options", "nosniff")
                .adding("X-Frame-Options", "SAMEORIGIN")
                .adding("Referrer-Policy", "same-origin")
        }
    }

    private func builtInFile(at segments: [String]) throws -> HTTPResponse {
        guard segments.count == 1, let bytes = Self.builtIn[segments[0]] else { throw Self.notFound }
        return HTTPResponse(type: Self.type(of: segments[0]), body: Bytes(bytes))
            .adding(
                "Content-Security-Policy",
                "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'")
    }

    /// No path leads out of the folder, through a link either, nor to a hidden file.
    private func file(at segments: [String], in folder: String) throws -> HTTPResponse {
        guard
            segments.allSatisfy({
                $0.utf8.first != UInt8(ascii: ".") && !$0.isEmpty && !$0.utf8.contains { $0 == 0 || $0 == "/" }
            })
        else {
            throw Self.notFound
        }
        let path = ([folder] + segments).joined(separator: "/")
        if Path.isFolder(path) {
            return HTTPResponse(status: 308).adding(
                "Location", "/" + segments.map(\.percentEscaped).joined(separator: "/") + "/")
        }
        guard let file = try? File(path: path, flags: O_RDONLY | O_NONBLOCK), let size = file.size,
            Path.resolved("/proc/self/fd/\(file.descriptor)").utf8.starts(with: (Path.resolved(folder) + "/").utf8)
        else { throw Self.notFound }
        let offset = Locked(0)
        let stream = HTTPStream(on: pool, length: size) {
            let start = offset.current
            guard start < size else { return nil }
            let piece = try file.read(upTo: min(Self.pieceBytes, size - start), at: start)
            guard !piece.isEmpty else {
                throw TidemarkError(.invalidData, "\(path.printable()) shrank while it was sent.")
            }
            offset.with { $0 += piece.count }
            return [try SpooledBody.holding(piece, folder: nil)]
        }
        return HTTPResponse(type: Self.type(of: Path.name(of: path)), content: .stream(stream))
    }

    private static var notFound: HTTPResponse { .problem(404, "There is no such page, or the daemon may not read it.") }

    private static func type(of name: String) -> String {
        let ending = name.lowercased().split(separator: ".").last ?? ""
        return typesByExtension[ending] ?? (try? FileLabel(type: nil, name: name).type) ?? FileLabel.unknownType
    }
}

import TidemarkCore
import TidemarkOS

/// A response body that is made in one go, and waits for its client in a scratch file if it is large. So a slow client
/// keeps neither memory nor a transaction.
package struct SpooledBody {
    private static let mostInMemory: Int = 128 << 10

    private let folder: String
    private var memory: [UInt8] = []
    private var file: File?

    package init(folder: String?) { self.folder = folder ?? Path.temporaryFolder }

    package mutating func append(_ piece: Bytes) throws(TidemarkError) {
        memory.append(bytes: piece)
        guard file != nil || memory.count > Self.mostInMemory else { return }
        do {
            if file == nil { file = try File.scratch(in: folder) }
            try file?.write(Bytes(exchange(&memory, with: [])))
        } catch {
            throw error.explained(.store, "The response cannot be kept in \(folder)", remedy: "Check that folder.")
        }
    }

    package func response(status: Int = 200, type: String) -> HTTPResponse {
        HTTPResponse(status: status, type: type, content: file.map(HTTPResponse.Content.file) ?? .bytes(Bytes(memory)))
    }
}

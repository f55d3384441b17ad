import TidemarkBase
import TidemarkHub
import TidemarkProtocol

/// The input is the header of a message about files, a zero byte, and its bytes. Whatever a hub takes as a request, its answer
/// is one that the replica takes. No reply and no reference traps.
func files(_ input: Bytes) throws {
    let end = input.offset(of: 0) ?? input.count
    guard JSONScanner.isCanonical(input.slice(0..<end)) else { return }
    let header = JSONValue(canonical: input.slice(0..<end))
    if let reference = FileReference(header) { precondition(FileReference(reference.json) == reference) }
    let body = try Wire.pack(header: header, objects: input.slice(from: min(end + 1, input.count)))
    for operation in FileRequest.Operation.allCases {
        guard let request = try? FileRequest(operation, decoding: body) else { continue }
        _ = try? FileReply(decoding: body, answering: request)
        let hub = Hub(storage: try SQLiteStorage(path: nil))
        _ = try FileReply(decoding: FileHub(of: hub).answer(request, space: "default").encoded(), answering: request)
    }
}

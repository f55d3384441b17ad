import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

/// Bytes that do not compress.
func noise(_ count: Int, seed: Int = 1) -> Data {
    var random = SeededRandom(seed)
    let words = (0..<count / 8 + 1).map { _ in random.next() }
    return words.withUnsafeBytes { Data($0.prefix(count)) }
}

extension Fleet {
    func answer(_ request: FileRequest, with grant: Grant? = nil) throws -> FileReply {
        try FileHub(of: hub).answer(request, space: "default", grant: grant)
    }

    func answer(_ message: FileMessage, with grant: Grant? = nil) throws -> HubResponse {
        let request = try FileRequest(message.request.operation, decoding: message.body)
        return HubResponse(status: 200, body: try answer(request, with: grant).encoded())
    }

    /// The bytes of files that the hub has, whole or not, once it has collected.
    func fileBytes() throws -> Int {
        try FileHub(of: hub).collection(of: "default").run()
        return try storage.database.read { try $0.integer("SELECT total(length(bytes)) FROM tidemark_chunks") }
    }

    func pass(hours: Int) { world.advance(seconds: hours * 3600) }
}

extension Device {
    typealias FileNetwork = (FileMessage) throws -> Result<HubResponse, SyncFault>

    /// Sets the property `photo`, and creates the object if need be.
    @discardableResult
    func attach(_ data: Data, to id: String = "x", of entity: String = "e", name: String? = nil) throws -> FileReference
    {
        if try get(entity, id) == nil { try put(entity, id) }
        return try FileService(container).attach(
            FileSource(Bytes(Array(data)), named: "the photo"), to: Self.photo(of: id, entity),
            label: FileLabel(type: nil, name: name), if: nil
        ).reference
    }

    /// The bytes behind the property `photo`, or nil if the store lacks them.
    func photo(of id: String = "x", _ entity: String = "e") throws -> Data? {
        let reference = try FileService(container).file(at: Self.photo(of: id, entity)).reference
        return try container.files.contains(reference) ? container.files.reader(for: reference).data() : nil
    }

    func fileSync(_ goal: FileSync.Goal = .sendingAndFetching) -> FileSync {
        FileSync(store: store, space: "default", goal: goal)
    }

    /// Runs a pass over the files. `network` carries each message, and may do what it likes around that.
    @discardableResult
    func syncFiles(with given: FileSync? = nil, over network: FileNetwork? = nil) throws -> SyncFault? {
        let files = given ?? fileSync()
        do {
            try files.begin()
            while let message = try files.nextMessage() {
                try files.prepareSequel(of: message)
                let result = try network?(message) ?? .success(fleet.answer(message, with: grant))
                try files.receive(result, for: message, afterSeconds: 0.01).store()
            }
            return try files.conclude()
        } catch let fault as SyncFault {
            return try files.conclude(interruptedBy: fault)
        }
    }

    func syncAll(_ goal: FileSync.Goal = .sendingAndFetching) throws {
        try sync()
        try syncFiles(with: fileSync(goal))
    }

    /// The bytes of files that the store has, whole or not, once it has collected.
    func fileBytes() throws -> Int {
        try FileCollector(in: store).collect()
        return try store.database.read { try $0.integer("SELECT total(length(bytes)) FROM tm_chunks") }
    }

    private static func photo(of id: String, _ entity: String) -> FileService.Place {
        FileService.Place(ObjectID(entity: entity, id: id), property: "photo")
    }
}

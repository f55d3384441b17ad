import Foundation
import Testing
import Tidemark
import TidemarkOS
import TidemarkStore
import TidemarkSync

final class Snap: ManagedObject {
    @Attribute var image: FileReference?
}

@Suite struct FileLibraryTests {
    let data = noise(2_500_000)

    @Test(arguments: Storage.allCases) @MainActor
    func aFileIsWrittenAndReadInPieces(storage: Storage) async throws {
        let scratch = try Scratch()
        let container = try storage.container(for: [Snap.self], in: scratch)
        let writer = try container.files.writer(name: "clip.MP4")
        for start in stride(from: 0, to: data.count, by: 700_001) {
            try writer.write(data[start..<min(start + 700_001, data.count)])
        }
        let reference = try writer.finish()
        #expect(reference.type == "video/mp4" && reference.size == data.count)
        #expect(failure { try writer.write(data) }.contains("Begin a new one"))
        try await container.performBackgroundTask { context in
            Snap(context: context).image = reference
            try context.save()
        }
        let saved = try #require(container.viewContext.fetch(FetchRequest<Snap>()).first?.image)
        let reader = try container.files.reader(for: saved)
        var read = Data()
        for try await piece in reader { read += piece }
        #expect(read == data && saved == reference)
        #expect(
            try reader.data(in: 131_000..<1_200_000) == data[131_000..<1_200_000]
                && reader.data(in: 9_000_000..<9_000_001).isEmpty)
        #expect(try JSONDecoder().decode(FileReference.self, from: JSONEncoder().encode(saved)) == saved)
    }

    @Test func whatIsNeverFinishedOrNeverSavedGoes() throws {
        let fleet = try Fleet()
        let device = try fleet.device()
        try device.container.files.writer().write(data)
        #expect(try device.fileBytes() == 0)
        _ = try device.container.files.add(data)
        #expect(try device.fileBytes() == data.count)
        fleet.pass(hours: 25)
        #expect(try device.fileBytes() == 0)
    }

    @Test func aFileIsFetchedOnDemandAndKeptWhileItIsOpen() async throws {
        let scratch = try Scratch()
        var configuration = SyncConfiguration(hub: try scratch.startHub().url)
        configuration.fetchesFilesOnDemand = true
        configuration.fileCacheBytes = 0
        let container = try Storage.disk.container(for: [Snap.self], in: scratch)
        try data.write(to: scratch.url("clip.mp4"))
        let reference = try container.files.add(contentsOf: scratch.url("clip.mp4"))
        try await container.performBackgroundTask { context in
            Snap(context: context).image = reference
            try context.save()
        }
        #expect(try await container.sync(configuration).filesSent == 1)
        #expect(failure { _ = try container.files.reader(for: reference) }.contains("is not on this device"))
        var reader: FileReader? = try await container.fetchFile(reference, configuration: configuration)
        try await container.sync(configuration)
        #expect(try reader.take()?.data() == data)
        try await container.sync(configuration)
        #expect(try !container.files.contains(reference))
    }

    @Test(arguments: ["grows", "shrinks", "is rewritten"])
    func aFileThatChangesWhileItIsReadIsRefused(change: String) throws {
        let scratch = try Scratch()
        try noise(9_000_000).write(to: scratch.url("clip"))
        try FileManager.default.setAttributes(
            [.modificationDate: Date(timeIntervalSince1970: 1000)], ofItemAtPath: scratch.path("clip"))
        let device = try Fleet().device()
        let handle = try FileHandle(forWritingTo: scratch.url("clip"))
        let message = failure {
            _ = try NewFile(reading: FileSource(path: scratch.path("clip")), into: device.store) { _ in
                if change == "is rewritten" { return handle.write(Data("new".utf8)) }
                handle.truncateFile(atOffset: change == "grows" ? 9_000_001 : 8_000_000)
            }
        }
        #expect(try message.contains("changed while it was being read") && device.fileBytes() == 0)
    }

    @Test func partsFollowTheSpeedOfTheLinkAndShrinkWhereItIsCut() {
        var pacer = ChunkPacer()
        for _ in 0..<6 { pacer.succeeded(withBytes: pacer.bytes, inSeconds: Double(pacer.bytes) / 100_000) }
        #expect((39_000...41_000).contains(pacer.bytes))
        for _ in 0..<6 { pacer.succeeded(withBytes: pacer.bytes, inSeconds: 0.001) }
        #expect(pacer.bytes == 896 << 10)
        pacer.wasCut()
        pacer.succeeded(withBytes: 800_000, inSeconds: 0.001)
        pacer.wasCut()
        #expect(pacer.bytes == 50_000)
    }
}

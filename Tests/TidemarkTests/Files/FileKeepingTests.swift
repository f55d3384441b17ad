import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

/// Which files are sent, kept, cached and collected, and what happens to those that cannot move.
@Suite struct FileKeepingTests {
    let fleet: Fleet
    let a: Device
    let b: Device
    let x = noise(300_000, seed: 1)
    let y = noise(200_000, seed: 2)

    init() throws {
        fleet = try Fleet()
        (a, b) = (try fleet.device(), try fleet.device())
    }

    @Test(arguments: [0, 1, 131_072, 131_073, 2_200_000])
    func equalContentIsStoredAndSentOnce(size: Int) throws {
        let data = noise(size)
        try a.attach(data, to: "1")
        try a.attach(data, to: "2")
        try b.attach(data, to: "3")
        var sent = 0
        for device in [a, b] {
            try device.sync()
            try device.syncFiles { message in
                let response = try fleet.answer(message)
                sent +=
                    message.request.bytes.count
                    + (try FileReply(decoding: response.body, answering: message.request).bytes.count)
                return .success(response)
            }
            #expect(try device.fileBytes() == size && device.container.status().state == .synced)
        }
        #expect(try sent == size && fleet.fileBytes() == size && b.photo(of: "1") == data)
    }

    @Test func aTransferResumesAfterARestart() throws {
        try a.attach(x)
        for device in [a, b] {
            try device.sync()
            var moved = 0
            // Each pass is a new one, and gets only as far as its first bytes.
            while try device.container.status().files != fleet.device().container.status().files {
                let before = moved
                try device.syncFiles { message in
                    guard moved == before else { return .failure(SyncFault(.passing, "gone")) }
                    moved += message.request.parts.reduce(0) { $0 + $1.length }
                    return .success(try fleet.answer(message))
                }
            }
            #expect(moved == x.count)
        }
        #expect(try b.photo() == x)
    }

    @Test func aFileGoesADayAfterItsLastReference() throws {
        try a.attach(x)
        try a.attach(y, to: "deleted")
        try a.syncAll()
        try a.put("e", "x", ["photo": .null])
        try a.delete("e", "deleted")
        try a.syncAll()
        fleet.pass(hours: 23)
        #expect(try a.fileBytes() == x.count + y.count)
        fleet.pass(hours: 2)
        #expect(try a.fileBytes() == y.count)
        fleet.pass(hours: 29 * 24)
        #expect(try fleet.fileBytes() == x.count + y.count)
        fleet.pass(hours: 24)
        #expect(try fleet.fileBytes() == y.count)
    }

    @Test func anUndoBringsBackAFileThatOnlyTheHistoryKept() throws {
        try a.attach(x)
        try a.syncAll()
        try a.attach(y)
        try a.syncAll()
        fleet.pass(hours: 10 * 24)
        #expect(try a.fileBytes() == y.count && fleet.fileBytes() == x.count + y.count)
        #expect(try a.undoLatest().reverted == 1)
        try a.syncAll()
        #expect(try a.photo() == x)
    }

    @Test func erasingRemovesTheFilesAtOnceUnlessAnotherRefersToThem() throws {
        try a.attach(noise(50_000, seed: 3))
        try a.syncAll()
        try b.syncAll()
        try a.attach(x)
        try a.attach(y, to: "shared")
        try a.attach(y, to: "kept")
        for device in [a, b] { try device.syncAll() }
        try a.erase("e", "x")
        try a.erase("e", "shared")
        #expect(try a.fileBytes() == y.count)
        for device in [a, b] { try device.sync() }
        #expect(try fleet.fileBytes() == y.count && b.fileBytes() == y.count)
    }

    @Test func aLateAnswerDoesNotCountForAFileThatWasErasedAndAttachedAgain() throws {
        let small = noise(100)
        try a.attach(small)
        try a.sync()
        var isDone = false
        try a.syncFiles { message in
            let response = try fleet.answer(message)
            guard !message.request.bytes.isEmpty, !isDone else { return .success(response) }
            isDone = true
            try a.erase("e", "x")
            try a.sync()
            try a.attach(small, to: "again")
            try a.sync()
            return .success(response)
        }
        try b.syncAll()
        #expect(try b.photo(of: "again") == small)
    }

    @Test func anAbandonedUploadIsClearedAwayAndBeginsAgain() throws {
        try a.attach(x)
        try a.sync()
        try a.syncFiles {
            $0.request.parts[0].offset == 0 ? .success(try fleet.answer($0)) : .failure(SyncFault(.cut, "gone"))
        }
        #expect(try fleet.fileBytes() > 0)
        fleet.pass(hours: 73)
        #expect(try fleet.fileBytes() == 0)
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x)
    }

    @Test func theCacheDropsTheLeastRecentlyUsedAndNothingUnsent() throws {
        for (seed, id) in ["old", "used", "other"].enumerated() { try a.attach(noise(1000, seed: seed), to: id) }
        let open = try a.container.files.reader(for: #require(FileReference(a.get("e", "other")?["photo"] ?? .null)))
        try a.syncAll(.sending)
        try a.attach(x, to: "unsent")
        fleet.pass(hours: 1)
        _ = try a.photo(of: "used")
        try FileCollector(in: a.store).trimCache(toBytes: 1000)
        #expect(try a.photo(of: "old") == nil && a.photo(of: "used") != nil)
        try FileCollector(in: a.store).trimCache(toBytes: 0)
        #expect(try a.photo(of: "unsent") == x && a.container.status().files.missing == 3)
        try a.syncFiles(with: a.fileSync(.fetching(open.reference.content)))
        #expect(try open.data() == noise(1000, seed: 2) && a.container.status().files.unsent == 1)
    }

    @Test func aFilePastTheHubsLimitHoldsNothingUpAndGoesOnceThatIsRaised() throws {
        fleet.maxFileBytes = 250_000
        let large = try a.attach(x, name: "long.mp4")
        try a.attach(y, to: "small")
        for device in [a, b] { try device.syncAll() }
        let status = try a.container.status()
        #expect(status.state == .blocked && status.refused == 1 && status.files.unsent == 1)
        #expect(status.reason?.contains("'long.mp4' of e 'x' has 293 KiB, and the hub takes at most 244.1 KiB") == true)
        #expect(
            try b.photo(of: "small") == y && a.refusedIDs() == ["x"]
                && FileService(a.container).warning(about: large) != nil)
        fleet.maxFileBytes = 300_000
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x && a.container.status().state == .synced)
    }

    @Test func aRefusedFileCanBeGivenUp() throws {
        fleet.maxFileBytes = 10
        try a.attach(x)
        try a.syncAll()
        #expect(try a.container.discardRefusedChanges() == 1)
        #expect(try a.container.status().state == .synced && a.photo() == x)
        fleet.maxFileBytes = x.count
        try a.attach(x)
        try a.syncAll()
        #expect(try fleet.fileBytes() == x.count)
    }

    @Test func aDetachedFileCanBeKeptFromTheHistory() throws {
        try a.attach(x)
        try a.sync()
        try a.put("e", "x", ["photo": .null])
        try a.sync()
        try a.container.discardPendingChanges(of: ObjectID(entity: "e", id: "x"))
        try a.syncAll()
        #expect(try fleet.fileBytes() == 0)
    }

    @Test func anIdleFetchCountsTowardsTheCache() throws {
        let reference = try a.attach(x)
        try a.syncAll()
        try b.sync()
        try b.syncFiles(with: b.fileSync(.fetching(reference.content))) { message in
            message.request.parts[0].offset == 0
                ? .success(try fleet.answer(message)) : .failure(SyncFault(.cut, "gone"))
        }
        for isKept in [true, false] {
            try FileCollector(in: b.store).trimCache(toBytes: 100)
            #expect(try (b.fileBytes() > 0) == isKept)
            fleet.pass(hours: 2)
        }
    }

    @Test func aTillFetchesASharedFileThroughTheObjectThatIsStillInItsScope() throws {
        let shops = try Shops()
        try shops.applyRules(["Job": ["where": ["shop": "$shop"], "write": ["shop", "scan"]]])
        for id in ["1", "2"] {
            try shops.office.put("Job", id, ["shop": "north"])
            try shops.office.attach(x, to: id, of: "Job")
        }
        try shops.office.syncAll()
        try shops.north.sync()
        try shops.north.put("Job", "1", ["scan": shops.north.container.files.add(y).json, "shop": "south"])
        try shops.north.sync()
        try shops.north.syncFiles { message in
            .success(
                message.request.operation == .upload
                    ? HubResponse(status: 507, body: "") : try shops.fleet.answer(message, with: shops.north.grant))
        }
        #expect(try shops.north.ids("Job") == ["1", "2"] && shops.north.photo(of: "2", "Job") == x)
    }

    @Test func aDamagedChunkOnTheHubIsSentAgainByADeviceThatHasIt() throws {
        try a.attach(x)
        try a.syncAll()
        try fleet.storage.database.write {
            try $0.execute("UPDATE tidemark_chunks SET bytes = zeroblob(length(bytes)) WHERE start = 0")
        }
        try b.syncAll()
        #expect(try b.container.status().warnings.joined().contains("The hub's copy of the file"))
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x && b.container.status().warnings.isEmpty && fleet.fileBytes() == x.count)
    }

    @Test func aDamagedUnsentFileIsNamedAndMendedByAttachingItAgain() throws {
        try a.attach(x)
        try a.store.database.write {
            try $0.execute("UPDATE tm_chunks SET bytes = zeroblob(length(bytes)) WHERE start > 0")
        }
        try a.attach(y, to: "sound")
        for device in [a, b] { try device.syncAll() }
        #expect(
            try a.container.status().reason?.contains("of e 'x' in this store is damaged") == true
                && b.photo(of: "sound") == y)
        try a.attach(x)
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x && a.container.status().state == .synced)
    }

    @Test func wrongBytesFromTheHubNeverCountAndAreNotFetchedForEver() throws {
        try a.attach(x)
        try a.syncAll()
        try b.sync()
        try b.syncFiles { message in
            var reply = try fleet.answer(message.request)
            reply.bytes = Bytes(Array(reply.bytes.reversed()))
            return .success(HubResponse(status: 200, body: try reply.encoded()))
        }
        #expect(
            try b.photo() == nil && b.fileBytes() == 0
                && b.container.status().warnings.joined().contains("does not match"))
        try b.syncFiles()
        #expect(try b.photo() == x)
    }

    @Test(arguments: [404, 413, 507])
    func refusedUploadsDoNotHoldUpDownloads(status: Int) throws {
        try b.attach(y, to: "theirs")
        try b.syncAll()
        try a.attach(x)
        try a.sync()
        let fault = try a.syncFiles { message in
            .success(
                message.request.operation == .upload ? HubResponse(status: status, body: "") : try fleet.answer(message)
            )
        }
        #expect(try fault != nil && a.photo(of: "theirs") == y && a.container.status().reason == fault?.reason)
    }

    @Test func partsShrinkToFitAProxysLimit() throws {
        try a.attach(x)
        try a.sync()
        let fault = try a.syncFiles {
            .success($0.body.count > 9000 ? HubResponse(status: 413, body: "") : try fleet.answer($0))
        }
        #expect(try fault == nil && fleet.fileBytes() == x.count)
    }

    @Test(arguments: [
        #"{"$file": "zz", "size": 1}"#, #"{"$file": 7}"#, #"{"$file": "HASH", "size": -1}"#,
        #"{"$file": "HASH", "size": 12}"#,
        #"{"$file": "HASH", "size": 1e99}"#, #"{"$file": "HASH", "size": 300000, "name": {}}"#, #""a path.jpg""#,
    ])
    func aMalformedReferenceIsNamedAndHoldsNothingUp(json: String) throws {
        let reference = try a.attach(x)
        try a.put("e", "bad", ["photo": JSONValue(parsing: json.replacing("HASH", with: reference.hash))])
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x && b.container.status().state == .synced)
        #expect(failure { _ = try b.photo(of: "bad") }.contains("Attach the file again."))
    }

    @Test func aRoleFetchesOnlyItsScopesFilesAndNobodySendsWhatNothingRefersTo() throws {
        let shops = try Shops()
        try shops.office.put("Sale", "n", ["shop": "north"])
        let receipt = try shops.office.attach(x, to: "n", of: "Sale")
        try shops.office.syncAll()
        var request = FileRequest(.download, checkpoint: .start)
        request.parts = [FileRequest.Part(of: receipt.content)]
        request.parts[0].length = 10
        func codes(for device: Device) throws -> [FileReply.Code] {
            try shops.fleet.answer(request, with: device.grant).answers.map(\.code)
        }
        for referrer in [nil, ObjectKey(entity: "Product", id: "tea"), ObjectKey(entity: "Sale", id: "n")] {
            request.parts[0].referrer = referrer
            #expect(try codes(for: shops.south) == [.forbidden])
        }
        #expect(try codes(for: shops.north) == [.stored])
        request = FileRequest(.upload, checkpoint: .start)
        request.parts = [FileRequest.Part(of: .standIn)]
        #expect(try codes(for: shops.north) == [.unreferenced])
    }

    @Test func aReadOnlyDeviceFetchesAndCannotRefillAHub() throws {
        let shops = try Shops()
        try shops.give(shops.north, .readOnly)
        try shops.office.attach(x, to: "tea", of: "Product")
        try shops.office.sync()
        let restore = try shops.fleet.backUpHub()
        for device in [shops.office, shops.north] { try device.syncAll() }
        try restore()
        try shops.north.syncAll()
        #expect(try shops.north.photo(of: "tea", "Product") == x && shops.north.container.status().state == .synced)
        #expect(try shops.fleet.fileBytes() == 0)
    }
}

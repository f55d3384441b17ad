import Dispatch
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol

/// What a hub relies on, of either back end.
@Suite(.serialized) struct StorageContractTests {
    enum Kind: CaseIterable { case sqlite, postgres }

    /// Two hub processes' views of one database.
    final class Backend: Sendable {
        let scratch: Scratch
        let postgres: Postgres?
        let first: any HubStorage
        let second: any HubStorage

        init(_ kind: Kind) throws {
            let (scratch, postgres) = (try Scratch(), kind == .postgres ? try Postgres() : nil)
            func open() throws -> any HubStorage {
                try postgres.map { try PostgresStorage(url: $0.url) } ?? SQLiteStorage(path: scratch.path("hub.db"))
            }
            (self.scratch, self.postgres, first, second) = (scratch, postgres, try open(), try open())
        }

        deinit { for storage in [first, second] { storage.close() } }
    }

    private static func push(
        _ ids: [Bytes], value: Bytes = "1", time: UInt64 = 1, cursor: Checkpoint = .start, to storage: any HubStorage,
        space: String = "s"
    ) throws -> HubReply {
        var (request, objects) = (HubRequest(.push, cursor: cursor.position, checkpoints: [cursor]), [UInt8]())
        let state = ObjectState(creating: [Field(name: "p", value: value)], at: Stamp(time: time, replica: 1))
        for id in ids.sorted() { objects.append(object: ObjectKey(entity: "e", id: id), encodedState: state.encoded) }
        request.objects = Bytes(objects)
        return try Hub(storage: storage).answer(request, space: space)
    }

    private static func pull(after start: Checkpoint = .start, from storage: any HubStorage, space: String = "s") throws
        -> (
            ids: [Bytes], place: Checkpoint
        )
    {
        var (ids, place) = ([Bytes](), start)
        while true {
            let reply = try Hub(storage: storage).answer(
                HubRequest(.pull, cursor: place.position, checkpoints: [place]), space: space)
            ids += try WireObject.all(in: reply.objects).map(\.key.id)
            place = try #require(reply.through)
            if place == reply.head { return (ids, place) }
        }
    }

    @Test(arguments: Kind.allCases)
    func versionsComeInCommitOrderWithinTheirSpaceAndSurviveABackup(_ kind: Kind) throws {
        let backend = try Backend(kind)
        let (odd, large): (Bytes, Bytes) = ("nul\0'; --", Bytes(String(repeating: "x", count: 3 << 20)).jsonString)
        let first = try Self.push(["a", odd], to: backend.first).head
        _ = try Self.push(["z"], to: backend.second, space: "other")
        #expect(try Self.push(["a"], time: 2, to: backend.second).changed == [0])
        _ = try Self.push(["a", "b", "c"], value: large, time: 2, cursor: first, to: backend.second)
        #expect(
            try Self.pull(from: backend.first).ids == [odd, "a", "b", "c"]
                && Self.pull(from: backend.first, space: "other").ids == ["z"])
        #expect(try Self.push(["x"], cursor: Checkpoint(position: 1, token: 7), to: backend.first).knownPosition == 0)

        _ = try backend.first.issueToken(named: "t", space: "s", access: .readOnly)
        try backend.first.backUp(to: backend.scratch.path("copy.db"), replacing: false)
        let copy = try SQLiteStorage(path: backend.scratch.path("copy.db"), creating: false)
        #expect(
            try Self.pull(after: first, from: copy) == Self.pull(after: first, from: backend.first)
                && copy.grants() == backend.second.grants())
    }

    @Test(arguments: Kind.allCases)
    func aDisplacedVersionIsPulledOnRequestUntilItIsReleased(_ kind: Kind) throws {
        let backend = try Backend(kind)
        let hub = Hub(storage: backend.second)
        _ = try Self.push(["a"], value: "1", to: backend.first)
        var objects: [UInt8] = []
        let rival = ObjectState(creating: [Field(name: "p", value: "2")], at: Stamp(time: 2, replica: 2))
        objects.append(object: ObjectKey(entity: "e", id: "a"), encodedState: rival.encoded)
        var forced = HubRequest(.push, cursor: 0, checkpoints: [])
        forced.objects = Bytes(objects)
        forced.isForced = true
        #expect(try hub.answer(forced, space: "s").kept == [1])

        var pull = HubRequest(.pull, cursor: 0, checkpoints: [])
        #expect(try hub.answer(pull, space: "s").displaced == [PlacedVersion(index: 0, position: 1)])
        pull.skipsDisplaced = true
        #expect(try WireObject.all(in: hub.answer(pull, space: "s").objects).count == 1)

        var release = HubRequest(.push, cursor: 0, checkpoints: [])
        release.released = [1, 2]
        _ = try hub.answer(release, space: "other")
        #expect(try Self.pull(from: backend.first).ids == ["a", "a"])
        _ = try hub.answer(release, space: "s")
        #expect(try Self.pull(from: backend.first).ids == ["a"])
    }

    @Test(arguments: Kind.allCases)
    func aPushThatStallsBeforeItsCommitIsNotSkipped(_ kind: Kind) throws {
        let backend = try Backend(kind)
        let (stalled, release) = (DispatchSemaphore(value: 0), DispatchSemaphore(value: 0))
        let slow = Worker(name: "slow") {
            try? backend.first.write(space: "s") { space in
                let state = ObjectState(creating: [], at: Stamp(time: 1, replica: 1)).encoded
                try space.replace(
                    [], with: [Version(key: ObjectKey(entity: "e", id: "slow"), position: 1, state: state)])
                try space.advance(to: Checkpoint(position: 1, token: 1))
                stalled.signal()
                release.wait()
            }
        }
        stalled.wait()
        let quick = Worker(name: "quick") { _ = try? Self.push(["quick"], to: backend.second) }
        if kind == .postgres { #expect(try Self.push(["x"], to: backend.second, space: "other").head.position == 1) }
        quick.join(seconds: 0.2)
        let early = try Self.pull(from: backend.second)
        release.signal()
        for worker in [slow, quick] { worker.join(seconds: .infinity) }
        #expect(try early.ids + Self.pull(after: early.place, from: backend.second).ids == ["slow", "quick"])
    }

    @Test(arguments: Kind.allCases)
    func anotherProcessHearsOfCommitsAndRevocationsAndSeesContacts(_ kind: Kind) throws {
        let (backend, events) = (try Backend(kind), Locked<[HubEvent]>([]))
        backend.second.observe { event in events.with { $0.append(event) } }
        if kind == .postgres { try eventually("it listens") { events.current == [.gap] } }
        let head = try Self.push(["a", "b"], to: backend.first).head
        try eventually("the commit") { events.current.contains(.commit(space: "s", head: head)) }

        let name = "x'); DROP TABLE tidemark_tokens; --"
        _ = try backend.first.issueToken(named: name, space: "s", access: .readWrite)
        #expect(
            failure { _ = try backend.second.issueToken(named: name, space: "t", access: .admin) }.contains(
                "Revoke it first"))
        let hash = try #require(try backend.second.grant(named: name)).hash
        var contact = Contact(time: Instant(microseconds: 60_000_000))
        (contact.cursor, contact.clockOffsetSeconds) = (1, -7200)
        try backend.first.record(
            [hash: contact], [Traffic(space: "s", minute: 1, pushes: 1, pulls: 2)], oldestMinute: 0)
        try backend.second.record(
            [hash: Contact(time: contact.time)], [Traffic(space: "s", minute: 1, pushes: 1, pulls: 0)], oldestMinute: 0)
        let device = try #require(FleetStatus(of: backend.first, space: nil, now: contact.time).devices.first)
        #expect(device.behind == 1 && device.troubles == ["Clock 2 hours slow"])
        #expect(try backend.first.fleet().traffic == [Traffic(space: "s", minute: 1, pushes: 2, pulls: 2)])

        #expect(try backend.first.revokeToken(named: name) && backend.second.grant(forHash: hash) == nil)
        try eventually("the revocation") { events.current.contains(.accessChanged) }
    }
}

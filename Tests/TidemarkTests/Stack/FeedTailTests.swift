import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore

/// A watcher gets from the tail exactly what it would get from the store.
@Suite struct FeedTailTests {
    let device: Device

    init() throws { device = try Fleet().device() }

    func emptyTail() throws -> FeedTail { try device.store.read { FeedTail(after: $0) } }

    func advance(_ tail: inout FeedTail) throws {
        tail = try device.store.read { snapshot in
            try tail.advanced(to: snapshot) { try snapshot.values(of: $0) }
        }
    }

    func canRead(_ tail: FeedTail, after change: Int = 0, entities: [String] = []) throws -> Bool {
        var reader = FeedReader(from: FeedCursor(after: change), entities: entities)
        return try reader.read(from: tail) { _ in true } != nil
    }

    func page(of feed: inout ChangeFeed, from tail: FeedTail?, limit: Int) throws -> [String] {
        var events: [String] = []
        _ = try feed.readPage(preferring: tail) { renderer in
            var text: [UInt8] = []
            try renderer.appendJSON(to: &text)
            events.append("\(renderer.event.cursor) \(Bytes(text).string)")
            return events.count < limit
        }
        return events
    }

    @Test(arguments: [[], ["e"]] as [[String]], 1...3)
    func theTailAndTheStoreGiveTheSameEvents(entities: [String], seed: Int) throws {
        var random = SeededRandom(seed)
        var tail = try emptyTail()
        let service = ObjectService(try PersistentContainer(device.store))
        var fromTail = try service.feed(from: FeedCursor(after: 0), entities: entities)
        var fromStore = fromTail
        var existing: Set<String> = []
        for step in 0..<150 {
            let id = String(random.below(8))
            switch random.below(6) {
            case 0, 1:
                try advance(&tail)
                #expect(try canRead(tail, after: fromTail.cursor.known))
                let limit = 1 + random.below(4)
                let expected = try page(of: &fromStore, from: nil, limit: limit)
                #expect(try page(of: &fromTail, from: tail, limit: limit) == expected)
                #expect(fromTail.cursor == fromStore.cursor)
            case 2:
                try device.put("other", id, ["v": JSONValue(step)])
            case 3 where existing.contains(id):
                try device.delete("e", id)
                existing.remove(id)
            default:
                try device.put("e", id, ["v": JSONValue(step)])
                existing.insert(id)
            }
        }
    }

    @Test func aCommitOfManyObjectsIsLeftToTheStore() throws {
        var tail = try emptyTail()
        try device.load((0..<300).map { #"{"id":\#($0)}"# }.joined(separator: "\n"))
        try advance(&tail)
        #expect(try !canRead(tail))
        #expect(try canRead(tail, after: device.store.read(\.lastChange)))
    }

    @Test func aLargeValueIsLeftToTheStoreOnlyForItsWatchers() throws {
        var tail = try emptyTail()
        try device.put("large", "x", ["v": JSONValue(String(repeating: "x", count: 70_000))])
        try device.put("e", "y")
        try advance(&tail)
        #expect(try !canRead(tail))
        #expect(try canRead(tail, entities: ["e"]))
    }

    @Test func theOldestChangesMakeRoom() throws {
        var tail = try emptyTail()
        var changes: [Int] = []
        for id in 0..<6 {
            try device.put("e", String(id), ["v": JSONValue(String(repeating: "x", count: 60_000))])
            try advance(&tail)
            changes.append(try device.store.read(\.lastChange))
        }
        #expect(try !canRead(tail, after: changes[0]))
        #expect(try canRead(tail, after: changes[1]))
    }

    @Test func aWatcherThatIsAheadOfTheTailReadsTheStore() throws {
        let tail = try emptyTail()
        try device.put("e", "x")
        #expect(try !canRead(tail, after: device.store.read(\.lastChange)))
    }
}

@MainActor @Suite struct LiveViewTests {
    let container: PersistentContainer
    let service: ObjectService
    let view: LiveView
    let x = ObjectID(entity: "e", id: "x")

    init() throws {
        container = try PersistentContainer(store: .inMemory)
        service = ObjectService(container)
        view = LiveView(container)
    }

    func put(_ value: Bytes) throws { _ = try service.put(x, fields: [Field(name: "v", value: value)]) }

    @Test func aPointReadSeesTheWriteBeforeIt() throws {
        try put("1")
        #expect(try view.values(of: x) == ["v": 1])
        try put("2")
        #expect(try view.values(of: x) == ["v": 2])
        #expect(view.tail == nil, "nobody watches")
    }

    @Test(.timeLimit(.minutes(2))) func oneMergeFeedsEveryWatcherWithoutTheStore() async throws {
        let (wakes, continuation) = AsyncStream.makeStream(of: Void.self)
        let subscription = view.subscribe(to: []) { continuation.yield() }
        defer { extendLifetime(subscription) }
        var iterator = wakes.makeAsyncIterator()
        await iterator.next(isolation: #isolation)
        try put("1")
        await iterator.next(isolation: #isolation)

        try container.destroyStore()
        for _ in 0..<3 {
            var feed = try service.feed(from: FeedCursor(after: 0), entities: [])
            var text: [UInt8] = []
            let isCaughtUp = try feed.readPage(preferring: view.tail) { event in
                try event.appendJSON(to: &text)
                return true
            }
            #expect(isCaughtUp)
            #expect(Bytes(text) == #"{"change":"insert","entity":"e","id":"x","values":{"v":1}}"#)
        }
    }
}

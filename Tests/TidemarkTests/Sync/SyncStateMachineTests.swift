import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkOS
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

@Suite struct SyncStateMachineTests {
    let fleet: Fleet
    let a: Device
    let b: Device

    init() throws {
        fleet = try Fleet()
        a = try fleet.device()
        b = try fleet.device()
        try a.put("e", "x", ["p": 0, "q": 0])
        try fleet.level(a, b)
    }

    @Test func theLaterWriteWinsWhoeverSyncsFirst() throws {
        for (value, order) in [(1, [a, b]), (2, [b, a])] {
            try a.put("e", "x", ["p": "early"])
            try b.put("e", "x", ["p": JSONValue(value)])
            try fleet.level(order[0], order[1])
            #expect(try a.get("e", "x")?["p"] == JSONValue(value))
        }
    }

    @Test func anEditDoesNotUndoADeleteButACreateDoes() throws {
        try a.delete("e", "x")
        try b.put("e", "x", ["p": 1])
        try fleet.level(b, a)
        #expect(try b.get("e", "x") == nil)
        try b.put("e", "x", ["r": 3])
        try fleet.level(b, a)
        #expect(try a.get("e", "x") == ["r": 3])
    }

    @Test func onlyPendingCellsAreSentAndNoEchoComesBack() throws {
        try a.put("e", "x", ["p": 1, "q": 0])
        var sent: [Bytes] = []
        var received = 0
        for _ in 0..<2 {
            try a.sync { message in
                sent += try WireObject.all(in: message.request.objects).flatMap { try $0.state.cells.map(\.name) }
                let response = try fleet.answer(message)
                received += try response.reply().objects.count
                return .success(response)
            }
        }
        #expect(sent == ["p"] && received == 0)
    }

    @Test func anotherDevicesPushBetweenTwoOfMineIsPulledWithoutMine() throws {
        let small = try fleet.device(pageBytes: 1)
        try small.sync()
        try small.load(#"[{"id":1},{"id":2},{"id":3}]"#)
        var pulled: [Bytes] = []
        try small.sync { message in
            if message.request.operation == .push {
                try b.put("other", "\(small.stateMachine.pushed)")
                try b.sync()
            }
            let response = try fleet.answer(message)
            pulled += try WireObject.all(in: response.reply().objects).map(\.key.entity)
            return .success(response)
        }
        #expect(pulled == ["other", "other", "other"])
    }

    @Test func aBusyObjectDoesNotStarveASlowDevice() throws {
        try a.put("e", "x", ["q": "slow"])
        var pushes = 0
        try a.sync { message in
            if !message.request.objects.isEmpty {
                pushes += 1
                try b.put("e", "x", ["p": JSONValue(pushes)])
                try b.sync()
            }
            return .success(try fleet.answer(message))
        }
        #expect(try pushes == 4 && a.get("e", "x") == ["p": 4, "q": "slow"])
        try fleet.level(a, b)
    }

    @Test func aRefusedPushDoesNotStopPulls() throws {
        try a.put("e", "mine")
        try b.put("e", "theirs")
        try b.sync()
        let fault = try a.sync {
            .success($0.request.operation == .push ? HubResponse(status: 403, body: "") : try fleet.answer($0))
        }
        #expect(try fault?.isBlocking == true && a.get("e", "theirs") != nil && a.container.status().pending == 1)
    }

    @Test func anEmptiedHubIsRefilled() throws {
        try fleet.emptyHub()
        let c = try fleet.device()
        try fleet.level(a, c, b)
        #expect(try c.get("e", "x") == ["p": 0, "q": 0] && a.container.status().notice?.contains("emptied") == true)
    }

    @Test func backoffDoublesToThirtySecondsAndHonoursRetryAfter() {
        var backoff = Backoff()
        var fault = SyncFault(.passing, "")
        let waits = (0..<40).map { _ in backoff.nextSeconds(after: fault, random: 1023) }
        #expect(waits[0] < 0.2 && waits == waits.sorted() && (29...30).contains(waits[39]))
        fault.retryAfterSeconds = 120
        #expect(backoff.nextSeconds(after: fault, random: 0) == 120)
    }
}

extension SyncStateMachineTests {
    @Test func batchesShrinkOn413AndOneGiantHoldsNothingUp() throws {
        var random = SeededRandom(1)
        try a.load("[" + (0..<600).map { "{\"id\":\($0),\"p\":\"\(random.next())\"}" }.joined(separator: ",") + "]")
        try a.put("e", "giant", ["p": JSONValue((0..<900).map { _ in random.next().hexadecimal }.joined())])
        let fault = try a.sync {
            .success($0.body.count > 3000 ? HubResponse(status: 413, body: "<html>") : try fleet.answer($0))
        }
        try b.sync()
        #expect(
            try fault?.reason.contains("'giant'") == true && a.container.status().state == .blocked
                && b.container.status().objects == 601)
    }

    @Test func aFirstSyncThatIsCutResumesWithSmallerPages() throws {
        try a.load("[" + (0..<900).map { "{\"id\":\($0)}" }.joined(separator: ",") + "]")
        try a.sync()
        let fresh = try fleet.device(pageBytes: 20_000)
        var cursors: [Int] = []
        var rounds = 0
        while rounds < 50,
            try fresh.sync(over: { message in
                cursors.append(message.request.cursor)
                let response = try fleet.answer(message)
                return try response.reply().objects.count > 9000 || cursors.count % 3 == 0
                    ? .failure(SyncFault(.cut, "cut")) : .success(response)
            }) != nil
        { rounds += 1 }
        #expect(try cursors == cursors.sorted() && fresh.stateMachine.pulled == 901 && fresh.export() == a.export())
    }

    @Test func aPortalsPageIsNoReply() throws {
        try a.put("e", "x", ["p": 1])
        #expect(
            try a.sync { _ in .success(HubResponse(status: 200, body: "<html>")) }?.reason.contains("sign-in page")
                == true)
        #expect(try a.container.status().state == .offline && a.container.status().pending == 1)
    }

    @Test func anEqualStoreCostsOneRequestAndADifferenceIsNarrowedDown() throws {
        try a.load("[" + (0..<3000).map { "{\"id\":\($0)}" }.joined(separator: ",") + "]")
        try a.sync()
        func compare() throws -> (names: [String], requests: Int, bytes: Int) {
            var result = (names: [String](), requests: 0, bytes: 0)
            try HubComparison(store: a.store, stateMachine: a.stateMachine) { message in
                let response = try fleet.answer(message)
                result.requests += 1
                result.bytes += response.body.count
                return try response.reply()
            }.run { result.names += $0.map(\.object.id) }
            return result
        }
        #expect(try compare().requests == 1 && compare().bytes < 300)
        try a.store.database.write {
            try $0.execute(
                "UPDATE tm_objects SET tm_extra = '{\"id\":0}' WHERE tm_id = '7'; DELETE FROM tm_objects WHERE tm_id = '8'"
            )
        }
        #expect(try compare().names == ["7", "8"] && compare().requests == 3)
    }
}

extension SyncStateMachineTests {
    @Test func aRoundEndsThoughTheHubIsRestoredBetweenTwoPages() throws {
        let restoreHub = try fleet.backUpHub()
        try a.load(#"[{"id":1},{"id":2}]"#)
        try a.sync()
        let fresh = try fleet.device(pageBytes: 1)
        var requests = 0
        try fresh.sync { message in
            requests += 1
            if requests == 2 { try restoreHub() }
            return requests > 9 ? .failure(SyncFault(.passing, "it never ends")) : .success(try fleet.answer(message))
        }
        // The second reply denies the head that the first had named, so the device starts over with a third request.
        #expect(requests == 3)
    }

    @Test func aValueWrittenAgainAfterItsErasureIsListedWhenItLoses() throws {
        try a.delete("e", "x")
        try a.put("e", "x", ["p": 0])
        try b.put("e", "x", ["q": 1])
        try b.sync()
        try a.sync {
            .success($0.request.operation == .push ? HubResponse(status: 503, body: "") : try fleet.answer($0))
        }
        try b.put("e", "x", ["p": 5])
        try fleet.level(b, a)
        #expect(try a.conflicts().contains { $0.discarded == 0 && $0.property == "p" })
    }
}

extension SyncStateMachineTests {
    @Test func aFrozenClockYearsBehindStillOrdersItsEditsAndIsReported() throws {
        let store = try Store(path: nil, environment: Environment(now: { Instant(microseconds: 0) }, random: { 7 }))
        let stateMachine = SyncStateMachine(store: store, address: HubAddress(url: "test", space: "default"))
        var notices: [String] = []
        stateMachine.onNotice = { notices.append($0) }
        for value in ["9", "8", "7", nil] as [Bytes?] {
            try stateMachine.begin()
            while let message = try stateMachine.nextMessage() {
                try stateMachine.receive(.success(fleet.answer(message)), for: message).store()
            }
            guard let value else { break }
            _ = try store.write {
                try $0.editor.put(Edit(key: ObjectKey(entity: "e", id: "x"), fields: [Field(name: "p", value: value)]))
            }
        }
        try a.sync()
        #expect(try a.get("e", "x")?["p"] == 7 && a.conflicts() == [])
        #expect(notices.count == 1 && notices[0].contains("days behind the hub's"))
    }
}

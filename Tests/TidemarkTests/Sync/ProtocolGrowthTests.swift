import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkSync

@testable import TidemarkProtocol

/// How the protocol gains capabilities, fields and codes without breaking an older side.
@Suite struct ProtocolGrowthTests {
    let fleet: Fleet
    let device: Device

    init() throws {
        fleet = try Fleet()
        device = try fleet.device()
    }

    private func member(_ name: Bytes, of body: Bytes) throws -> Bytes? {
        try Wire.unpack(body).header.fields[name]
    }

    /// The body as a later release might send it, with these members added or replaced.
    private func setting(_ added: JSONValue, in body: Bytes) throws -> Bytes {
        let (header, objects) = try Wire.unpack(body)
        var members = try #require(added.members)
        for field in header.fields where added[field.name.string] == nil {
            members.append((field.name.string, JSONValue(canonical: field.value)))
        }
        return try Wire.pack(header: JSONValue(members: members), objects: objects)
    }

    /// Runs a round in which the reply to each push has these outcomes.
    private func sync(withOutcomes outcomes: JSONValue) throws -> SyncFault? {
        try device.sync { message in
            let response = try fleet.answer(message)
            guard message.request.operation == .push else { return .success(response) }
            return .success(HubResponse(status: 200, body: try setting(["outcomes": outcomes], in: response.body)))
        }
    }

    /// The hub's answer to a push of an object that has changed, one that it takes, and one with a stamp too large.
    private func answerMixedPush(from capabilities: Capabilities) throws -> Bytes {
        try device.put("e", "changed")
        try device.sync()
        var objects: [UInt8] = []
        for (id, time) in [("changed", 1), ("new", 1), ("too late", .max)] as [(Bytes, UInt64)] {
            let cell = Cell(name: "p", value: "1", stamp: Stamp(time: time, replica: 1))
            objects.append(object: ObjectKey(entity: "e", id: id), encodedState: ObjectState(cells: [cell]).encoded)
        }
        var request = HubRequest(.push, cursor: 0, checkpoints: [])
        request.capabilities = capabilities
        request.objects = Bytes(objects)
        let received = try HubRequest(.push, decoding: request.encoded())
        return try Hub(storage: fleet.storage).answer(received, space: "default").encoded()
    }

    @Test func eachSideSaysWhatItCanDoInOneNumber() throws {
        var stated: [Bytes?] = []
        try device.sync { message in
            let response = try fleet.answer(message)
            stated += [try member("can", of: message.body), try member("can", of: response.body)]
            return .success(response)
        }
        #expect(stated == ["31", "31"])
    }

    @Test func unknownFieldsAndCapabilitiesAreSkippedByBothSides() throws {
        let later: JSONValue = ["can": JSONValue((1 << 40) + 7), "later": ["nested": [1, "two"]]]
        try device.put("e", "x", ["p": 1])
        let fault = try device.sync { message in
            let request = try HubRequest(message.request.operation, decoding: setting(later, in: message.body))
            let reply = try Hub(storage: fleet.storage).answer(request, space: "default")
            return .success(HubResponse(status: 200, body: try setting(later, in: reply.encoded())))
        }
        #expect(fault == nil)
        let other = try fleet.device()
        try other.sync()
        #expect(try other.get("e", "x") == ["p": 1])
    }

    @Test func eachObjectThatIsNotTakenHasACodeAndAMessage() throws {
        let body = try answerMixedPush(from: .current)
        let entries = try HubReply(decoding: body).outcomes.entries
        #expect(entries.map(\.outcome.code) == [.changed, .stampTooLarge])
        #expect(entries.map(\.indexes) == [[0], [2]])
        #expect(entries.allSatisfy { !$0.outcome.message.isEmpty })
        #expect(try member("changed", of: body) == nil)
    }

    @Test func releaseOneGetsEveryOutcomeInItsTwoLists() throws {
        let body = try answerMixedPush(from: [])
        #expect(try member("changed", of: body) == "[0]")
        #expect(try member("tooLarge", of: body) == "[2]")
        #expect(try member("outcomes", of: body) == nil)
        #expect(try HubReply(decoding: body).outcomes.entries.map(\.outcome.code) == [.changed, .tooLarge])
    }

    @Test func anUnknownCodeLeavesItsObjectPendingAndNamed() throws {
        try device.put("e", "b")
        try device.put("e", "a")
        let outcome: JSONValue = ["code": "embargo", "message": "Not \u{1B}yours.", "objects": [0], "later": 1]
        let fault = try #require(try sync(withOutcomes: [outcome]))
        #expect(fault.isBlocking)
        #expect(fault.reason.hasPrefix(#"The hub refuses e 'a' (embargo): Not \u{1B}yours. Those writes are kept"#))
        #expect(try device.container.status().pending == 1)
        #expect(try device.sync() == nil)
        #expect(try device.container.status().pending == 0)
    }

    @Test func manyUnknownCodesMakeAShortReason() throws {
        var outcomes: [JSONValue] = []
        for number in 0..<40 {
            try device.put("e", "\(number)")
            let message = JSONValue(String(repeating: "x", count: 1000))
            outcomes.append(["code": "code\(number)", "message": message, "objects": [JSONValue(number)]])
        }
        let fault = try #require(try sync(withOutcomes: JSONValue(outcomes)))
        #expect(fault.reason.count < 2500)
        #expect(try device.container.status().pending == 40)
    }

    @Test(arguments: [["code": "changed", "objects": [1]], ["objects": [0]], ["code": "changed"]] as [JSONValue])
    func aFaultyOutcomeAcknowledgesNothing(outcome: JSONValue) throws {
        try device.put("e", "x")
        let fault = try #require(try sync(withOutcomes: [outcome]))
        #expect(fault.reason.contains("damaged"))
        #expect(try device.container.status().pending == 1)
    }

    @Test func theOutcomesOfTheLargestPushFitAHeader() throws {
        var reply = HubReply(time: Instant(microseconds: 0), head: .start)
        for index in 0..<Wire.maxPushedObjects {
            let message = index < 200 ? "\(index)" + String(repeating: "é", count: 400) : ""
            reply.outcomes.add(PushOutcome(.tooLarge, message), forObjectAt: index)
        }
        let outcomes = try HubReply(decoding: reply.encoded()).outcomes
        #expect(outcomes.entries.count == 65)
        #expect(outcomes.indexes { $0 == .tooLarge } == Array(0..<Wire.maxPushedObjects))
    }

    @Test func theRemedyForARefusalFollowsItsCodeAndNotItsWords() {
        func reason(_ body: JSONValue) -> String? {
            #expect(throws: SyncFault.self) { try HubResponse(status: 403, body: body.json).reply() }?.reason
        }
        let getAnother = "The hub answered 403: No. Get another token from the hub's operator."
        #expect(reason(HubProblem.encoded(.readOnlyToken, "No.").body) == getAnother)
        let checkSpace =
            "The hub answered 403: read-only Check --space, or get another token from the hub's operator."
        #expect(reason(HubProblem.encoded(.otherSpace, "read-only").body) == checkSpace)
        #expect(reason(["detail": "read-only", "code": "later"]) == checkSpace)
        #expect(reason(["detail": "read-only"]) == checkSpace)
    }

    @Test func aRealHubGivesEachRefusalItsCode() throws {
        let scratch = try Scratch()
        func token(_ flag: String) throws -> String {
            try scratch.run("hub", "token", "add", String(flag.dropFirst(2)), flag, "--data", "hub.db").output.trimmed
        }
        let reader = try token("--read-only")
        let admin = try token("--admin")
        let hub = RawHTTP.port(try scratch.startHub(open: false).port)
        func code(_ path: String, _ token: String?) throws -> HubProblem.Code? {
            let headers = token.map { ["Authorization: Bearer \($0)"] } ?? []
            return HubProblem(decoding: Bytes(try hub.request("POST", path, headers: headers).body))?.code
        }
        #expect(try code("/v1/spaces/default/pull", nil) == .tokenNeeded)
        #expect(try code("/v1/spaces/default/pull", "wrong") == .unknownToken)
        #expect(try code("/v1/spaces/default/pull", admin) == .adminToken)
        #expect(try code("/v1/spaces/other/pull", reader) == .otherSpace)
        #expect(try code("/v1/spaces/default/push", reader) == .readOnlyToken)
        #expect(try code("/v1/spaces/default/pull", reader) == .malformedMessage)
        #expect(try code("/v1/spaces/-/pull", reader) == .invalidSpaceName)
        #expect(try code("/v9/spaces/default/pull", reader) == .otherVersion)
    }
}

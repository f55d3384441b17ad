import Foundation
import Testing
import TidemarkBase
import TidemarkOS

@testable import TidemarkHub
@testable import TidemarkProtocol

/// Each message that a release sent is read and written as it was, and the hub gives the same reply to it.
@Suite struct RecordedConversationTests {
    @Test(arguments: GoldenTests.formats) func aConversationOfEqualsGoesTheSameWay(format: String) throws {
        #expect(try replay(Golden(format), on: "hub.db") == ["pull", "push", "wait", "digest"])
    }

    @Test func aChainsConversationGoesTheSameWay() throws {
        let operations = try replay(Golden("2/chain"), on: "chain.db")
        #expect(operations == ["pull", "push", "wait", "history", "upload", "download"])
    }

    /// Returns the operations that occurred.
    private func replay(_ golden: Golden, on database: String) throws -> Set<String> {
        let storage = try SQLiteStorage(path: golden.scratch.path(database))
        let names = try FileManager.default.contentsOfDirectory(atPath: golden.folder + "wire")
        let stems = names.filter { $0.hasSuffix(".reply") }.map { String($0.dropLast(".reply".count)) }.sorted()
        var time = Instant(microseconds: 0)
        for stem in stems {
            let asked = try golden.bytes("wire/\(stem).request")
            let answered = try golden.bytes("wire/\(stem).reply")
            // Release 1's conversation was recorded without its tokens.
            let token = names.contains("\(stem).token") ? try golden.text("wire/\(stem).token") : nil
            let grant = try token.map { try #require(try storage.grant(for: $0)) }
            let name = String(stem.dropFirst(3))
            if let operation = FileRequest.Operation(rawValue: name) {
                let request = try FileRequest(operation, decoding: asked)
                let reply = try FileReply(decoding: answered, answering: request)
                let hub = Hub(
                    storage: storage, environment: Environment(now: { [time] in time }, random: { reply.head.token }))
                try expectSame(request.encoded(), asked)
                try expectSame(FileHub(of: hub).answer(request, space: "default", grant: grant).encoded(), answered)
                continue
            }
            let request = try HubRequest(#require(HubRequest.Operation(rawValue: name)), decoding: asked)
            let reply = try HubReply(decoding: answered)
            time = reply.time
            let hub = Hub(storage: storage, environment: Environment(now: { reply.time }, random: { reply.head.token }))
            try expectSame(request.encoded(), asked)
            try expectSame(reply.encoded(), answered)
            try expectSame(hub.answer(request, space: "default", grant: grant).encoded(), answered)
            for object in try WireObject.all(in: reply.objects) {
                #expect(try object.state.encoded == object.encodedState)
            }
        }
        return Set(stems.map { String($0.dropFirst(3)) })
    }

    /// Compressed bytes may differ with zstd's version, so messages are compared once inflated.
    private func expectSame(_ now: Bytes, _ then: Bytes) throws {
        let now = try Wire.unpack(now)
        let then = try Wire.unpack(then)
        for field in then.header.fields {
            // Later versions may add members and capabilities.
            if field.name == "can" {
                let earlier = try #require(field.value.asInteger)
                #expect(try #require(now.header.fields["can"]?.asInteger) & earlier == earlier)
            } else {
                #expect(now.header.fields[field.name] == field.value, "\(field.name)")
            }
        }
        #expect(now.objects == then.objects)
    }
}

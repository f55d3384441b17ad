import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkLocalHub
import TidemarkSync

@Suite struct MigrationStageTests {
    enum Before {
        final class Person: ManagedObject {
            @Attribute var id: String
            @Attribute var name: String
        }
    }

    final class Person: ManagedObject {
        @Attribute var id: String
        @Attribute var first: String
        @Attribute var last: String
    }

    struct Refused: Error {}

    let scratch: Scratch
    let split = MigrationStage("split") { context in
        try context.enumerate(FetchRequest<Person>(where: "name != NULL")) { person in
            let words = try person.value(forKey: "name").string?.split(separator: " ").map(String.init) ?? []
            (person.first, person.last) = (words[0], person.last + words[1])
        }
    }

    init() throws {
        scratch = try Scratch()
        try open(Before.Person.self).writeAndWait {
            try $0.insert(ObjectID(entity: "Person", id: "a")).setValue("Ada King", forKey: "name")
        }
    }

    private func open(_ type: ManagedObject.Type, stages: [MigrationStage] = [], at name: String = "a.db") throws
        -> PersistentContainer
    {
        try PersistentContainer(for: [type], store: .onDisk(scratch.url(name)), stages: stages)
    }

    private func names(in container: PersistentContainer) throws -> [String] {
        try container.readAndWait { try $0.fetch(Person.self).flatMap { [$0.first, $0.last] } }
    }

    @Test func aStageRunsOnceAndALaterOneRunsWithoutANewModel() throws {
        for _ in 0..<2 { #expect(try names(in: open(Person.self, stages: [split])) == ["Ada", "King"]) }
        let shout = MigrationStage("shout") {
            try $0.batchUpdate(FetchRequest<Person>(), .change(\.last) { $0.uppercased() })
        }
        let container = try open(Person.self, stages: [split, shout])
        #expect(try names(in: container) == ["Ada", "KING"] && container.status().conflicts == 0)
        #expect(failure { _ = try open(Person.self, stages: [split, split]) }.contains("Two migration stages"))
    }

    @Test func aStageThatThrowsLeavesTheOldModelAndRunsAgain() throws {
        #expect(throws: Refused.self) {
            try open(Person.self, stages: [split, MigrationStage("bad") { _ in throw Refused() }])
        }
        #expect(
            try open(Before.Person.self).readAndWait { try $0.fetch(Before.Person.self).map(\.name) } == ["Ada King"])
        #expect(try names(in: open(Person.self, stages: [split])) == ["Ada", "King"])
    }

    @Test func devicesThatRunTheSameStageHaveNoConflict() async throws {
        let hub = try InMemoryHub()
        for name in ["a.db", "b.db"] { try await open(Before.Person.self, at: name).sync(hub.configuration) }
        let devices = try ["a.db", "b.db"].map { try open(Person.self, stages: [split], at: $0) }
        for device in devices + devices { try await device.sync(hub.configuration) }
        for device in devices { #expect(try names(in: device) == ["Ada", "King"] && device.status().conflicts == 0) }
    }
}

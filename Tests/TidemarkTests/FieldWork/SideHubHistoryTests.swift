import Foundation
import Testing
import Tidemark
import TidemarkLocalHub
import TidemarkSync

@Suite struct SideHubHistoryTests {
    let scratch: Scratch
    let home: InMemoryHub
    let camp: SideHub
    let stick: SideHub
    let (a, b, office): (Laptop, Laptop, Laptop)

    init() async throws {
        scratch = try Scratch()
        home = try InMemoryHub()
        camp = try InMemoryHub().sideHub
        stick = .file(scratch.url("stick.db"))
        (a, b, office) = try (Laptop(), Laptop(), Laptop())
        try office.put(["x": 1, "stock": 100, "note": JSONValue(Laptop.note)])
        try await home.sync(office, a, b)
    }

    @Test func aSetsAtTheCampBSeesItAndSetsAndBGoesHomeFirst() async throws {
        try a.put(["x": 2])
        try await camp.sync(a, b)
        try b.put(["x": 3])
        try await home.sync(b, a, office)
        #expect(try [a, b, office].allSatisfy { try $0.values()?["x"] == 3 })
        #expect(try discarded(on: a, b, office) == [])
    }

    @Test func theCampAndTheOfficeSetOneValueAndTheCarrierListsTheLoser() async throws {
        try a.put(["x": 2])
        try await camp.sync(a, b)
        try office.put(["x": 9])
        try await home.sync(office, b, office)
        #expect(try office.values()?["x"] == 9)
        #expect(try discarded(on: b) == [2])
        try await camp.sync(b, a)
        try await home.sync(a)
        #expect(try discarded(on: a, office) == [])
    }

    @Test func twoCarriersBringTheSameCampHome() async throws {
        try a.add(-1)
        try b.add(-2)
        try a.put(["x": 5], in: "new")
        try await camp.sync(a, b, a)
        try await home.sync(a, b, office)
        #expect(try office.values()?["stock"] == 97 && office.values(of: "new")?["x"] == 5)
        #expect(try discarded(on: a, b, office) == [])
    }

    @Test func aStickGoesFromAToBToA() async throws {
        try a.put([:], in: "gone")
        try a.put([:], in: "going")
        try await stick.sync(a, b)
        try a.put(["x": 2])
        try a.delete("gone")
        try b.put(["y": 2])
        try b.delete("going")
        try await stick.sync(a, b, a)
        for laptop in [a, b] {
            #expect(try laptop.values()?["x"] == 2 && laptop.values()?["y"] == 2)
            #expect(try laptop.values(of: "gone") == nil && laptop.values(of: "going") == nil)
        }
        #expect(try discarded(on: a, b) == [])
    }

    @Test func twoSticksAreMountedAtOnePathInTurn() async throws {
        func mount(_ name: String, for laptop: Laptop) async throws -> Int {
            rename(scratch.path(name), scratch.path("stick.db"))
            defer { rename(scratch.path("stick.db"), scratch.path(name)) }
            return try await laptop.container.sync(via: stick).pushed
        }
        #expect(try await [mount("red", for: a), mount("blue", for: a)] == [1, 1])
        try a.put(["x": 2], in: "second")
        #expect(try await mount("red", for: a) == 1)
        try a.put(["x": 3], in: "third")
        #expect(try await [mount("blue", for: a), mount("red", for: a), mount("blue", for: a)] == [2, 1, 0])
        _ = try await mount("blue", for: b)
        #expect(try b.container.status().objects == 3)
    }

    @Test func aStoreMovesToAnotherMainHubAndBack() async throws {
        for number in 0..<300 { try a.put(["x": 0], in: "bulk \(number)") }
        let other = try InMemoryHub()
        try await home.sync(a)
        try a.put(["x": 2])
        try await other.sync(a)
        try a.put(["x": 3])
        let report = try await a.container.sync(home.configuration)
        #expect(report.pushed == 1 && report.pulled == 0)
        #expect(try a.container.status().notice?.contains("restored") != true)
        try await home.sync(office)
        #expect(try office.values()?["x"] == 3 && discarded(on: a, office) == [])
    }

    @Test func threeLaptopsEditDifferentParagraphsAndSyncAtTheCamp() async throws {
        try a.editNote("leaks", to: "drips")
        try b.editNote("sticks", to: "creaks")
        try office.editNote("paint", to: "wire")
        try await camp.sync(a, b, office, a, b)
        #expect(try a.values()?["note"] == "The roof drips.\n\nThe door creaks.\n\nThe fence needs wire.\n")
        #expect(try discarded(on: a, b, office) == [])
    }

    @Test func theCampAndTheOfficeEditOneNote() async throws {
        try a.editNote("leaks", to: "drips")
        try await camp.sync(a, b)
        try office.editNote("paint", to: "wire")
        try await home.sync(office, b)
        #expect(try b.values()?["note"] == office.values()?["note"])
        #expect(try discarded(on: b) == [JSONValue(Laptop.note.replacing("leaks", with: "drips"))])
    }

    @Test func filesAndThePublishedModelTravelOnAStick() async throws {
        let bytes = noise(300_000)
        try a.put([
            "photo": JSONValue(
                parsing: String(decoding: JSONEncoder().encode(a.container.files.add(bytes)), as: UTF8.self))
        ])
        try a.container.publishModel()
        let newcomer = try Laptop(model: nil)
        try await stick.sync(a, newcomer)
        try await home.sync(newcomer, office)
        #expect(try newcomer.container.model == a.container.model)
        let reference = try #require(try office.values()?["photo"].flatMap(FileReference.init))
        #expect(try office.container.files.reader(for: reference).data(in: 0..<bytes.count) == bytes)
    }

    @Test func aHubInMemoryFeedsLiveEnginesAndCanBeTakenAway() async throws {
        let site = try InMemoryHub()
        home.isReachable = false
        var settings = home.configuration
        settings.sideHubs = [site.sideHub]
        let engines = try await MainActor.run { [settings] in
            try [a, b].map { try SyncEngine(container: $0.container, configuration: settings) }
        }
        try a.put(["x": 7])
        try await offloading { try eventually("the other laptop has it") { try b.values()?["x"] == 7 } }
        home.isReachable = true
        try await offloading { try eventually("it is sent home") { try a.container.status().pending == 0 } }
        try await home.sync(office)
        #expect(try office.values()?["x"] == 7)
        extendLifetime(engines)
    }

    @Test(arguments: [21, 51, 91, 10917, 11793, 17580]) func theSimulatorsFixedSurveysHold(seed: Int) throws {
        let run = try scratch.spawn([Scratch.executable + "-simulator", "field", String(seed), "1"])
        #expect(run.wait() == 0, "\(run.output.suffix(2000))")
    }
}

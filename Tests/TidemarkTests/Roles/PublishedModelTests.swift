import Testing
import Tidemark
import TidemarkStore
import TidemarkSync

/// How a model reaches the devices of its space.
struct PublishedModelTests {
    final class Memo: ManagedObject {
        @Attribute var text: String
    }

    let fleet: Fleet
    let office: Device
    let first: Model
    let second: Model

    init() throws {
        first = try Model(json: #"{"entities": {"Note": {"attributes": {"text": "string?"}}}}"#)
        second = try Model(
            json: #"{"entities": {"Note": {"attributes": {"body": {"type": "string?", "originalName": "text"}}}}}"#)
        fleet = try Fleet()
        office = try fleet.device(model: first)
        try office.put("Note", "n", ["text": "hello"])
    }

    func publish(_ model: Model) throws {
        _ = try office.store.write(.migration) { try $0.migrator.adopt(model) }
        try office.container.publishModel()
        try office.sync()
    }

    @Test func aDeviceFollowsEachPublicationAndShowsNoObjectForIt() throws {
        let device = try fleet.device()
        for model in [first, second, first] {
            try publish(model)
            try fleet.level(device, office)
            #expect(try device.container.model == model)
            #expect(try device.container.status().objects == 1)
        }
        #expect(try !office.container.publishModel())
    }

    @Test func aNewStoreHasTheModelBeforeItsFirstPage() throws {
        try office.sync()
        try publish(first)
        let device = try fleet.device(pageBytes: 1)
        try device.sync { message in
            if message.request.cursor > 0 { #expect(try device.container.model == first) }
            return .success(try fleet.answer(message))
        }
        #expect(try device.ids("Note") == ["n"])
    }

    @Test func aModelThatIsAppliedAfterwardsStaysUntilTheNextPublication() throws {
        try publish(first)
        _ = try office.store.write(.migration) { try $0.migrator.adopt(second) }
        try office.sync()
        #expect(try office.container.model == second)
        #expect(try office.container.status().warnings.first?.contains("model publish") == true)
    }

    @Test func aRestoredHubsEarlierModelIsNoConflict() throws {
        try publish(first)
        let restore = try fleet.backUpHub()
        try publish(second)
        let device = try fleet.device()
        try device.sync()
        try restore()
        try device.sync()
        #expect(try device.conflicts().isEmpty)
        #expect(try device.container.model == second)
    }

    @Test func aPinnedStoreKeepsItsModelSaysSoAndFollowsOnceItMay() throws {
        try publish(second)
        let device = try fleet.device(model: first)
        let following = device.stateMachine
        let address = HubAddress(url: "test", space: "default")
        device.stateMachine = SyncStateMachine(store: device.store, address: address, followsModel: false)
        try device.sync()
        #expect(try device.container.model == first)
        #expect(try device.container.status().warnings.first?.contains("another model") == true)
        device.stateMachine = following
        try device.sync()
        #expect(try device.container.model == second)
    }

    @Test func aStoreWhoseClassesSetItsModelDoesNotFollow() throws {
        try publish(first)
        let container = try PersistentContainer(for: [Memo.self], store: .inMemory)
        let model = try container.model
        let device = try fleet.device()
        device.stateMachine = SyncStateMachine(
            store: container.store, address: HubAddress(url: "test", space: "default"))
        try device.sync()
        #expect(try container.model == model)
        #expect(try container.status().warnings.contains { $0.contains("classes") })
    }

    @Test func aRefusedMigrationKeepsTheModelWarnsAndGoesOnSyncing() throws {
        let own = try Model(
            json: #"{"entities": {"Note": {"attributes": {"text": {"type": "string?", "originalName": "words"}}}}}"#)
        let device = try fleet.device(model: own)
        try device.put("Note", "m", ["text": "mine"])
        try publish(first)
        #expect(try device.sync() == nil)
        #expect(try device.container.model == own)
        #expect(try device.ids("Note") == ["m", "n"])
        #expect(try device.container.status().warnings.contains { $0.contains("cannot migrate") })
    }
}

import FoundationEssentials
import Oracle
import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkSQLite
import TidemarkSync

/// One of a survey's hubs, which may be put back or emptied. It requires that no sealed value reaches it in the clear.
final class Outpost {
    let name: String
    /// Two sticks share theirs.
    let address: HubAddress
    private(set) var hasLostCommits: Bool = false

    private let world: World
    private var storage: SQLiteStorage
    private var hasBackup: Bool = false
    private var restoreCount: Int = 0

    private var backup: String { "\(world.folder)/\(name).backup" }

    init(_ name: String, at url: String, in world: World) throws {
        self.name = name
        self.world = world
        address = HubAddress(url: url, space: "default")
        storage = try SQLiteStorage(path: nil)
    }

    var head: Int {
        get throws { try storage.read(space: address.space) { $0.head.position } }
    }

    func answer(_ request: HubRequest) throws -> HubResponse {
        try require(
            !request.objects.contains(run: Bytes(Surveyors.secret)), "\(name) was sent a sealed value in the clear")
        let hub = Hub(storage: storage, environment: world.clock.environment(offset: world.hubClockOffset))
        return HubResponse(status: 200, body: try hub.answer(request, space: address.space).encoded())
    }

    func strike() throws {
        if world.random.chance(15) {
            world.note("hub emptied", name)
            hasLostCommits = true
            storage = try SQLiteStorage(path: nil)
        } else if hasBackup, world.random.chance(70) {
            world.note("hub restored", name)
            hasLostCommits = true
            restoreCount += 1
            let path = "\(world.folder)/\(name)-\(restoreCount).db"
            try FileManager.default.copyItem(atPath: backup, toPath: path)
            storage = try SQLiteStorage(path: path)
        } else {
            world.note("hub backed up", name)
            try storage.database.copy(to: backup)
            hasBackup = true
        }
    }
}

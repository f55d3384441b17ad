import Oracle
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles
import TidemarkSQLite
import TidemarkStore
import TidemarkSync

/// Runs the hub of a history with files, and tells a `FileAudit` what the hub and each device have and refer to.
///
/// It reads the cells and the chunks themselves, and none of the product's indexes of references.
final class FilesWitness: Witness {
    static let hubName: String = "the hub"

    private static let rules: JSONValue = [
        "roles": [
            "till": [
                "Job": [
                    "where": ["shop": "$shop"], "create": true, "write": ["shop", "photo", "scan"], "delete": true,
                ]
            ]
        ]
    ]

    var audit: FileAudit = FileAudit()
    /// By the name of a device. Those with the whole space have none.
    var grants: [String: Grant] = [:]
    /// The names of the devices that fetch on demand.
    var onDemand: Set<String> = []

    private let world: World
    private let retention: HistoryRetention

    init(in world: World) {
        self.world = world
        retention = HistoryRetention(days: world.random.pick([0, 2, 30]))
    }

    var storage: SQLiteStorage {
        get throws {
            guard let storage = world.hubStorage else { throw Violation("there is no hub") }
            return storage
        }
    }

    var hub: Hub {
        get throws {
            Hub(
                storage: try storage, environment: world.clock.environment(offset: world.hubClockOffset),
                keeping: retention)
        }
    }

    func makeTill(of replica: Replica, in shop: String) throws {
        try applyRules()
        let access = Access.role(Assignment(role: "till", values: ["shop": [Bytes(shop)]]))
        _ = try storage.issueToken(named: replica.name, space: "default", access: access)
        grants[replica.name] = try storage.grant(named: replica.name)
    }

    private func applyRules() throws {
        try RulesChange(
            to: RuleBook(text: Self.rules.json, name: "the rules"), named: "the rules", in: "default", of: storage
        )
        .apply(environment: world.clock.environment())
    }

    func answer(_ request: HubRequest, from replica: Replica, by _: Hub) throws -> HubReply {
        let reply = try hub.answer(request, space: "default", grant: grants[replica.name])
        if request.operation == .push { try lookAtHub() }
        return reply
    }

    /// Requires that a till gets no byte of a file that nothing in its scope refers to.
    func answer(_ request: FileRequest, from replica: Replica) throws -> FileReply {
        let reply = try FileHub(of: hub).answer(request, space: "default", grant: grants[replica.name])
        guard request.operation == .download else {
            try lookAtHub()
            return reply
        }
        guard let shop = grants[replica.name]?.assignment?.values["shop"]?.first else { return reply }
        let inScope = Self.references(in: try statesOnHub().filter { $0["shop"]?.value == shop.jsonString })
        for (part, answer) in zip(request.parts, reply.answers) where answer.code == .stored {
            try require(
                inScope.contains(part.hash.description), "\(replica.name) got \(part.hash.short) from outside its scope"
            )
        }
        return reply
    }

    func store(_ reply: SyncStateMachine.PendingReply, bringing incoming: [WireObject], on replica: Replica) throws {
        try reply.store()
        try world.noteCells(replica.textOfStates)
        try look(at: replica)
    }

    func noteUnansweredPush(of refs: [Ref]) {}

    func noteCopy(of original: Replica, as copy: Replica) {
        grants[copy.name] = grants[original.name]
        if onDemand.contains(original.name) { onDemand.insert(copy.name) }
    }

    func noteRestore(
        of replica: Replica?, copies: (before: Set<Copy>, after: Set<Copy>),
        entries: (before: Set<Entry>, after: Set<Entry>)
    ) throws {
        guard let replica else {
            if !grants.isEmpty { try applyRules() }
            return audit.noteRestore(of: Self.hubName, to: try viewOfHub())
        }
        audit.noteRestore(of: replica.name, to: try view(of: replica))
    }

    // MARK: Looking

    func lookAtHub() throws { try audit.observe(viewOfHub(), of: Self.hubName) }
    func look(at replica: Replica) throws { try audit.observe(view(of: replica), of: replica.name) }

    func viewOfHub() throws -> FileAudit.View {
        let sql = "SELECT lower(hex(hash)) FROM tidemark_files WHERE \(Self.hasAllChunks(prefix: "tidemark_"))"
        return FileAudit.View(
            kind: .hub(historyDays: retention.days),
            files: try storage.database.read { Set(try $0[sql].all { $0.string(0) }) },
            referred: Self.references(in: try statesOnHub()), listed: [],
            seconds: world.clock.environment().now().unixSeconds)
    }

    func view(of replica: Replica) throws -> FileAudit.View {
        let sql =
            "SELECT lower(hex(hash)) FROM tm_files WHERE content IS NOT NULL AND \(Self.hasAllChunks(prefix: "tm_"))"
        let hasFiles = try replica.store.read { try FileCatalog(in: $0) != nil }
        let (files, listed) = try replica.store.database.read { connection in
            let values = try connection["SELECT kept, discarded FROM tm_conflicts WHERE NOT dismissed"].all {
                $0.string(0) + $0.string(1)
            }
            return (hasFiles ? try connection[sql].all { $0.string(0) } : [], values)
        }
        return FileAudit.View(
            kind: onDemand.contains(replica.name) ? .cache : .store, files: Set(files),
            referred: Self.references(in: Array(try replica.states().values)), listed: FileAudit.hashes(in: listed),
            seconds: world.clock.environment().now().unixSeconds)
    }

    private func statesOnHub() throws -> [ObjectState] {
        var states: [ObjectState] = []
        try storage.read(space: "default") { space in
            try space.scan(0...space.head.position) { version in
                if !version.isDisplaced { states.append(try ObjectState(decoding: version.state)) }
                return true
            }
        }
        return states
    }

    private static func hasAllChunks(prefix: String) -> String {
        "size = (SELECT total(length(bytes)) FROM \(prefix)chunks WHERE content = \(prefix)files.content)"
    }

    private static func references(in states: [ObjectState]) -> Set<String> {
        FileAudit.hashes(in: states.flatMap { $0.cells.map(\.value.string) })
    }
}

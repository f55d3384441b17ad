import Oracle
import TestSupport
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// The part of a history's world that roles add: the rules, the tokens, the calendar, and what the hub has held.
final class Chain {
    /// A token with the role `till`.
    final class Token {
        var shops: Set<String>
        /// The objects that have been pushed with it.
        var pushed: Set<Ref> = []
        /// The cells that the hub held of objects that matched, when they were pushed with it.
        var metByPushes: Set<Copy> = []
        private let issued: Grant

        fileprivate init(_ issued: Grant, shops: Set<String>) {
            self.issued = issued
            self.shops = shops
        }

        var grant: Grant {
            var grant = issued
            grant.access = .role(Assignment(role: "till", values: ["shop": shops.map { Bytes($0) }]))
            return grant
        }
    }

    static let shops: [String] = ["north", "south", "east"]

    let world: World
    var ledger: ChainLedger = ChainLedger()
    /// By the name of a device. The office has none.
    var tokens: [String: Token] = [:]
    private(set) var rules: [String: [PlainRule]] = [:]
    /// The seconds since 1970 of each date that has been written, by its JSON.
    private(set) var dates: [String: Int] = [:]
    private(set) var hub: Holdings = [:]
    /// Every state that the hub has held of each object.
    private(set) var pastStates: [Ref: Set<Cells>] = [:]
    /// By device, the objects whose unsent changes it has accepted under its true rights and on the hub's true state, and
    /// that nothing has disturbed since. The hub has no cause to refuse those.
    var undisturbed: [String: Set<Ref>] = [:]
    private var answerToHiddenObjects: PushOutcome?

    init(in world: World) { self.world = world }

    /// Returns whether this is the answer that every push of an object outside the role has had.
    func noteAnswerToHiddenObject(_ outcome: PushOutcome?) -> Bool {
        defer { answerToHiddenObjects = outcome }
        return answerToHiddenObjects == nil || answerToHiddenObjects == outcome
    }

    var storage: SQLiteStorage {
        get throws {
            guard let storage = world.hubStorage else { throw Violation("there is no hub") }
            return storage
        }
    }

    var hubSeconds: Int { world.clock.environment(offset: world.hubClockOffset).now().unixSeconds }

    func rights(of token: Token) -> PlainRights { PlainRights(rules: rules, shops: token.shops) }

    /// What a device should hold now.
    func scope(of device: String) -> Holdings {
        guard let token = tokens[device] else { return hub }
        let rights = rights(of: token)
        let now = hubSeconds
        return hub.filter { rights.holds($0.key, $0.value, at: now, dates: dates) }
    }

    /// Whether a device has heard of the rights that the hub would give it now.
    func knowsItsRights(_ replica: Replica) throws -> Bool {
        guard let assignment = tokens[replica.name]?.grant.assignment else { return true }
        let scope = try replica.store.read { try $0.scope() }
        return try !scope.isPullingFromStart
            && scope.rights == storage.rules(ofSpace: "default")?.rights(of: assignment)
    }

    func issueToken(to device: String) throws {
        _ = try storage.issueToken(named: device, space: "default", access: .readWrite)
        guard let grant = try storage.grant(named: device) else { throw Violation("the token is gone") }
        tokens[device] = Token(grant, shops: anyShops())
    }

    func anyShops() -> Set<String> {
        Set((0..<(world.random.chance(20) ? 2 : 1)).map { _ in world.random.pick(Self.shops) })
    }

    /// A date some days ago, as JSON. It is half a day from any limit of age, so no clock's tick decides anything.
    func anyDate() -> String {
        let days = world.random.pick([0, 0, 10, 20, 26, 29, 29, 30, 45, 400])
        let seconds = world.clock.environment().now().unixSeconds - days * 86_400 - 43_200
        let json = JSONValue(Instant(microseconds: seconds * 1_000_000).rfc3339).description
        dates[json] = seconds
        return json
    }

    func apply(_ new: [String: [PlainRule]]) throws {
        rules = new
        undisturbed = [:]
        let file = RandomRules.file(of: new)
        world.note("rules", file.description)
        let book = try RuleBook(text: file.json, name: "the rules")
        try RulesChange(to: book, named: "the rules", in: "default", of: storage)
            .apply(environment: world.clock.environment())
    }

    /// Reads what the hub holds now.
    func lookAtHub() throws {
        hub = [:]
        try storage.read(space: "default") { space in
            try space.scan(0...space.head.position) { version in
                guard !version.isDisplaced else { return true }
                let cells = Cells(try ObjectState(decoding: version.state))
                hub[Ref(version.key)] = cells
                pastStates[Ref(version.key), default: []].insert(cells)
                return true
            }
        }
    }
}

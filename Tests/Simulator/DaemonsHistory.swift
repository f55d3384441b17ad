/// A history of one of the other kinds, whose devices also hold long polls and push without pulling first, as daemons do.
struct DaemonsHistory: SimulatedHistory {
    private static var kinds: [any SimulatedHistory.Type] { [History.self, ChainHistory.self, EditsHistory.self] }

    private let history: any SimulatedHistory

    var world: World { history.world }

    init(seed: Int, logsCells: Bool) {
        history = Self.kinds[seed % Self.kinds.count].init(seed: seed, logsCells: logsCells)
        history.world.hasDaemons = true
    }

    func run() throws { try history.run() }
}

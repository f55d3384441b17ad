/// One run from one seed. A seed always gives the same history.
protocol SimulatedHistory: SendableMetatype {
    var world: World { get }

    init(seed: Int, logsCells: Bool)

    /// Throws at the first thing that the oracle finds wrong.
    func run() throws
}

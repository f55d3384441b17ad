import Tidemark
import TidemarkOS
import TidemarkProtocol
import TidemarkSQLite
import TidemarkStore

/// Drives a `SyncStateMachine` with one hub over HTTP. It belongs to one thread.
///
/// Its rounds take turns with those of every other process that syncs the same store.
final class Session {
    /// The hub answers a long poll within 45 seconds.
    static let pollSilenceSeconds: Double = 60

    let connection: HubConnection
    let stateMachine: SyncStateMachine
    /// Runs after each reply has been stored.
    var onReply: () throws -> Void = {}
    private let introduction: Introduction = Introduction()
    /// One round at a time runs on a store. A second would pull the first one's push as if it were a rival's.
    private let lockFile: LockFile?

    var address: HubAddress { connection.address }
    private var store: Store { connection.store }
    private var transport: Transport { connection.transport }
    /// A digest or a page of history is a long pass, during which the hub says nothing.
    private var longSilenceSeconds: Double { max(connection.configuration.timeoutSeconds, Self.pollSilenceSeconds) }

    init(over connection: HubConnection) throws {
        self.connection = connection
        stateMachine = SyncStateMachine(
            store: connection.store, address: connection.address, followsModel: !connection.configuration.pinsModel)
        lockFile = try connection.store.database.path.map { try LockFile(database: $0) }
        stateMachine.messages.introduction = introduction
    }

    /// How a round ended.
    enum Ending {
        case caughtUp
        /// All else was exchanged.
        case withUnsentObjects(SyncFault)
        case interrupted(SyncFault)
    }

    /// Runs one round, and records how it ended in the store. It throws only if the store fails or it is cancelled.
    func round(pullingFirst: Bool = true, with page: PolledPage? = nil) throws -> Ending {
        guard try awaitTurn() else { return .interrupted(Self.occupied) }
        defer { lockFile?.release(.sync) }
        do {
            try stateMachine.begin(pullingFirst: pullingFirst)
            try exchangeAll(with: page)
        } catch let fault as SyncFault {
            introduction.noteFailure()
            try stateMachine.conclude(interruptedBy: fault)
            return .interrupted(fault)
        }
        let unsent = try stateMachine.conclude()
        sendReport()
        guard let unsent else { return .caughtUp }
        return .withUnsentObjects(unsent)
    }

    /// A failure does not matter: the report is only for those who watch the fleet, and the next request repeats it.
    private func sendReport() {
        guard let report = try? stateMachine.messages.report() else { return }
        _ = try? send(report, silenceSeconds: 2)
    }

    /// Keeps a request on its way while it reads or writes the store, wherever the state machine allows.
    private func exchangeAll(with polled: PolledPage?) throws {
        var polled = polled
        // The transfer of the message at hand, or of its successor if that was started early.
        var inFlight: (any RunningRequest)?
        defer {
            if let inFlight { transport.abandon(inFlight) }
        }
        while let message = try stateMachine.nextMessage() {
            let result: Result<HubResponse, SyncFault>
            if let response = try polled.take()?.response(to: message, of: store) {
                // The message is never sent, and nor is any introduction in it.
                if message.request.report?.profile != nil { introduction.noteFailure() }
                result = .success(response)
            } else {
                let transfer = try inFlight ?? start(message)
                inFlight = transfer
                if message.hasSequel {
                    try transport.advancing { try stateMachine.prepareSequel(of: message) }
                }
                result = try finish(transfer)
            }
            let reply = try stateMachine.receive(result, for: message)
            inFlight = nil
            if let successor = reply.successor {
                inFlight = try start(successor)
                try transport.advancing(during: reply.store)
            } else {
                try reply.store()
            }
            try onReply()
        }
    }

    /// Holds the store's turn meanwhile, so that no push is half acknowledged.
    func compareWithHub(_ report: ([Difference]) throws -> Void) throws {
        guard try awaitTurn() else { throw Self.occupied }
        defer { lockFile?.release(.sync) }
        let comparison = HubComparison(store: store, stateMachine: stateMachine) { [self] message in
            try send(message, silenceSeconds: longSilenceSeconds).get().reply()
        }
        try comparison.run(report)
    }

    /// Asks for one page of the hub's history.
    func history(_ query: HistoryQuery) throws -> HubResponse {
        try send(stateMachine.messages.history(query), silenceSeconds: longSilenceSeconds).get()
    }

    static var occupied: SyncFault {
        let cause = "Another sync of this store, such as the daemon's, is waiting for the hub."
        return SyncFault(.passing, "\(cause) See 'tidemark status'.")
    }

    /// Waits while another process's round gets somewhere, and returns false if it does not within the timeout.
    private func awaitTurn() throws -> Bool {
        guard let lockFile else { return true }
        return try connection.awaitTurn {
            try lockFile.take(.sync)
        } progress: {
            try store.read { try $0.syncRecord().progress }
        }
    }

    private func send(_ message: Message, silenceSeconds: Double) throws -> Result<HubResponse, SyncFault> {
        try finish(start(message, silenceSeconds: silenceSeconds))
    }

    private func finish(_ transfer: any RunningRequest) throws -> Result<HubResponse, SyncFault> {
        let result = try connection.finish(transfer)
        if case .failure = result { introduction.noteFailure() }
        return result
    }

    /// Starts a long poll, which goes on beside later rounds.
    func startWaiting() throws -> (transfer: any RunningRequest, message: Message) {
        let message = try stateMachine.longPoll()
        return (try start(message, silenceSeconds: Self.pollSilenceSeconds), message)
    }

    /// Runs `attempt` again after each passing fault, until the timeout has gone by without progress.
    func retrying<Result>(_ attempt: () throws -> Result) throws -> Result {
        try connection.retrying(steps: { stateMachine.steps }, attempt)
    }

    private func start(_ message: Message, silenceSeconds: Double? = nil) throws -> any RunningRequest {
        try connection.start(message.body, to: message.path, silenceSeconds: silenceSeconds)
    }
}

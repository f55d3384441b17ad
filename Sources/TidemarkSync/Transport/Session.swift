import Tidemark
import TidemarkOS
import TidemarkProtocol
import TidemarkSQLite
import TidemarkStore

/// Drives a `SyncStateMachine` with one hub over HTTP. It belongs to one thread.
///
/// Its rounds take turns with those of every other process that syncs the same store.
final class Session {
    private static let maxSilenceSeconds: Double = 30
    /// The hub answers a long poll within 45 seconds.
    private static let pollSilenceSeconds: Double = 60

    let address: HubAddress
    let stateMachine: SyncStateMachine
    /// Runs after each reply has been stored.
    var onReply: () throws -> Void = {}
    private let store: Store
    private let configuration: SyncConfiguration
    private let transport: Transport
    private let isCancelled: () -> Bool
    private let introduction: Introduction = Introduction()
    /// One round at a time runs on a store. A second would pull the first one's push as if it were a rival's.
    private let lockFile: LockFile?

    init(
        store: Store, address: HubAddress, configuration: SyncConfiguration, transport: Transport,
        isCancelled: @escaping () -> Bool
    ) throws {
        self.address = address
        self.configuration = configuration
        self.transport = transport
        self.isCancelled = isCancelled
        stateMachine = SyncStateMachine(store: store, address: address, followsModel: !configuration.pinsModel)
        self.store = store
        lockFile = try store.database.path.map { try LockFile(database: $0) }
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
    func round(pullingFirst: Bool = true) throws -> Ending {
        guard try awaitTurn() else { return .interrupted(Self.occupied) }
        defer { lockFile?.release(.sync) }
        do {
            try stateMachine.begin(pullingFirst: pullingFirst)
            try exchangeAll()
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
    private func exchangeAll() throws {
        // The transfer of the message at hand, or of its successor if that was started early.
        var inFlight: Transfer?
        defer {
            if let inFlight { transport.abandon(inFlight) }
        }
        while let message = try stateMachine.nextMessage() {
            let transfer = try inFlight ?? start(message)
            inFlight = transfer
            if message.hasSequel {
                try transport.advancing { try stateMachine.prepareSequel(of: message) }
            }
            let reply = try stateMachine.receive(finish(transfer), for: message)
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
        // A digest is a pass over the whole space, during which the hub says nothing.
        let silenceSeconds = max(configuration.timeoutSeconds, Self.pollSilenceSeconds)
        let comparison = HubComparison(store: store, stateMachine: stateMachine) { [self] message in
            try send(message, silenceSeconds: silenceSeconds).get().reply()
        }
        try comparison.run(report)
    }

    /// Asks for one page of the hub's history.
    func history(_ query: HistoryQuery) throws -> HubResponse {
        let silenceSeconds = max(configuration.timeoutSeconds, Self.pollSilenceSeconds)
        return try send(stateMachine.messages.history(query), silenceSeconds: silenceSeconds).get()
    }

    static var occupied: SyncFault {
        let cause = "Another sync of this store, such as the daemon's, is waiting for the hub."
        return SyncFault(.passing, "\(cause) See 'tidemark status'.")
    }

    /// Waits while another process's round gets somewhere, and returns false if it does not within the timeout.
    private func awaitTurn() throws -> Bool {
        guard let lockFile else { return true }
        var lastProgress: SyncProgress?
        var deadline = 0.0
        while try !lockFile.take(.sync) {
            let progress = try store.read { try $0.syncRecord().progress }
            if progress != lastProgress {
                lastProgress = progress
                deadline = monotonicSeconds() + configuration.timeoutSeconds
            }
            guard monotonicSeconds() < deadline else { return false }
            try sleep(seconds: 0.02)
        }
        return true
    }

    private func send(_ message: Message, silenceSeconds: Double) throws -> Result<HubResponse, SyncFault> {
        try finish(start(message, silenceSeconds: silenceSeconds))
    }

    private func finish(_ transfer: Transfer) throws -> Result<HubResponse, SyncFault> {
        let result = try transport.finish(transfer, unless: isCancelled)
        if case .failure = result { introduction.noteFailure() }
        return result
    }

    /// Starts a long poll, which goes on beside later rounds, and returns it with the cursor that it carries.
    func startWaiting() throws -> (transfer: Transfer, cursor: Int) {
        let message = try stateMachine.messages.wait()
        return (try start(message, silenceSeconds: Self.pollSilenceSeconds), message.request.cursor)
    }

    /// Waits, while transfers go on. It throws if the session is cancelled meanwhile.
    func sleep(seconds: Double) throws { try transport.wait(seconds: seconds, unless: isCancelled) }

    private func start(_ message: Message, silenceSeconds: Double? = nil) throws -> Transfer {
        let transfer = try Transfer(
            Transfer.Post(path: message.path, type: Wire.mediaType, body: message.body), to: address,
            access: HubAccess(to: address, of: store, configuration: configuration),
            silenceSeconds: silenceSeconds ?? min(configuration.timeoutSeconds, Self.maxSilenceSeconds))
        transport.start(transfer)
        return transfer
    }
}

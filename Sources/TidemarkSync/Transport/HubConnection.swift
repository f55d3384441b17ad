import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

/// One thread's way to a store's hub. It posts messages, waits and retries, and throws soon once it is cancelled.
struct HubConnection {
    private static let maxSilenceSeconds: Double = 30

    let store: Store
    let address: HubAddress
    let configuration: SyncConfiguration
    let transport: Transport
    /// Set for a side hub, which must never be shown the main hub's token.
    var sideHub: SideHub?
    let isCancelled: () -> Bool

    var localHub: (any LocalHub)? { sideHub.map(\.local?.hub) ?? configuration.local?.hub }

    func start(_ body: Bytes, to path: String, silenceSeconds: Double? = nil) throws -> any RunningRequest {
        if let localHub { return LocalRequest(body, to: path, on: localHub, waking: transport) }
        let transfer = try Transfer(
            Transfer.Post(path: path, type: Wire.mediaType, body: body), to: address,
            access: sideHub?.access() ?? HubAccess(to: address, of: store, configuration: configuration),
            silenceSeconds: silenceSeconds ?? min(configuration.timeoutSeconds, Self.maxSilenceSeconds))
        transport.start(transfer)
        return transfer
    }

    func finish(_ transfer: any RunningRequest) throws -> Result<HubResponse, SyncFault> {
        try transport.finish(transfer, unless: isCancelled)
    }

    /// Waits, while transfers go on.
    func sleep(seconds: Double) throws { try transport.wait(seconds: seconds, unless: isCancelled) }

    /// Waits until `take` gets a lock from another process, for as long as that one's `progress` changes. Returns false if it
    /// stands still for the timeout.
    func awaitTurn<Progress: Equatable>(take: () throws -> Bool, progress: () throws -> Progress) throws -> Bool {
        var lastProgress: Progress? = .none
        var deadline = 0.0
        while try !take() {
            let current = try progress()
            if lastProgress != .some(current) {
                lastProgress = .some(current)
                deadline = monotonicSeconds() + configuration.timeoutSeconds
            }
            guard monotonicSeconds() < deadline else { return false }
            try sleep(seconds: 0.02)
        }
        return true
    }

    /// Runs `attempt` again after each passing fault, until the timeout has gone by in which `steps` has not grown.
    func retrying<Result>(steps: () -> Int, _ attempt: () throws -> Result) throws -> Result {
        var backoff = Backoff()
        var lastSteps = steps()
        var deadline = monotonicSeconds() + configuration.timeoutSeconds
        while true {
            do {
                return try attempt()
            } catch let fault as SyncFault {
                if steps() != lastSteps {
                    lastSteps = steps()
                    deadline = monotonicSeconds() + configuration.timeoutSeconds
                    backoff.reset()
                }
                let secondsLeft = deadline - monotonicSeconds()
                let hasTimeToRetry = secondsLeft > (fault.retryAfterSeconds ?? 0)
                guard !fault.isBlocking, hasTimeToRetry else {
                    throw TidemarkError(.hub, fault.reason)
                }
                let seconds = backoff.nextSeconds(after: fault, random: store.environment.random())
                try sleep(seconds: min(seconds, secondsLeft))
            }
        }
    }
}

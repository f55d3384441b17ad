import CCurl
import Tidemark
import TidemarkOS

/// Runs transfers side by side on one thread, and keeps their connections for the next.
///
/// It is `Sendable` because other threads only call `wake()`, which libcurl allows; the rest belongs to the sync thread,
/// or to the one that it lends the transport to in `advancing`.
final class Transport: @unchecked Sendable {
    /// Shows a watchdog that the thread is not stuck: it either sleeps here, or keeps coming back to do so.
    struct Activity {
        var sleeps: Int = 0
        var isAsleep: Bool = false
    }

    private static let isStarted: Bool = tidemark_curl_start() == CURLE_OK

    private let multi: UnsafeMutableRawPointer
    private let sockets: OpenSockets = OpenSockets()
    private var running: [Transfer] = []
    let activity: Locked<Activity> = Locked(Activity())

    init() throws(TidemarkError) {
        guard Self.isStarted, let multi = curl_multi_init() else {
            throw TidemarkError(.hub, "libcurl did not start. Check the limits on memory and open files.")
        }
        self.multi = multi
    }

    deinit {
        for transfer in running { curl_multi_remove_handle(multi, transfer.handle) }
        curl_multi_cleanup(multi)
    }

    /// Adds a transfer, which moves from the next `advance` on.
    func start(_ transfer: Transfer) {
        let isWatched = sockets.watch(transfer.handle).allSatisfy { $0 == CURLE_OK }
        guard isWatched, curl_multi_add_handle(multi, transfer.handle) == CURLM_OK else {
            transfer.end(with: CURLE_FAILED_INIT)
            return
        }
        running.append(transfer)
    }

    /// Drops a transfer, whether or not it has ended.
    func abandon(_ request: any RunningRequest) {
        guard let transfer = request as? Transfer else { return }
        curl_multi_remove_handle(multi, transfer.handle)
        running.removeAll { $0 === transfer }
    }

    /// Waits for the end of a transfer. It throws if it is cancelled meanwhile.
    func finish(_ transfer: any RunningRequest, unless isCancelled: () -> Bool) throws -> Result<HubResponse, SyncFault>
    {
        defer { abandon(transfer) }
        while true {
            if let result = transfer.result { return result }
            if isCancelled() { throw CancellationError() }
            advance(seconds: .infinity)
        }
    }

    /// Waits, while transfers go on. It throws if it is cancelled meanwhile.
    func wait(seconds: Double, unless isCancelled: () -> Bool) throws {
        let end = monotonicSeconds() + seconds
        while monotonicSeconds() < end {
            if isCancelled() { throw CancellationError() }
            advance(seconds: end - monotonicSeconds())
        }
    }

    /// Makes `advance` return soon.
    func wake() { curl_multi_wakeup(multi) }

    /// Moves what bytes it can. Unless a transfer ends, it then sleeps until there is more to do, `wake()` is called,
    /// or `seconds` have passed.
    func advance(seconds: Double) {
        let idleSeconds = move()
        activity.with {
            $0.sleeps &+= 1
            $0.isAsleep = true
        }
        defer { activity.with { $0.isAsleep = false } }
        if let idleSeconds { sleep(seconds: min(seconds, idleSeconds)) }
    }

    /// Moves bytes on a second thread while this one does `work`, which must not touch a transfer.
    func advancing(during work: () throws -> Void) rethrows {
        let isDone = Locked(false)
        let helper = Worker(name: "tidemark.transport") {
            while !isDone.current {
                if let idleSeconds = self.move() { self.sleep(seconds: idleSeconds) }
            }
        }
        defer {
            isDone.with { $0 = true }
            wake()
            helper.join(seconds: .infinity)
        }
        try work()
    }

    /// Returns for how long there is nothing to do, or nil if a transfer has ended.
    private func move() -> Double? {
        var count: Int32 = 0
        curl_multi_perform(multi, &count)
        while let message = curl_multi_info_read(multi, &count)?.pointee {
            guard message.msg == CURLMSG_DONE else { continue }
            running.first { $0.handle == message.easy_handle }?.end(with: message.data.result)
        }
        var idleSeconds = Double.infinity
        for transfer in running where transfer.result == nil {
            if let seconds = transfer.checkSilence(among: sockets) {
                idleSeconds = min(idleSeconds, seconds)
            } else {
                retireConnections(after: transfer)
            }
        }
        let ended = running.filter { $0.result != nil }
        for transfer in ended { abandon(transfer) }
        return ended.isEmpty ? idleSeconds : nil
    }

    /// Ends the connection of a silent transfer, which libcurl would keep and use again if it is HTTP/2. The idle ones
    /// go too: what killed one, such as a change of network, has likely killed them all.
    private func retireConnections(after silent: Transfer) {
        var busyPorts = Set(running.filter { $0.result == nil }.map(\.localPort))
        busyPorts.remove(silent.localPort)
        sockets.shutDown(sparingLocalPorts: busyPorts)
    }

    private func sleep(seconds: Double) {
        let milliseconds = min(max(seconds, 0), 3600) * 1000
        curl_multi_poll(multi, nil, 0, Int32(milliseconds.rounded(.up)), nil)
    }
}

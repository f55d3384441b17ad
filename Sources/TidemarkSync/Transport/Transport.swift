import CCurl
import Tidemark
import TidemarkOS

/// Runs transfers side by side on one thread, and keeps their connections for the next.
///
/// It is `Sendable` because other threads only call `wake()`, which libcurl allows; the rest belongs to the sync thread.
final class Transport: @unchecked Sendable {
    private static let isStarted: Bool = tidemark_curl_start() == CURLE_OK

    private let multi: UnsafeMutableRawPointer
    private var running: [Transfer] = []
    /// How often it has slept, and whether it does now. A thread that keeps coming back to it is not stuck.
    let naps: Locked<(count: Int, isAsleep: Bool)> = Locked((0, false))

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

    func start(_ transfer: Transfer) {
        guard curl_multi_add_handle(multi, transfer.handle) == CURLM_OK else {
            return transfer.end(with: CURLE_FAILED_INIT)
        }
        running.append(transfer)
    }

    func abandon(_ transfer: Transfer) {
        curl_multi_remove_handle(multi, transfer.handle)
        running.removeAll { $0 === transfer }
    }

    /// Makes `advance` return soon.
    func wake() { curl_multi_wakeup(multi) }

    /// Moves what bytes it can. Unless a transfer ends, it then sleeps until there is more to do, `wake()` is called,
    /// or `seconds` have passed.
    func advance(seconds: Double) {
        var count: Int32 = 0
        curl_multi_perform(multi, &count)
        while let message = curl_multi_info_read(multi, &count)?.pointee {
            guard message.msg == CURLMSG_DONE else { continue }
            running.first { $0.handle == message.easy_handle }?.end(with: message.data.result)
        }
        let sleep = running.filter { $0.result == nil }.reduce(seconds) { min($0, $1.checkSilence()) }
        let ended = running.filter { $0.result != nil }
        ended.forEach(abandon)
        naps.with { $0 = ($0.count &+ 1, true) }
        defer { naps.with { $0.isAsleep = false } }
        if ended.isEmpty { curl_multi_poll(multi, nil, 0, Int32((min(max(sleep, 0), 3600) * 1000).rounded(.up)), nil) }
    }
}

import CSystemd
import Dispatch
import Glibc
import Synchronization
import TidemarkBase

/// Posted by the signal handlers, which may do little else. The semaphore protects itself.
private nonisolated(unsafe) let signals: UnsafeMutablePointer<sem_t> = .allocate(capacity: 1)
private let isStopping: Atomic<Bool> = Atomic(false)

/// What a server says to, and hears from, whatever started it.
package enum ServiceManager {
    /// From now on, SIGTERM, SIGINT and SIGHUP wait for `run`.
    package static func prepare() {
        sem_init(signals, 0, 0)
        isStopping.store(false, ordering: .relaxed)
        // Blocking them would not do: `dispatchMain` unblocks every signal on its thread.
        for number in [SIGTERM, SIGINT, SIGHUP] {
            signal(number) { number in
                if number != SIGHUP { isStopping.store(true, ordering: .releasing) }
                sem_post(signals)
            }
        }
        signal(SIGPIPE, SIG_IGN)
        raiseLimitOnOpenFiles()
    }

    private static func raiseLimitOnOpenFiles() {
        var files = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        guard getrlimit(resource, &files) == 0 else { return }
        // A connection has its socket, and two descriptors for a response in a scratch file.
        let wanted = rlim_t(4 * HTTPServer.Capacity.fleet.connections)
        files.rlim_cur = max(files.rlim_cur, min(files.rlim_max, wanted))
        setrlimit(resource, &files)
    }

    /// Tells systemd, if it is there, that the server is ready, and returns once it has been told to stop.
    ///
    /// `reload` runs at each SIGHUP; if it throws, it must have changed nothing. Under a watchdog, `stuckPart` is asked four
    /// times in each of its periods, and systemd hears that all is well only when it names nothing.
    package static func run(
        reload: () throws -> Void, stuckPart: @escaping @Sendable () -> String?
    ) {
        sd_notify(0, "READY=1")
        let watchdog = startWatchdog(stuckPart)
        defer { watchdog?.cancel() }
        while true {
            guard sem_wait(signals) == 0 else { continue }
            guard !isStopping.load(ordering: .acquiring) else { break }
            sd_notify(0, "RELOADING=1")
            do {
                try reload()
                Log.write(.info, "Reloaded the settings.")
            } catch {
                Log.write(.error, "The new settings are refused, and the old ones stay: \(error)")
            }
            sd_notify(0, "READY=1")
        }
        sd_notify(0, "STOPPING=1")
    }

    /// Sets the line that `systemctl status` shows.
    package static func show(status: String) {
        sd_notify(0, "STATUS=" + String(status.printable().prefix(1000)))
    }

    /// Returns nil if systemd keeps no watchdog on this process.
    private static func startWatchdog(
        _ stuckPart: @escaping @Sendable () -> String?
    ) -> (any DispatchSourceTimer)? {
        var microseconds: UInt64 = 0
        guard sd_watchdog_enabled(0, &microseconds) > 0 else { return nil }
        let timer = DispatchSource.makeTimerSource(queue: DispatchQueue(label: "tidemark.watchdog"))
        let periodSeconds = Double(microseconds) / 1e6
        timer.schedule(deadline: .now(), repeating: periodSeconds / 4)
        timer.setEventHandler {
            guard let part = stuckPart() else {
                sd_notify(0, "WATCHDOG=1")
                return
            }
            Log.write(
                .warning,
                "\(part) has made no progress since the last check. "
                    + "The watchdog restarts the service if that lasts.")
        }
        timer.activate()
        return timer
    }
}

import CSystemd
import Glibc

/// Posted by the signal handler, which may do little else. The semaphore protects itself.
private nonisolated(unsafe) let stopRequests: UnsafeMutablePointer<sem_t> = .allocate(capacity: 1)

/// What a server says to, and hears from, whatever started it.
package enum ServiceManager {
    /// From now on, SIGTERM and SIGINT wait for `runUntilStopped()`.
    package static func prepare() {
        sem_init(stopRequests, 0, 0)
        // Blocking them would not do: `dispatchMain` unblocks every signal on its thread.
        for number in [SIGTERM, SIGINT] { signal(number) { _ in sem_post(stopRequests) } }
        signal(SIGPIPE, SIG_IGN)
        var files = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        if getrlimit(resource, &files) == 0 {
            files.rlim_cur = max(files.rlim_cur, min(files.rlim_max, rlim_t(2 * HTTPServer.mostConnections)))
            setrlimit(resource, &files)
        }
    }

    /// Tells systemd, if it is there, that the server is ready, and returns once it has been told to stop.
    package static func runUntilStopped() {
        sd_notify(0, "READY=1")
        while sem_wait(stopRequests) != 0 {}
        sd_notify(0, "STOPPING=1")
    }
}

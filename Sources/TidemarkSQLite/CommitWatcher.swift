import CLinux
import Dispatch
import Glibc
import TidemarkOS

/// Calls back, on a private queue, after any process has committed. Several commits may share one call.
final class CommitWatcher {
    private static let pollSeconds: Double = 0.25

    private let source: any DispatchSourceProtocol

    init(_ lockFile: LockFile, onCommit: @escaping @Sendable () -> Void) {
        let queue = DispatchQueue(label: "tidemark.commits")
        let descriptor = inotify_init1(Int32(IN_NONBLOCK | IN_CLOEXEC))
        let events = descriptor >= 0 ? File(owning: descriptor) : nil
        if let events, inotify_add_watch(descriptor, lockFile.path, UInt32(IN_ATTRIB)) >= 0 {
            source = DispatchSource.makeReadSource(fileDescriptor: descriptor, queue: queue)
            source.setEventHandler {
                var discarded = [UInt8](repeating: 0, count: 4096)
                while read(events.descriptor, &discarded, discarded.count) > 0 {}
                onCommit()
            }
            source.setCancelHandler { extendLifetime(events) }
        } else {
            // A user has few inotify instances. Without one, looking now and then is late but still right.
            let timer = DispatchSource.makeTimerSource(queue: queue)
            timer.schedule(deadline: .now(), repeating: Self.pollSeconds)
            timer.setEventHandler(handler: onCommit)
            source = timer
        }
        source.activate()
    }

    deinit { source.cancel() }
}

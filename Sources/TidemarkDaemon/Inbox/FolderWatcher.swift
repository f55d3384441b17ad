import CLinux
import Glibc
import TidemarkCore
import TidemarkOS

/// Hears through inotify of files that are finished in some folders.
final class FolderWatcher {
    enum Event {
        /// A writer closed it, or it was renamed in.
        case finished(path: String)
        /// Events were lost, a folder came, went or changed its mode, or a file came in a way that says nothing of its writer.
        case unclear
    }

    private let events: File
    private var folders: [Int32: String] = [:]
    /// The files whose creation it has heard of, and not yet their closing.
    private(set) var unfinished: Set<String> = []

    init() throws(SystemError) {
        events = File(owning: try systemCall { inotify_init1(Int32(IN_NONBLOCK | IN_CLOEXEC)) })
    }

    func watch(_ folder: String) throws(SystemError) {
        let mask = UInt32(
            IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR)
        folders[try systemCall { inotify_add_watch(events.descriptor, folder, mask) }] = folder
    }

    /// Waits until there are events, `interruption` can be read, or the time has passed.
    func next(withinSeconds seconds: Double?, or interruption: File) -> [Event] {
        var waited = [events, interruption].map { pollfd(fd: $0.descriptor, events: Int16(POLLIN), revents: 0) }
        poll(&waited, 2, seconds.map { Int32(max($0, 0) * 1000) + 1 } ?? -1)
        var buffer = [UInt8](repeating: 0, count: 1 << 16)
        let count = read(events.descriptor, &buffer, buffer.count)
        var (found, offset) = ([Event](), 0)
        while offset < count {
            let event = buffer.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: offset, as: inotify_event.self) }
            let start = offset + MemoryLayout<inotify_event>.size
            offset = start + Int(event.len)
            guard let folder = folders[event.wd], event.mask & UInt32(IN_ISDIR) == 0, event.len > 0 else {
                if event.mask & UInt32(IN_IGNORED) != 0 { folders[event.wd] = nil }
                if event.mask & UInt32(IN_Q_OVERFLOW) != 0 { unfinished = [] }
                found.append(.unclear)
                continue
            }
            guard event.mask & UInt32(IN_ATTRIB) == 0 else { continue }
            let path = folder + "/" + String(decoding: buffer[start..<offset].prefix { $0 != 0 }, as: UTF8.self)
            if event.mask & UInt32(IN_CREATE) == 0 {
                unfinished.remove(path)
                found.append(.finished(path: path))
            } else if Path.status(of: path)?.st_nlink ?? 0 > 1 {
                found.append(.unclear)
            } else {
                if unfinished.count >= 10_000 { unfinished = [] }
                unfinished.insert(path)
            }
        }
        return found
    }
}

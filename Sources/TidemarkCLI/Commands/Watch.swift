import Dispatch
import Glibc
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore

extension Command {
    static let watch: Command = Command(
        name: "watch", summary: "Print a JSON line for each change, as it commits.",
        operands: "[ENTITY...]", operandCount: 0...Int.max,
        options: [.condition, .json],
        details:
            "A reader that falls behind gets each object's latest change. An object that ceases to meet --where comes as a delete.",
        examples: ["tidemark watch expenses"]
    ) { invocation in
        let service = try invocation.service()
        exitWhenOutputCloses()
        let commits = DispatchSemaphore(value: 0)
        let subscription = service.subscribe { commits.signal() }
        defer { extendLifetime(subscription) }

        let start = FeedCursor(after: try service.endOfFeed().lastChange)
        var feed = try service.feed(from: start, entities: invocation.operands, where: invocation[.condition])
        try service.notices(aboutEntities: invocation.operands).forEach(Console.notice)
        while true {
            var lines: [UInt8] = []
            let isCaughtUp = try feed.readPage { event in
                try event.appendJSON(to: &lines)
                lines.append(UInt8(ascii: "\n"))
                return lines.count < ChangeFeed.pageBytes
            }
            // Printed after the read has ended, so that a slow reader does not keep the write-ahead log from emptying.
            try Console.write(Bytes(lines))
            if isCaughtUp { commits.wait() }
        }
    }
}

/// Ends the process as soon as the reader of its output has gone, which would otherwise go unnoticed until the next change.
private func exitWhenOutputCloses() {
    _ = Worker(name: "tidemark.output") {
        // With no event asked for, `poll` reports only that the pipe has closed.
        var output = pollfd(fd: STDOUT_FILENO, events: 0, revents: 0)
        while poll(&output, 1, -1) < 1 {}
        _exit(0)
    }
}

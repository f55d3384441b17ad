import Glibc
import Tidemark
import TidemarkBase
import TidemarkSQLite
import TidemarkService

Connection.disableMemoryStatistics()
SwiftTerms.disable()
// libdispatch would tell the journal that it may not raise a thread's priority.
setenv("LIBDISPATCH_LOG", "NO", 0)

do {
    let arguments = try (0..<Int(CommandLine.argc)).dropFirst().map { index in
        guard let text = CommandLine.unsafeArgv[index], let argument = String(validatingCString: text)
        else {
            throw TidemarkError(
                .usage, "Argument \(index) is not UTF-8. Check the terminal's encoding.")
        }
        return argument
    }
    switch try Request(parsing: arguments) {
    case .text(let text): try Console.print(text)
    case .run(let command, let operands, let flags):
        try command.run(Invocation(operands: operands, flags: flags))
    }
} catch is Console.ClosedPipe {
    exit(0)
} catch {
    if Log.isJournal { Log.write(.error, "\(error)") } else { Console.notice("tidemark: \(error)") }
    exit(exitStatus(for: error))
}

/// The exit statuses that `docs/commands.md` lists.
private func exitStatus(for error: any Error) -> Int32 {
    guard let error = error as? TidemarkError else { return 1 }
    switch error.code {
    case .usage: return 2
    case .hub: return 3
    case .store, .diskFull, .newerFormat: return 4
    case .unavailable: return 5
    default: return 1
    }
}

import Tidemark
import TidemarkBase
import TidemarkOS

/// Prints what an import would change as it is found: as lines, or as the member `changes` of its report in JSON.
final class DifferencePrinter: Sendable {
    private static let opening: String = #"{"changes":["#

    private let isJSON: Bool
    private let hasPrinted: Locked<Bool> = Locked(false)

    /// Nil without `--diff`.
    init?(for invocation: Invocation, isDryRun: Bool) throws {
        guard try invocation.isSet(.diff) else { return nil }
        guard isDryRun else { throw TidemarkError(.usage, "--diff shows what would change. Add --dry-run.") }
        isJSON = try invocation.isSet(.json)
    }

    func print(_ difference: ObjectDifference) throws {
        let isFirst = !hasPrinted.with { exchange(&$0, with: true) }
        guard !isJSON else {
            return try Console.write(Bytes((isFirst ? Self.opening : ",") + difference.json.description))
        }
        var lines = ["\(difference.change) \(difference.objectID)"]
        for name in difference.names {
            let values = [difference.old?[name], difference.new?[name]].map { $0 ?? .null }
            let (old, new) =
                Excerpts.ofDifference(between: values[0], and: values[1]) ?? (
                    values[0].description.excerpt, values[1].description.excerpt
                )
            lines.append(
                "  \(name.excerpt): " + (difference.old == nil ? new : difference.new == nil ? old : "\(old) -> \(new)")
            )
        }
        try Console.print(lines.joined(separator: "\n"))
    }

    func finish(with report: JSONValue) throws {
        try Console.write(
            Bytes((hasPrinted.current ? "" : Self.opening) + "]," + report.description.dropFirst() + "\n"))
    }
}

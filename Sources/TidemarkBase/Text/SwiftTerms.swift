import FoundationEssentials
import Synchronization

/// Turns the remedies in a message, which name flags and commands, into what a Swift program can do instead.
///
/// A command that only a hub's operator runs, or that has no counterpart in the library, stays as it is.
package enum SwiftTerms {
    private static let isWanted: Atomic<Bool> = Atomic(true)

    /// Each phrase comes before any that is a part of it.
    private static let phrases: [(command: String, swift: String)] = [
        ("See 'tidemark conflicts'", "See the context's conflicts()"),
        ("See 'tidemark model show'", "See the model's entityDescriptions"),
        ("See 'tidemark status'", "See the container's status()"),
        ("'tidemark pending discard --refused'", "discardRefusedChanges()"),
        ("'tidemark pending discard'", "discardPendingChanges(of:)"),
        ("'tidemark pending'", "pendingChanges()"),
        ("'tidemark delete --erase'", "the context's erase(_:)"),
        ("Run 'tidemark compact'", "Call the container's compact()"),
        ("run 'tidemark join'", "call the container's join(_:as:)"),
        ("run 'tidemark model publish'", "call publishModel()"),
        ("Give it one with 'tidemark model apply FILE'", "Open it with classes or a Model"),
        ("Fetch it, or run 'tidemark sync --files all'", "Fetch it with the container's fetchFile(_:)"),
        (#"with "merge": "counter"."#, #"with "merge": "counter", or in the class with .merge(.counter)."#),
        ("'tidemark attach'", "the container's files"),
        ("'--model pinned'", "SyncConfiguration.pinsModel"),
        ("'--files on-demand'", "SyncConfiguration.fetchesFilesOnDemand"),
        ("Name one with --keyring, or give the container one", "Give the container one with useKeyring(_:)"),
        (", or pass --force to replace it", ", or remove that one"),
        ("Leave its object out with --where", "Leave its object out of the request"),
        (", or ?entity= on the socket", ""),
        (", or ?format=csv on the socket", ""),
        (" --hub URL", " --hub"),
        (" --files DIR", " --files"),
        ("pass another --", "set another --"),
        ("pass --", "set --"),
        ("Pass --", "Set --"),
    ]

    private static let settings: [Substring: String] = [
        "at": "ImportOptions.pointer", "columns": "ImportOptions.isColumnar", "encoding": "ImportOptions.encoding",
        "entity": "ImportOptions.entity", "files": "ImportOptions.filesFolder", "force": "ImportOptions.forcesPruning",
        "format": "ImportOptions.format", "hash-id": "ImportOptions.hashesIDs", "key": "ImportOptions.key",
        "keyed": "ImportOptions.isKeyed", "prune": "ImportOptions.prunes", "seed": "ImportOptions.isSeed",
        "skip-invalid": "ImportOptions.skipsInvalid", "unknown": "ImportOptions.unknownFields",
        "unwrap": "ImportOptions.unwrappedField", "hub": "SyncConfiguration.hub", "rebind": "SyncConfiguration.rebinds",
        "space": "SyncConfiguration.space", "token-file": "SyncConfiguration.tokenFile",
        "ca-file": "SyncConfiguration.caFile", "keyring": "a keyring",
    ]

    /// Leaves every message as it is written. It affects the whole process, so only the executable calls it, first.
    package static func disable() { isWanted.store(false, ordering: .relaxed) }

    package static func translating(_ message: String) -> String {
        guard isWanted.load(ordering: .relaxed) else { return message }
        let text = phrases.reduce(message) { $0.replacing($1.command, with: $1.swift) }
        var isInQuotes = false
        let words = text.split(separator: " ", omittingEmptySubsequences: false).map { word -> String in
            // What stands in quotes is a user's own text, or a whole command.
            if word.hasPrefix("'") { isInQuotes = true }
            defer { if word.dropFirst().reversed().drop(while: ".,:;)".contains).first == "'" { isInQuotes = false } }
            let flag = word.dropFirst(2).prefix { $0.isLetter || $0 == "-" }
            guard !isInQuotes, word.hasPrefix("--"), let setting = settings[flag] else { return String(word) }
            return setting + word[flag.endIndex...]
        }
        return words.joined(separator: " ")
    }
}

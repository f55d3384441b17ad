import TidemarkBase
import TidemarkSync

extension Command {
    static let undo: Command = Command(
        name: "undo", summary: "Reverse entries of the hub's history, or what one device has sent.",
        operands: "[NUMBER...]", operandCount: 0...Int.max,
        options: [.author, .since, .until, .carried, .previewUndo] + Option.syncing + [.json],
        details: """
            It syncs, reverses the changes as new writes in one transaction, and syncs again.
            It leaves alone, and names, whatever someone has set since. An undo is an entry too, and can be undone.
            """,
        examples: ["tidemark undo 4821 --dry-run", "tidemark undo --by till-7 --since 2h"]
    ) { invocation in
        let selection = try invocation.undoSelection()
        let isDryRun = try invocation.isSet(.previewUndo)
        let isJSON = try invocation.isSet(.json)
        let sync = try invocation.singleSync()
        _ = try sync.runShowingProgress(requiresAllSent: false, movesFiles: false)

        var undo = Undo(selection, in: try sync.history())
        undo.isDryRun = isDryRun
        let report = try undo.runShowingProgress()
        if isJSON { try Console.print(json: report.json) } else { try Console.print(report.text(isDryRun: isDryRun)) }
        if report.carried > 0 {
            let count = report.carried.counting("change")
            Console.notice(
                "It leaves \(count) that the device says it only sent again, or brought from a side hub. "
                    + "Add --carried if you doubt that.")
        }
        guard !isDryRun, report.reverted > 0 else { return }
        do {
            _ = try sync.runShowingProgress(movesFiles: false)
        } catch let error as TidemarkError where error.code == .hub {
            throw error.rewritten(
                "\(error.message)\nThe undo is saved in this store, and the next sync sends what is left of it.")
        }
    }
}

extension Option {
    fileprivate static let carried: Option = Option(
        "carried", nil, "With --by, also reverse what the device only sent again, or brought from a side hub.")
    fileprivate static let previewUndo: Option = Option(
        "dry-run", nil, "Sync, say what it would do, and reverse nothing.")
}

extension Invocation {
    fileprivate func undoSelection() throws -> Undo.Selection {
        let hasFilter = [Option.author, .since, .until, .carried].contains(where: isGivenAsFlag)
        if !operands.isEmpty, !hasFilter {
            return .entries(
                try operands.map { operand in
                    guard let number = Int(operand), (0..<1 << 53).contains(number) else {
                        throw TidemarkError(.usage, "\(operand.quoted) is no entry's number. See 'tidemark log'.")
                    }
                    return number
                })
        }
        guard operands.isEmpty, let name = self[.author], let since = try time(.since) else {
            throw TidemarkError(
                .usage, "Give the numbers of entries from 'tidemark log', or else --by NAME and --since TIME.")
        }
        return .device(name, since: since, until: try time(.until), includesCarried: try isSet(.carried))
    }
}

extension Undo {
    fileprivate func runShowingProgress() throws -> UndoReport {
        let bar = ProgressBar("Undoing")
        defer { bar?.clear() }
        var undo = self
        undo.onProgress = { bar?.show($0) }
        undo.onNotice = Console.notice
        undo.onSkip = { object, reason in
            bar?.clear()
            Console.notice("Left alone in \(object): \(reason)")
        }
        return try undo.run()
    }
}

extension UndoReport {
    fileprivate var json: JSONValue {
        ["reverted": JSONValue(reverted), "skipped": JSONValue(skipped), "carried": JSONValue(carried)]
    }

    fileprivate func text(isDryRun: Bool) -> String {
        guard reverted + skipped > 0 else { return "Nothing is left to undo." }
        return "\(reverted.counting("object")) \(isDryRun ? "would be " : "")reverted, \(skipped.grouped) skipped"
    }
}

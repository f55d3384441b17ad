import Tidemark
import TidemarkBase

/// What the words of a command line ask for.
enum Request {
    /// Print this help or version, and do nothing else.
    case text(String)
    /// Run the command. Its flags are by name, and a switch has the value "true".
    case run(Command, operands: [String], flags: [String: [String]])

    /// Flags may stand anywhere, before the command too.
    init(parsing arguments: [String]) throws(TidemarkError) {
        let line = CommandLineWords(arguments)
        if line.hasFlag("version") || line.words == ["version"] {
            self = .text("tidemark \(productVersion)")
            return
        }
        let startsWithHelp = line.words.first == "help"
        let wantsHelp = startsWithHelp || line.hasFlag(Option.help.name)
        let words = startsWithHelp ? Array(line.words.dropFirst()) : line.words
        guard let command = Self.longestCommand(startingWords: words) else {
            self = .text(try Self.overview(of: words, wantsHelp: wantsHelp || arguments.isEmpty))
            return
        }
        if wantsHelp {
            self = .text(Help.page(for: command))
            return
        }
        let operands = Array(words.dropFirst(command.words.count))
        let values = try Self.values(of: line.flags, for: command)
        try Self.checkCount(of: operands, for: command)
        self = .run(command, operands: operands, flags: values)
    }

    /// The longest match wins, so `conflicts restore` is not `conflicts` with an operand.
    private static func longestCommand(startingWords words: [String]) -> Command? {
        let matches = Command.all.filter { words.starts(with: $0.words) }
        return matches.max { $0.words.count < $1.words.count }
    }

    private static func checkCount(
        of operands: [String], for command: Command
    ) throws(TidemarkError) {
        if command.operandCount.contains(operands.count) { return }
        var cause = "Something is missing."
        if operands.count > command.operandCount.upperBound {
            // The first operand may be a misspelt subcommand.
            let subcommands = Command.all.filter { $0.words.dropLast().elementsEqual(command.words) }
            let hint = operands[0].suggestion(among: subcommands.compactMap(\.words.last))
            let extra = operands[command.operandCount.upperBound]
            cause = "\(extra.quoted) is one word too many.\(hint)"
        }
        throw TidemarkError(
            .usage, "\(cause)\nUsage: \(Help.usage(of: command))\nExample: \(command.examples[0])")
    }

    /// Checks the flags against the command's options, and returns their values by name.
    private static func values(
        of flags: [CommandLineWords.Flag], for command: Command
    ) throws(TidemarkError) -> [String: [String]] {
        var values: [String: [String]] = [:]
        for flag in flags {
            let written = flag.written
            let option = try option(for: flag, of: command)
            if let placeholder = option.value {
                guard let given = flag.value, !given.isEmpty else {
                    throw TidemarkError(.usage, "\(written) needs a value: \(written) \(placeholder).")
                }
            } else if flag.value != nil {
                throw TidemarkError(.usage, "\(written) takes no value.")
            }
            let value = flag.value ?? "true"
            if !option.isRepeatable, let earlier = values[flag.name]?.last, earlier != value {
                throw TidemarkError(.usage, "\(written) is given twice with different values. Keep one.")
            }
            values[flag.name, default: []].append(value)
        }
        return values
    }

    private static func option(
        for flag: CommandLineWords.Flag, of command: Command
    ) throws(TidemarkError) -> Option {
        if let option = command.allOptions.first(where: { $0.name == flag.name }) { return option }
        let hint = flag.written.suggestion(among: command.allOptions.map { "--" + $0.name })
        let remedy = hint.isEmpty ? " See 'tidemark \(command.name) --help'." : hint
        throw TidemarkError(
            .usage, "'tidemark \(command.name)' has no flag \(flag.written.quoted).\(remedy)")
    }

    /// The help for words that name a group of commands, or the error for words that name nothing.
    private static func overview(
        of words: [String], wantsHelp: Bool
    ) throws(TidemarkError) -> String {
        var group = Command.all
        for (index, word) in words.enumerated() {
            let candidates = group.map { $0.words[index] }
            group = group.filter { $0.words[index] == word }
            guard group.isEmpty else { continue }
            let hint = word.suggestion(among: candidates)
            let remedy = hint.isEmpty ? " See 'tidemark --help'." : hint
            let name = words[...index].joined(separator: " ")
            throw TidemarkError(.usage, "There is no command \(name.quoted).\(remedy)")
        }
        guard wantsHelp else {
            throw TidemarkError(.usage, "Name a command.\n\n" + Help.overview(of: group))
        }
        return Help.overview(of: group)
    }
}

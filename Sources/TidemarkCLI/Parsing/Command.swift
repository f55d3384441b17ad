/// One command. Parsing, help and suggestions all come from this declaration.
struct Command: Sendable {
    /// The words after `tidemark`.
    let name: String
    let summary: String
    /// The operands as help shows them, and how many there may be.
    var operands: String = ""
    var operandCount: ClosedRange<Int> = 0...0
    var options: [Option] = []
    /// What help prints between the usage and the flags.
    var details: String = ""
    /// Whole command lines. There is at least one, since a usage error shows the first.
    let examples: [String]
    let run: @Sendable (Invocation) throws -> Void

    var words: [String] { name.split(separator: " ").map(String.init) }
    private var opensStore: Bool {
        !["hub ", "keyring new", "keyring rotate", "manual", "completions"].contains(where: name.hasPrefix)
    }
    /// The command's own options, and those that every command takes.
    var allOptions: [Option] { options + [.store] + (opensStore ? [.keyring] : []) + [.config, .help] }

    /// Every command, in the order in which help lists them.
    static let all: [Command] = [
        .importJSON, .export, .get, .put, .add, .delete, .attach, .cat, .query, .watch, .browse, .join, .sync, .status,
        .pending,
        .pendingDiscard,
        .conflicts, .conflictsRestore, .conflictsDismiss, .log, .history, .undo, .verify, .backup, .compact,
        .modelApply, .modelShow,
        .modelPublish, .modelInfer, .modelSwift, .keyringNew, .keyringRotate, .keyringReseal, .daemon, .hubServe,
        .hubStatus, .hubBackup, .hubRulesApply,
        .hubRulesShow, .hubTokenAdd, .hubTokenSet, .hubTokenList, .hubTokenRevoke, .hubInvite, .hubInviteList,
        .hubInviteRevoke, .manual, .completions,
    ]
}

/// A flag, with or without a value.
struct Option: Sendable {
    /// The name without its dashes.
    let name: String
    /// What help calls its value; nil for a switch.
    let value: String?
    let help: String
    /// Whether the environment and the config file can give it too.
    let isSetting: Bool
    /// Whether its flag may be given several times, with different values.
    let isRepeatable: Bool

    init(_ name: String, _ value: String? = nil, _ help: String, isSetting: Bool = false, isRepeatable: Bool = false) {
        self.isRepeatable = isRepeatable
        self.name = name
        self.value = value
        self.help = help
        self.isSetting = isSetting
    }

    /// The environment variable of a setting, such as `TIDEMARK_TOKEN_FILE` for `--token-file`.
    var variable: String { "TIDEMARK_" + String(name.uppercased().map { $0 == "-" ? "_" : $0 }) }
    /// Whether the value is a path, which shells complete and a config file may give relative to itself.
    var isPath: Bool { ["FILE", "PATH", "DIR", "URL|FILE"].contains(value) }
    /// The flag as help shows it, such as `--store FILE`. That of a switch ends in a space.
    var synopsis: String { "--\(name) \(value ?? "")" }
    /// The help, followed by the variable if the option is a setting.
    var helpWithVariable: String { isSetting ? "\(help) [\(variable)]" : help }

    static let store: Option = Option("store", "FILE", "The store to use.", isSetting: true)
    static let keyring: Option = Option("keyring", "FILE", "The keys of sealed attributes.", isSetting: true)
    static let config: Option = Option("config", "FILE", "The config file to read.")
    static let help: Option = Option("help", nil, "Show this help.")
    static let json: Option = Option("json", nil, "Print the report as JSON.")
}

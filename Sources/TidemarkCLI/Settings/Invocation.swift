import Tidemark
import TidemarkOS

/// A command's operands and settings. A setting comes from its flag, the environment or the config file, in that order.
struct Invocation: Sendable {
    let operands: [String]
    /// By the option's name.
    private let flags: [String: [String]]
    private var config: ConfigFile = ConfigFile()
    /// The config file that was read, if any.
    private(set) var configPath: String?

    init(operands: [String], flags: [String: [String]]) throws {
        self.operands = operands
        self.flags = flags
        let namedConfig = self[.config] ?? environmentValue(Option.config.variable)
        if let path = namedConfig ?? DefaultPaths().config(forStore: self[.store]) {
            config = try ConfigFile(path: path)
            configPath = path
        }
    }

    var configuredSideHubs: [SideHubSetting] { config.sideHubs ?? [] }

    /// The same command, with the config file as it is now.
    func reread() throws -> Invocation { try Invocation(operands: operands, flags: flags) }

    /// Runs `use`, and puts where the setting came from before a complaint about it.
    func blaming<Result>(_ option: Option, _ use: () throws -> Result) throws -> Result {
        do {
            return try use()
        } catch let error as TidemarkError where error.code == .usage {
            guard let entry = entry(option) else { throw error }
            throw error.rewritten("\(entry.origin): \(error.message)")
        }
    }

    /// The option's text, or nil if it was not given.
    subscript(option: Option) -> String? { entry(option)?.value }

    /// Every value of a flag that may be repeated.
    func all(_ option: Option) -> [String] { flags[option.name] ?? [] }

    func isGivenAsFlag(_ option: Option) -> Bool { flags[option.name] != nil }

    /// Whether a switch is on.
    func isSet(_ option: Option) throws -> Bool {
        try parsed(option, as: "true or false") {
            ["true": true, "1": true, "false": false, "0": false][$0.lowercased()]
        } ?? false
    }

    /// The option as a duration.
    func seconds(_ option: Option) throws -> Double? {
        try parsed(option, as: "a number of seconds, such as 30") { text -> Double? in
            guard let seconds = Double(text), (0...1e9).contains(seconds) else { return nil }
            return seconds
        }
    }

    /// The text of an option that the command cannot do without.
    func required(_ option: Option) throws -> String {
        guard let value = self[option] else {
            throw TidemarkError(
                .usage, "This command needs --\(option.name) \(option.value ?? ""). \(option.help)")
        }
        return value
    }

    /// The value that `parse` makes of the option. If it makes none, the error says that the option takes `expected`.
    func parsed<Value>(
        _ option: Option, as expected: String, _ parse: (String) -> Value?
    ) throws -> Value? {
        guard let entry = entry(option) else { return nil }
        guard let value = parse(entry.value) else {
            throw TidemarkError(
                .usage, "\(entry.origin) takes \(expected), not \(entry.value.quoted).")
        }
        return value
    }

    /// The option's text, with where it came from.
    private func entry(_ option: Option) -> ConfigFile.Entry? {
        if let value = flags[option.name]?.last {
            return ConfigFile.Entry(value: value, origin: "--\(option.name)")
        }
        guard option.isSetting else { return nil }
        if let value = environmentValue(option.variable) {
            return ConfigFile.Entry(value: value, origin: option.variable)
        }
        return config.entries[option.name]
    }
}

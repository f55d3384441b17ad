import Tidemark
import TidemarkOS

/// A command's operands and settings. A setting comes from its flag, the environment or the config file, in that order.
struct Invocation: Sendable {
    let operands: [String]
    private let flags: [String: String]
    private var config: ConfigFile = ConfigFile()
    private(set) var configPath: String?

    init(operands: [String], flags: [String: String]) throws {
        self.operands = operands
        self.flags = flags
        if let path = self[.config] ?? environmentValue(Option.config.variable)
            ?? DefaultPaths().config(forStore: self[.store])
        {
            (config, configPath) = (try ConfigFile(path: path), path)
        }
    }

    /// The same command, with the config file as it is now.
    func reread() throws -> Invocation { try Invocation(operands: operands, flags: flags) }

    /// Runs `use`, and puts where the setting came from before a complaint about it.
    func blaming<Result>(_ option: Option, _ use: () throws -> Result) throws -> Result {
        do {
            return try use()
        } catch let error as TidemarkError where error.code == .usage {
            throw entry(option).map { error.rewritten("\($0.origin): \(error.message)") } ?? error
        }
    }

    subscript(option: Option) -> String? { entry(option)?.value }

    func isGivenAsFlag(_ option: Option) -> Bool { flags[option.name] != nil }

    func isSet(_ option: Option) throws -> Bool {
        try parsed(option, as: "true or false") {
            ["true": true, "1": true, "false": false, "0": false][$0.lowercased()]
        } ?? false
    }

    func seconds(_ option: Option) throws -> Double? {
        try parsed(option, as: "a number of seconds, such as 30") {
            Double($0).flatMap { (0...1e9).contains($0) ? $0 : nil }
        }
    }

    func required(_ option: Option) throws -> String {
        guard let value = self[option] else {
            throw TidemarkError(.usage, "This command needs --\(option.name) \(option.value ?? ""). \(option.help)")
        }
        return value
    }

    func parsed<Value>(_ option: Option, as expected: String, _ parse: (String) -> Value?) throws -> Value? {
        guard let entry = entry(option) else { return nil }
        guard let value = parse(entry.value) else {
            throw TidemarkError(.usage, "\(entry.origin) takes \(expected), not \(entry.value.quoted).")
        }
        return value
    }

    private func entry(_ option: Option) -> ConfigFile.Entry? {
        if let value = flags[option.name] { return ConfigFile.Entry(value: value, origin: "--\(option.name)") }
        guard option.isSetting else { return nil }
        return environmentValue(option.variable).map { ConfigFile.Entry(value: $0, origin: option.variable) }
            ?? config.entries[option.name]
    }
}

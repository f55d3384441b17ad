import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkOS

/// The settings in a file of JSON with comments, whose keys are the flags' names.
///
/// A key that is unknown or repeated, or a value of the wrong kind, is an error that names its
/// line.
struct ConfigFile {
    /// A setting's value, as a flag would give it.
    struct Entry {
        let value: String
        /// The file, line and key, for a message.
        let origin: String
    }

    /// The settings by their names. One that is null in the file is absent.
    private(set) var entries: [String: Entry] = [:]

    /// The one setting that is a list.
    private(set) var sideHubs: [SideHubSetting]?

    /// No settings, for when there is no file.
    init() {}

    init(path: String) throws {
        let text: Bytes
        do {
            text = try File(path: path).readAll(limit: 1 << 20)
        } catch {
            throw error.explained(
                .usage, "The config file \(path.printable()) cannot be read",
                remedy: "Check the path and its mode.")
        }
        let stream = try JSONStream(ByteSource(bytes: text, name: path).decoded())
        do {
            guard try stream.peek() != nil else { return }
            try stream.eachMember { name in
                let origin = "\(try stream.place(of: stream.offset)): \(name.quoted)"
                let value = JSONValue(canonical: try stream.value())
                guard stream.repairs.nonFiniteNumbers == 0 else {
                    throw TidemarkError(
                        .usage, "\(origin) cannot be NaN or Infinity. Write a number.")
                }
                try add(name.string, value, origin: origin, folder: Path.folder(of: path))
            }
            if try stream.peek() != nil { throw try stream.unexpected("the end of the file") }
        } catch let fault as JSONFault {
            throw TidemarkError(.usage, try stream.message(for: fault))
        }
    }

    private mutating func add(_ name: String, _ json: JSONValue, origin: String, folder: String)
        throws
    {
        if name == Option.via.name {
            guard sideHubs == nil else { throw TidemarkError(.usage, "\(origin) is set twice. Keep one list.") }
            sideHubs = try SideHubSetting.list(from: json, origin: origin) { Self.resolve($0, in: folder) }
            return
        }
        let option = try Self.setting(named: name, origin: origin)
        guard entries[name] == nil else {
            throw TidemarkError(.usage, "\(origin) is set twice. Keep one.")
        }
        guard !json.isNull else { return }
        guard let text = Self.text(of: json, for: option), !text.isEmpty, !text.utf8.contains(0)
        else {
            let expected = option.value.map { "a \($0) in quotes" } ?? "true or false"
            throw TidemarkError(.usage, "\(origin) takes \(expected).")
        }
        let value = option.isPath ? Self.resolve(text, in: folder) : text
        entries[name] = Entry(value: value, origin: origin)
    }

    private static func setting(named name: String, origin: String) throws -> Option {
        let settings = Command.all.flatMap(\.allOptions).filter(\.isSetting)
        if let option = settings.first(where: { $0.name == name }) { return option }
        let names = Set((settings + [.via]).map(\.name)).sorted()
        let suggestion = name.suggestion(among: names)
        let hint = suggestion.isEmpty ? " They are: \(names.joined(separator: ", "))." : suggestion
        throw TidemarkError(.usage, "\(origin) is no setting.\(hint)")
    }

    /// Every setting takes a string. A switch also takes a boolean, and any other setting a number.
    private static func text(of json: JSONValue, for option: Option) -> String? {
        if let text = json.string { return text }
        let isSwitch = option.value == nil
        let isAccepted = isSwitch ? json.boolean != nil : json.json.isNumber
        return isAccepted ? json.description : nil
    }

    /// A relative path starts at the file's folder, so it means the same wherever the command is
    /// run.
    private static func resolve(_ path: String, in folder: String) -> String {
        if path.hasPrefix("~/"), let home = environmentValue("HOME") {
            return home + path.dropFirst()
        }
        let isAbsolute = path.hasPrefix("/") || path.contains("://")
        return isAbsolute ? path : folder + "/" + path
    }
}

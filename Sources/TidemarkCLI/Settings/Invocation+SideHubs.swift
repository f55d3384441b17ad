import FoundationEssentials
import Tidemark
import TidemarkLocalHub
import TidemarkOS
import TidemarkSync

extension Option {
    static let via: Option = Option(
        "via", "URL|FILE", "A side hub: an address, or an SQLite file such as one on a stick.", isRepeatable: true)
}

extension Invocation {
    private static let maxSideHubs: Int = 16

    /// The side hubs that `--via` names, or else all in the config. One that the config has gets its token from there.
    ///
    /// - Parameter takesFlags: Whether `--token-file` and `--ca-file` are meant for them, and not for the main hub.
    func sideHubs(takingFlags takesFlags: Bool) throws -> [SideHub] {
        let configured = configuredSideHubs.map(\.sideHub)
        if let bare = all(.via).first(where: { $0.wholeMatch(of: /[^\/]+:\d+\/?/) != nil }) {
            throw TidemarkError(
                .usage, "--via would take \(bare.quoted) for a file. Put http:// or https:// before an address.")
        }
        var hubs: [SideHub] = []
        for named in isGivenAsFlag(.via) ? all(.via).map({ SideHubSetting(hub: $0).sideHub }) : configured {
            var hub = configured.first { $0.address == named.address } ?? named
            if takesFlags {
                hub.tokenFile = all(.tokenFile).last.map { URL(filePath: $0) } ?? hub.tokenFile
                hub.caFile = all(.caFile).last.map { URL(filePath: $0) } ?? hub.caFile
            }
            if !hubs.contains(hub) { hubs.append(hub) }
        }
        guard hubs.count <= Self.maxSideHubs else {
            throw TidemarkError(.usage, "There may be \(Self.maxSideHubs) side hubs at once. Name fewer.")
        }
        if hubs.contains(where: { $0.address == SideHubSetting(hub: storePath).sideHub.address }) {
            throw TidemarkError(.usage, "--via names the store itself. Name a file on the stick.")
        }
        return hubs
    }
}

extension SideHub {
    /// Whether it is a file that an exchange would have to make.
    var isMissingFile: Bool { address.hasPrefix("/") && Path.isMissing(address) }
}

/// One element of the setting `via`.
struct SideHubSetting {
    var hub: String
    var tokenFile: String?
    var caFile: String?

    var sideHub: SideHub {
        var side = hub.contains("://") ? SideHub(address: hub) : .file(URL(filePath: hub))
        side.tokenFile = tokenFile.map { URL(filePath: $0) }
        side.caFile = caFile.map { URL(filePath: $0) }
        return side
    }

    /// Reads a list of hubs, or one. Each is an address or a path, or an object with that as `hub`.
    static func list(from json: JSONValue, origin: String, resolving resolve: (String) -> String) throws
        -> [SideHubSetting]
    {
        let names = ["hub", "token-file", "ca-file"]
        return try (json.isNull ? [] : json.elements ?? [json]).map { element in
            let members = element.members ?? [(name: "hub", value: element)]
            var texts: [String: String] = [:]
            for (name, value) in members where !value.isNull {
                guard names.contains(name) else {
                    throw TidemarkError(
                        .usage, "\(origin): \(name.quoted) is no setting of a side hub.\(name.suggestion(among: names))"
                    )
                }
                guard let text = value.string, !text.isEmpty, !text.utf8.contains(0),
                    texts.updateValue(resolve(text), forKey: name) == nil
                else {
                    throw TidemarkError(.usage, "\(origin): \(name.quoted) takes one text in quotes.")
                }
            }
            guard let hub = texts["hub"] else {
                throw TidemarkError(.usage, "\(origin): each side hub needs \"hub\", its address or file.")
            }
            return SideHubSetting(hub: hub, tokenFile: texts["token-file"], caFile: texts["ca-file"])
        }
    }
}

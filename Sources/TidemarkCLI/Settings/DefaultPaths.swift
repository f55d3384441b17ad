import TidemarkOS

/// Where things are when nothing names them: the user's XDG folders, or the system service's where only its store exists.
struct DefaultPaths {
    static let systemStore: String = "/var/lib/tidemark/store.db"
    private static let systemConfig: String = "/etc/tidemark/config.json"

    private let userStore: String? = xdg("XDG_DATA_HOME", or: ".local/share").map { $0 + "/tidemark/store.db" }
    private let userConfig: String? = xdg("XDG_CONFIG_HOME", or: ".config").map { $0 + "/tidemark/config.json" }

    /// A system store that this user cannot see still counts, so that they get an error and not a second store.
    var store: String {
        guard let userStore, Path.exists(userStore) || Path.isMissing(Self.systemStore) else { return Self.systemStore }
        return userStore
    }

    /// The config file, if there is one. The system's applies to the system's store alone, so that trying something on
    /// a scratch store never reaches the fleet's hub.
    func config(forStore named: String?) -> String? {
        if let userConfig, Path.exists(userConfig) { return userConfig }
        return (named ?? store) == Self.systemStore && !Path.isMissing(Self.systemConfig) ? Self.systemConfig : nil
    }

    static func socket(forStore store: String) -> String {
        store == systemStore ? "/run/tidemark/tidemark.sock" : store + ".sock"
    }

    /// The specification says to ignore a relative path.
    private static func xdg(_ variable: String, or fallback: String) -> String? {
        environmentValue(variable).flatMap { $0.hasPrefix("/") ? $0 : nil }
            ?? environmentValue("HOME").map { "\($0)/\(fallback)" }
    }
}

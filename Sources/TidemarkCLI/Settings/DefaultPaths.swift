import Glibc
import TidemarkOS

/// Where things are when nothing names them: the user's XDG folders, or the system service's where only its store exists.
struct DefaultPaths {
    static let systemStore: String = "/var/lib/tidemark/store.db"
    private static let systemConfig: String = "/etc/tidemark/config.json"

    private let userStore: String? = xdg("XDG_DATA_HOME", or: ".local/share").map { $0 + "/tidemark/store.db" }
    private let userConfig: String? = xdg("XDG_CONFIG_HOME", or: ".config").map { $0 + "/tidemark/config.json" }

    /// A system store that this user cannot see still counts, so that they get an error and not a second store.
    var store: String {
        guard let userStore, Path.exists(userStore) || Path.isMissing(Self.systemStore) && !Self.isInstalledForRoot
        else { return Self.systemStore }
        return userStore
    }

    /// Between installing the service and its first start, root means the service's store all the same.
    private static var isInstalledForRoot: Bool { geteuid() == 0 && Path.isFolder(Path.folder(of: systemStore)) }

    /// The config file, if there is one. The system's applies to the system's store alone, so that trying something on
    /// a scratch store never reaches the fleet's hub.
    func config(forStore named: String?) -> String? {
        if let userConfig, Path.exists(userConfig) { return userConfig }
        return (named ?? store) == Self.systemStore && !Path.isMissing(Self.systemConfig) ? Self.systemConfig : nil
    }

    /// The credential that systemd has handed over, else a file `token` beside the config.
    static func tokenFile(besideConfig config: String?) -> String? {
        [environmentValue("CREDENTIALS_DIRECTORY"), config.map(Path.folder)].compactMap { $0.map { $0 + "/token" } }
            .first(where: Path.exists)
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

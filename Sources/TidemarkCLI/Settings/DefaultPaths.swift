import Glibc
import TidemarkOS

/// Where things are when nothing names them: the user's XDG folders, or the system service's where only its store exists.
struct DefaultPaths {
    static let systemStore: String = "/var/lib/tidemark/store.db"
    private static let systemConfig: String = "/etc/tidemark/config.json"
    private static let systemInvitation: String = "/etc/tidemark/invitation"

    private let userStore: String? = xdgFile("store.db", in: "XDG_DATA_HOME", or: ".local/share")
    private let userConfig: String? = xdgFile("config.json", in: "XDG_CONFIG_HOME", or: ".config")

    /// A system store that this user cannot see still counts, so that they get an error and not a second store.
    var store: String {
        guard let userStore else { return Self.systemStore }
        if Path.exists(userStore) { return userStore }
        let hasSystemStore = !Path.isMissing(Self.systemStore) || Self.isInstalledForRoot
        return hasSystemStore ? Self.systemStore : userStore
    }

    /// Between installing the service and its first start, root means the service's store all the same.
    private static var isInstalledForRoot: Bool {
        geteuid() == 0 && Path.isFolder(Path.folder(of: systemStore))
    }

    /// The config file, if there is one. The system's applies to the system's store alone, so that trying something on
    /// a scratch store never reaches the fleet's hub.
    func config(forStore named: String?) -> String? {
        if let userConfig, Path.exists(userConfig) { return userConfig }
        let isSystemStore = (named ?? store) == Self.systemStore
        guard isSystemStore, !Path.isMissing(Self.systemConfig) else { return nil }
        return Self.systemConfig
    }

    /// The credential that systemd has handed over, else a file `token` beside the config.
    static func tokenFile(besideConfig config: String?) -> String? {
        let folders = [environmentValue("CREDENTIALS_DIRECTORY"), config.map(Path.folder)]
        for case let folder? in folders where Path.exists(folder + "/token") {
            return folder + "/token"
        }
        return nil
    }

    /// The file that a setting names, or systemd's copy of the system's invitation, which only root need be able to read.
    static func invitationFile(named: String?) -> String? {
        guard named == nil || named == systemInvitation else { return named }
        return credential("invitation") ?? named
    }

    /// The copy of a file that systemd has handed over. Where there is none, the unit hands over a line break.
    static func credential(_ name: String) -> String? {
        guard let folder = environmentValue("CREDENTIALS_DIRECTORY") else { return nil }
        let copy = folder + "/" + name
        return Path.status(of: copy)?.st_size ?? 0 > 1 ? copy : nil
    }

    /// Where a store's daemon listens.
    static func socket(forStore store: String) -> String {
        store == systemStore ? "/run/tidemark/tidemark.sock" : store + ".sock"
    }

    /// The program's file in the folder that an XDG variable names, or else in `fallback` under the home folder.
    private static func xdgFile(_ name: String, in variable: String, or fallback: String) -> String? {
        // The specification says to ignore a relative path.
        if let folder = environmentValue(variable), folder.hasPrefix("/") {
            return "\(folder)/tidemark/\(name)"
        }
        guard let home = environmentValue("HOME") else { return nil }
        return "\(home)/\(fallback)/tidemark/\(name)"
    }
}

import TidemarkBase
import TidemarkSQLite

/// What a device notes for itself. None of it syncs.
extension Snapshot {
    /// A receipt commits together with some work, so that after a crash it is known whether the work was done.
    package func receipt(named name: String) throws -> String? {
        try connection["SELECT text FROM tm_receipts WHERE name = ?"].first([SQLValue(name)]) { $0.string(0) }
    }

    /// What the daemon has to say in the status, by topic.
    func daemonWarnings() throws -> [(topic: String, text: String)] {
        try connection["SELECT name, text FROM tm_warnings ORDER BY name"].all { ($0.string(0), $0.string(1)) }
    }
}

/// Writes a transaction's notes.
package final class LocalNotes {
    /// What a warning is about. The raw values are stored.
    package enum Topic: String {
        case inbox, ignoredFiles
    }

    private(set) var hasNewWarning: Bool = false
    private let connection: Connection

    init(on connection: Connection) { self.connection = connection }

    /// Nil removes the receipt.
    package func setReceipt(named name: String, text: String?) throws { try set(name, to: text, in: "tm_receipts") }

    fileprivate func setWarning(_ text: String?, about topic: Topic) throws {
        try set(topic.rawValue, to: text, in: "tm_warnings")
        hasNewWarning = true
    }

    private func set(_ name: String, to text: String?, in table: String) throws {
        try connection["DELETE FROM \(table) WHERE name = ?"].run([SQLValue(name)])
        guard let text else { return }
        try connection["INSERT INTO \(table) VALUES (?, ?)"].run([SQLValue(name), SQLValue(text)])
    }
}

extension Store {
    /// Nil removes the warning.
    package func setWarning(_ text: String?, about topic: LocalNotes.Topic) throws {
        let present = try read { try $0.daemonWarnings() }.first { LocalNotes.Topic(rawValue: $0.topic) == topic }
        guard present?.text != text else { return }
        try write { try $0.notes.setWarning(text, about: topic) }
    }
}

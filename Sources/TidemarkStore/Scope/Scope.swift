import TidemarkBase
import TidemarkOS
import TidemarkRoles
import TidemarkSQLite

/// Which part of its space a store holds and may change, as of its last contact with the hub.
package struct Scope: Equatable, Sendable {
    package var rights: Rights = .unrestricted
    /// The latest time of the hub's clock by which objects were aged. The device's own clock never counts.
    package var asOf: Instant?
    /// The hub's head when the store began to pull this scope.
    package var since: Int = 0
    /// Whether the store has yet to catch up with this scope. Until then it cannot tell what the hub does not show.
    package var isPullingFromStart: Bool = false
}

extension Snapshot {
    /// Whether the store has the tables of scopes. A file that cannot be written stays in the format that it has.
    var knowsScopes: Bool { connection.format >= 2 }

    package func scope() throws -> Scope {
        guard knowsScopes else { return Scope() }
        let scope = try connection["SELECT rights, as_of, since, from_start FROM tm_scope"].first { row in
            var scope = Scope(since: row.integer(2), isPullingFromStart: row.integer(3) != 0)
            if !row.isNull(1) { scope.asOf = Instant(microseconds: row.integer(1)) }
            guard !row.isNull(0) else { return scope }
            guard let rights = rightsCache.rights(storedAs: row.bytes(0)) else {
                throw connection.damaged("the rights in tm_scope do not parse")
            }
            scope.rights = rights
            return scope
        }
        guard let scope else { throw connection.damaged("tm_scope is empty") }
        return scope
    }
}

/// Keeps a store's rights parsed. Each transaction asks with the text that it read, and so follows a change.
final class RightsCache: Sendable {
    private let latest: Locked<Rights?> = Locked(nil)

    func rights(storedAs text: Bytes) -> Rights? {
        latest.with { latest in
            if latest?.json.json != text { latest = Rights.decoding(JSONValue(canonical: text)) }
            return latest
        }
    }
}

import TidemarkBase
import TidemarkStore

/// Writes a store's visible objects one a line, sorted by entity and id. Equal stores give equal bytes.
///
/// The output is that of one commit. If its reader is slow, the rest waits in a scratch file beside the store.
package struct Exporter {
    private let store: Store

    package init(of store: Store) { self.store = store }

    /// Passes the objects of these entities and their descendants, or of all, to `write` in pieces.
    package func export(entities: [String], to write: (Bytes) throws -> Void) throws {
        try store.stream(to: write) { snapshot, emit in
            let filter = EntityFilter(entities, in: snapshot.model)
            let rows = RowRenderer(snapshot)
            var lines = LineRenderer(withIDs: true)
            for entity in try snapshot.counts() where filter.includes(entity.name) {
                try snapshot.scanRows(originallyNamed: entity.original) { row in
                    try lines.add(rows.exportedValues(of: row), of: row.key, write: emit)
                }
            }
            try lines.flush(to: emit)
        }
    }
}

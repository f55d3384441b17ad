import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles
import TidemarkSQLite

/// The objects whose rows were written by a process that lacked one of their keys. Whoever has that key writes them again.
struct LockedObjects {
    let snapshot: Snapshot

    /// Notes which keys were missing when an object's row was written.
    func note(_ keyIDs: [UInt32], of object: ObjectKey, isNew: Bool) throws {
        if !isNew { try forget(object) }
        for keyID in keyIDs {
            try snapshot.connection["INSERT INTO tm_locked VALUES (?, ?, ?) ON CONFLICT DO NOTHING"]
                .run(snapshot.columns(of: object) + [.integer(Int(keyID))])
        }
    }

    func forget(_ object: ObjectKey) throws {
        try snapshot.connection["DELETE FROM tm_locked WHERE entity = ? AND id = ?"].run(snapshot.columns(of: object))
    }

    /// Some of the objects that wait for a key which this process has.
    func nextToUnlock(limit: Int) throws -> [ObjectKey] {
        for key in snapshot.sealer.keyring?.keys ?? [] {
            let objects = try snapshot.connection["SELECT entity, id FROM tm_locked WHERE key = ? LIMIT ?"]
                .all([.integer(Int(key.id)), .integer(limit)]) {
                    ObjectKey(entity: try snapshot.entities.name(of: $0.integer(0)), id: $0.bytes(1))
                }
            if !objects.isEmpty { return objects }
        }
        return []
    }
}

extension Snapshot {
    /// Whether any process has ever given this store a keyring.
    func hasHadKeyring() throws -> Bool {
        try sealer.keyring != nil || connection.integer("SELECT has_keyring FROM tm_following") == 1
    }

    package func isLocked(_ id: Bytes, of entity: Entity) throws -> Bool {
        try connection.integer(
            "SELECT 1 FROM tm_locked WHERE entity = ? AND id = ?",
            columns(of: ObjectKey(entity: entity.originalName, id: id))) == 1
    }

    /// A store with a keyring follows no published model. Until it is given one, it would send in the clear what that seals.
    func refuseWritesThatAwaitSealing() throws {
        guard model == nil, try hasHadKeyring(),
            let published = try load(.publishedModel).flatMap({ Publication(in: $0.state) }),
            try published.model().entities.contains(where: \.hasSealedAttributes)
        else { return }
        let cause = "The space's model seals attributes, and this store has no model, so nothing would be sealed."
        throw TidemarkError(
            .forbidden, "\(cause) Apply the model from a file with 'tidemark model apply'. Nothing was saved.")
    }

    /// What a person should know if this store's role selects by a value that the hub cannot read.
    func warningOfSealedRules(in rights: Rights) -> String? {
        for entity in model?.entities ?? [] where entity.hasSealedAttributes {
            let names = rights.permits(for: entity.originalName).flatMap {
                [$0.rule.conditionProperty, $0.rule.retention?.attribute]
            }
            guard
                let sealed = names.compactMap({ $0.flatMap(entity.property(originallyNamed:)) }).first(
                    where: \.isSealed)
            else { continue }
            return
                "This device's role goes by \(entity.name).\(sealed.name), which is sealed, so the hub cannot apply that rule. Unseal it, or change the rules."
        }
        return nil
    }

    /// What a person should know if a process without the keys syncs a store that merges sealed texts.
    package func warningOfUnmergedTexts() throws -> String? {
        let merges = model?.entities.flatMap(\.properties).contains { $0.isSealed && $0.spec.merge != nil } ?? false
        guard merges, sealer.keyring == nil, try hasHadKeyring() else { return nil }
        return
            "Without --keyring, sealed texts that two devices have edited are not merged. One wins, and the other is listed."
    }

    /// What a person should know if sealed values read as null here.
    package func sealingWarning() throws -> String? {
        guard model?.entities.contains(where: \.hasSealedAttributes) == true else { return nil }
        let missing = try connection["SELECT key FROM tm_locked LIMIT 1"].first {
            UInt32(truncatingIfNeeded: $0.integer(0))
        }
        guard try missing != nil || !hasHadKeyring() else { return nil }
        return "Sealed values read as null and cannot be written, since \(sealer.lacking(missing))"
    }
}

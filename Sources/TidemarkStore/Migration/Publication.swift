import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles

/// The model that has been published in a space.
///
/// It is one cell of a reserved object, so it syncs, merges and survives a restore like any other value.
package struct Publication {
    fileprivate static let cellName: Bytes = "model"

    private let cell: Cell

    /// Nil if these cells of `ObjectKey.publishedModel` hold none.
    package init?(in state: ObjectState) {
        guard let cell = state[Self.cellName], cell.value.isString else { return nil }
        self.cell = cell
    }

    package func model() throws(TidemarkError) -> Model {
        try Model(text: cell.value.unquoted, name: "The published model")
    }

    /// Tells one publication from another, even of an equal model.
    fileprivate var identity: SQLValue {
        var bytes = Array(cell.value)
        bytes.append(stamp: cell.stamp)
        return SQLValue(bits: Bytes(bytes).fingerprint)
    }

    fileprivate func holds(_ model: Model?) -> Bool {
        guard let model else { return false }
        // One that this release cannot read is another model.
        return cell.value.unquoted == Bytes(model.json) || (try? self.model()) == model
    }
}

/// How a store stands to the model of its space.
private struct Following {
    let publication: Publication
    /// Whether the store has dealt with this very publication.
    let isDealtWith: Bool
    /// Whether it has ever dealt with one.
    let hasMetOne: Bool
    /// Why it could not migrate to it.
    let refusal: String?
    let isSetByClasses: Bool
    /// Such a store follows no model, since a hub could publish one that seals nothing.
    let hasKeyring: Bool

    /// Nil if no model is published.
    init?(in snapshot: Snapshot) throws {
        guard snapshot.knowsScopes, let state = try snapshot.load(.publishedModel)?.state else { return nil }
        guard let publication = Publication(in: state) else { return nil }
        let sql = "SELECT publication, refusal, model_of_classes FROM tm_following"
        guard let row = try snapshot.connection[sql].first([], \.values) else {
            throw snapshot.connection.damaged("tm_following is empty")
        }
        self.publication = publication
        isDealtWith = row[0] == publication.identity
        hasMetOne = !row[0].isNull
        refusal = isDealtWith ? row[1].text?.string : nil
        isSetByClasses = row[2] == .integer(snapshot.modelNumber)
        hasKeyring = try snapshot.hasHadKeyring()
    }

    var isDue: Bool { !isDealtWith && !isSetByClasses && !hasKeyring }
}

extension Store {
    /// Writes the store's model into its space, for the next sync to send. Returns false if the space has it already.
    package func publishModel() throws -> Bool {
        try write { transaction in
            let rights = transaction.scopeAtStart.rights
            guard rights.isUnrestricted else {
                let cause = (rights.hasRole ? Verdict.Objection.publishing : .readOnly).explanation(under: rights)
                throw TidemarkError(.forbidden, "Nothing was published: \(cause) Publish from a device without a role.")
            }
            guard let model = transaction.snapshot.model else {
                throw TidemarkError(.notFound, "The store has no model. Give it one with 'tidemark model apply FILE'.")
            }
            var object = try transaction.snapshot.load(.publishedModel) ?? StoredObject(key: .publishedModel)
            if let published = Publication(in: object.state), published.holds(model) { return false }
            let field = Field(name: Publication.cellName, value: Bytes(model.json).jsonString)
            object.state.write([field], at: try transaction.clock.stamp(over: object))
            try transaction.rows.update(object)
            try Publication(in: object.state).map { try transaction.snapshot.noteDealtWith($0) }
            return true
        }
    }

    /// Migrates to the published model if the store has not met that yet, and returns what a person should hear of it.
    ///
    /// A model that is applied here afterwards stays until the next is published, so that it can be tried first.
    package func followPublishedModel() throws -> String? {
        guard let due = try read(Following.init), due.isDue else { return nil }
        do {
            return try write(.migration, author: "migration") { transaction in
                guard let following = try Following(in: transaction.snapshot), following.isDue else { return nil }
                try transaction.snapshot.noteDealtWith(following.publication)
                let model = try following.publication.model()
                // A store that was migrated past this model before it first synced does not go back.
                if !following.hasMetOne, try transaction.snapshot.hasLeft(model) { return nil }
                guard try transaction.migrator.adopt(model, exactly: true) != nil else { return nil }
                return "The store has migrated to the published model, \(model.fingerprint)."
            }
        } catch let error as TidemarkError where error.code == .model {
            try write { try $0.snapshot.noteDealtWith(due.publication, refusal: error.message) }
            return try read { try $0.modelWarning() }
        }
    }

    /// Notes that a program's classes need the store's present model, so that no process follows the published one.
    package func pinModelToClasses() throws {
        let sql = "SELECT model_of_classes IS model_number FROM tm_following, tm_state"
        guard database.isWritable, try read({ try $0.connection.integer(sql) }) == 0 else { return }
        try write { try $0.snapshot.pinModelToClasses() }
    }
}

extension Snapshot {
    /// The same as the store's method, within a transaction that is there anyway.
    package func pinModelToClasses() throws {
        try connection["UPDATE tm_following SET model_of_classes = ?"].run([.integer(modelNumber)])
    }

    /// What the status says if the space has another model than the store.
    func modelWarning() throws -> String? {
        guard let following = try Following(in: self), !following.publication.holds(model) else { return nil }
        let start = "The space has another model than this store"
        if let refusal = following.refusal {
            return "\(start), which cannot migrate to it, and goes on syncing. \(refusal)"
        }
        if following.isSetByClasses { return "\(start), whose model a program's classes set. Update the program." }
        if following.hasKeyring {
            return
                "\(start), which has a keyring and so follows none. Apply the model from a file that you trust, or publish this one."
        }
        if following.isDealtWith { return "\(start). To give every device this one, run 'tidemark model publish'." }
        return "\(start). It migrates at its first sync without '--model pinned'."
    }

    fileprivate func noteDealtWith(_ publication: Publication, refusal: String? = nil) throws {
        let reason = refusal.map { SQLValue($0) } ?? .null
        try connection["UPDATE tm_following SET publication = ?, refusal = ?"].run([publication.identity, reason])
    }
}

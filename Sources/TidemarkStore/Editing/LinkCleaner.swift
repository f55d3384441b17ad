import TidemarkMerge
import TidemarkModel

/// Nulls links on behalf of a rule, such as `nullify` or the rule that an object has one partner.
///
/// Such a null keeps the stamp of the link that it replaces, so any write that somebody has made since wins. One that the
/// store's role may not write is skipped, since the link reads as null all the same.
struct LinkCleaner {
    let rows: RowWriter
    /// Whether a null that the role may not write refuses the save instead.
    var isIndispensable: Bool = false

    private var snapshot: Snapshot { rows.snapshot }

    /// Nulls a link, if the source's own cells hold it.
    func nullify(_ link: Link, in source: ObjectKey) throws {
        guard var object = try snapshot.load(source) else { return }
        guard object.state.targets(of: link.relationship).contains(link.target) else { return }
        object.state.nullify(link)
        if try isIndispensable || rows.permissions.allow(object) { try rows.update(object) }
    }

    /// Nulls every other claim on either side of the pair that the object's cell now names.
    func dropRivalClaims(of key: ObjectKey, by relationship: Property) throws {
        guard let object = try snapshot.load(key) else { return }
        let partnerID = object.state.target(of: relationship)
        let partner = try partnerID.flatMap { try snapshot.resolve($0, in: relationship.target)?.key }
        try dropClaims(on: object, by: relationship, sparing: partner)
        guard let partner, let partnerNow = try snapshot.load(partner) else { return }
        try dropClaims(on: partnerNow, by: relationship.inverse, sparing: key)
    }

    /// Nulls the claims between `object` and anything but `partner`, whichever side holds them.
    func dropClaims(on object: StoredObject, by relationship: Property, sparing partner: ObjectKey?) throws {
        if let id = object.state.target(of: relationship), id != partner?.id {
            let targetHasArrived = try snapshot.resolve(id, in: relationship.target) != nil
            if targetHasArrived { try nullify(Link(relationship, to: id), in: object.key) }
        }
        let claim = Link(relationship.inverse, to: object.key.id)
        guard try snapshot.isTarget(object.key, of: claim.relationship) else { return }
        for source in try snapshot.sources(of: claim.relationship, to: claim.target, .any) where source != partner {
            try nullify(claim, in: source)
        }
    }
}

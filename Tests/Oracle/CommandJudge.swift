/// Judges what one command did on its own device: whether it did what its user meant, and whether a refusal was due.
///
/// Where the store holds nothing out of sight, the whole outcome is foretold by a `PlainGraph`. Elsewhere a save may bring
/// back what was held or hidden, so only what the command names is foretold, and a refusal needs a cause in the store.
package struct CommandJudge {
    private let command: Command
    private let schema: Schema
    private let holdings: Holdings
    private let reference: Reference
    private let before: View
    /// The command's records, each with the object that it edits.
    private let records: [Command.Record]
    private var forecast: PlainGraph?

    /// Whether the whole outcome is foretold.
    package var isExact: Bool { forecast != nil }

    package init(_ command: Command, on holdings: Holdings, schema: Schema) {
        self.command = command
        self.schema = schema
        self.holdings = holdings
        reference = Reference(holdings, schema: schema)
        let view = reference.view
        before = view
        records = command.records.map { given in
            guard case .save = command else { return given }
            var record = given
            record.object = view.find(given.object.id, in: given.object.entity, of: schema) ?? given.object
            return record
        }
        if reference.isPlain, !mayContradictItself { forecast = foretell() }
    }

    /// The cells that the command asks to be null, as opposed to those that a rule may null.
    package var askedNulls: Set<Ledger.Place> {
        var places: Set<Ledger.Place> = []
        for record in records {
            for side in schema.sides(of: record.object.entity) {
                guard let ids = record.links[side.name] else { continue }
                if !side.isMany, ids.isEmpty, !onlyRepeatsNull(of: side, in: record) {
                    places.insert(Ledger.Place(record.object, .property(side.name)))
                }
                guard side.isMany, before.objects[record.object] != nil else { continue }
                let inverse = schema.inverse(of: side)
                for member in reference.related(record.object, side) where !ids.contains(member.id) {
                    places.insert(Ledger.Place(record.object, .member(side.name, id: member.id)))
                    let farSlot: Slot =
                        inverse.isMany ? .member(inverse.name, id: record.object.id) : .property(inverse.name)
                    places.insert(Ledger.Place(member, farSlot))
                }
            }
        }
        return places
    }

    /// An import's records are lines of an export, and such a line asks for nothing that its object shows already.
    private func onlyRepeatsNull(of side: Schema.Side, in record: Command.Record) -> Bool {
        guard case .load = command else { return false }
        return before.objects[record.object]?.links[side.name] == []
    }

    // MARK: A refusal

    package func judge(refusals: [Refusal]) throws {
        if let forecast {
            let breaches = Breach.madeWorse(from: before, to: forecast.view, schema: schema)
            try require(forecast.obstacle != nil || !breaches.isEmpty, "no refusal was due: \(refusals)")
        }
        try require(refusals.contains(where: hasCause), "nothing in the store is cause for a refusal: \(refusals)")
    }

    private func hasCause(_ refusal: Refusal) -> Bool {
        let side = refusal.property.flatMap(schema.side)
        let family = schema.family(of: schema.root(of: refusal.object.entity))
        switch refusal.kind {
        case .notFound:
            return holdings[refusal.object] == nil
        case .required:
            return side.map { !$0.isOptional } ?? false
        case .count:
            let stored = holdings.keys.filter {
                side.map { schema.family(of: $0.target) }?.contains($0.entity) ?? false
            }
            return Set(stored + records.map(\.object)).count > side?.maxCount ?? .max
        case .deny:
            let setsLinks = records.contains { !$0.links.isEmpty }
            let edges = Reference(holdingsWithNewObjects, schema: schema).edges[refusal.object, default: []]
            return setsLinks
                || edges.contains { $0.side.onDelete == .cascade || schema.needsTarget(schema.inverse(of: $0.side)) }
        case .missingTarget:
            guard case .save = command else { return records.isEmpty }
            return records.contains { record in
                schema.sides(of: record.object.entity).contains { side in
                    record.links[side.name, default: []].contains { id in
                        before.find(id, in: side.target, of: schema).map(hasNamesake) ?? true
                    }
                }
            }
        case .unique where refusal.property == nil:
            let all = Set(Array(holdings.keys) + records.map(\.object))
            return family.count { all.contains(Ref(entity: $0, id: refusal.object.id)) } > 1
        case .unique:
            let stored = holdings.filter { family.contains($0.key.entity) }.compactMap {
                $0.value[.property("u")]?.json
            }
            var values = stored + records.compactMap { $0.attributes["u"] }
            if case .restore = command { return !values.isEmpty }
            values.removeAll { $0 == "null" }
            return Set(values).count < values.count
        }
    }

    /// A link to an object that has not arrived takes effect as soon as the command creates that.
    private var holdingsWithNewObjects: Holdings {
        var all = holdings
        for record in records where holdings[record.object, default: [:]].existence == .neverCreated {
            all[record.object, default: [:]][.created] = StampedValue(json: "", time: 0, replica: 0)
        }
        return all
    }

    // MARK: A commit

    package func judge(outcome holdings: Holdings) throws {
        let after = Reference(holdings, schema: schema).view
        if let forecast {
            try require(forecast.obstacle == nil, "a refusal was due: \(forecast.obstacle ?? "")")
            let breaches = Breach.madeWorse(from: before, to: after, schema: schema)
            try require(breaches.isEmpty, "a refusal was due: \(breaches)")
            var sorted = after
            for ref in after.objects.keys {
                sorted.objects[ref]?.links = after.objects[ref]?.links.mapValues { $0.sorted() } ?? [:]
            }
            try require(sorted == forecast.view, sorted.difference(from: forecast.view))
            try requireOtherOrdersKept(in: after)
        }
        switch command {
        case .save, .load(_, prune: false):
            for record in records { try requireShown(record, in: after) }
        case .load(_, prune: true):
            try requireGone(pruned, from: after)
        case .delete(let ref), .erase(let ref):
            try requireGone(before.find(ref.id, in: ref.entity, of: schema).map { [$0] } ?? [], from: after)
        case .seed:
            for record in records { try requireSeeded(record, in: holdings) }
        case .compact, .restore:
            break
        }
    }

    private func foretell() -> PlainGraph? {
        var graph = PlainGraph(before, schema: schema)
        switch command {
        case .save:
            graph.put(records, isImport: false)
        case .load(_, let prunes):
            graph.put(records, isImport: true)
            if prunes { graph.delete(pruned) }
        case .delete(let ref):
            graph.delete(before.find(ref.id, in: ref.entity, of: schema).map { [$0] } ?? [])
        case .erase(let ref):
            guard let found = before.find(ref.id, in: ref.entity, of: schema) else { return nil }
            graph.delete([found])
        case .compact:
            break
        case .seed, .restore:
            return nil
        }
        return graph.isUncertain ? nil : graph
    }

    private var pruned: [Ref] {
        let named = Set(records.map(\.object))
        let entities = Set(named.map(\.entity))
        return before.objects.keys.filter { entities.contains($0.entity) && !named.contains($0) }
    }

    /// Whether two of its parts speak of one link, so that the outcome depends on which goes first.
    private var mayContradictItself: Bool {
        if Set(records.map(\.object)).count < records.count { return true }
        let named = records.flatMap(\.links.keys)
        return schema.sides.contains { side in
            guard named.contains(side.name) else { return false }
            let takesFromOthers = !schema.inverse(of: side).isMany
            return named.contains(side.inverse) || takesFromOthers && named.count { $0 == side.name } > 1
        }
    }

    /// A local save acts on what its user sees, and then shows.
    private func requireShown(_ record: Command.Record, in after: View) throws {
        guard records.count(where: { $0.object == record.object }) == 1 else { return }
        let old = before.objects[record.object]
        guard let shown = after.objects[record.object] else {
            // Emptying a held object's list may edit only its members, and so let it go.
            let editsIt = old == nil || record.attributes.contains { $0.value != old?.attributes[$0.key] }
            return try require(!editsIt, "\(record.object) does not show after its put")
        }
        let wasDeleted = old == nil && holdings[record.object]?.existence != .live
        for name in Schema.attributes {
            let untouched = wasDeleted ? schema.defaultValue(of: name) : old?.attributes[name]
            guard let expected = record.attributes[name] ?? untouched else { continue }
            try require(shown.attributes[name] == expected, "\(record.object) does not show \(name)=\(expected)")
        }
        guard !mayContradictItself else { return }
        for side in schema.sides(of: record.object.entity) {
            guard let given = record.links[side.name], let ids = shown.links[side.name], !hasNamesake(record.object)
            else { continue }
            try requireShown(given, by: side, of: record.object, among: ids, in: after)
        }
    }

    private func requireShown(_ given: [String], by side: Schema.Side, of ref: Ref, among ids: [String], in after: View)
        throws
    {
        func showsThroughout(_ id: String) -> Bool {
            let target = before.find(id, in: side.target, of: schema)
            guard let target, !hasNamesake(target) else { return false }
            return target == after.find(id, in: side.target, of: schema)
        }
        let oldIDs = before.objects[ref]?.links[side.name] ?? []
        // An object that comes back brings its hidden members, so only those that its user knew of are foretold.
        var known: [String] = []
        for id in ids where showsThroughout(id) && !known.contains(id) && (given.contains(id) || oldIDs.contains(id)) {
            known.append(id)
        }
        let wanted = given.filter(showsThroughout)
        let isRight = side.isOrdered ? known == wanted : Set(known) == Set(wanted)
        try require(isRight, "\(ref) shows \(side.name)=\(ids) after it was set to \(given)")
    }

    /// Whether a merge has left its id to another object of its family too. A link names only an id, so it may then lead
    /// to either, which is a limit that `docs/merging.md` states.
    private func hasNamesake(_ ref: Ref) -> Bool {
        schema.family(of: schema.root(of: ref.entity)).contains {
            $0 != ref.entity && holdings[Ref(entity: $0, id: ref.id)] != nil
        }
    }

    /// The members that stay in a list which the command does not name keep their order.
    private func requireOtherOrdersKept(in after: View) throws {
        for (ref, object) in after.objects {
            for side in schema.sides(of: ref.entity) where side.isOrdered {
                guard !records.contains(where: { $0.object == ref && $0.links[side.name] != nil }),
                    let old = before.objects[ref]?.links[side.name], let new = object.links[side.name]
                else { continue }
                try require(
                    old.filter(new.contains) == new.filter(old.contains), "\(ref) has reordered \(side.name) unasked")
            }
        }
    }

    private func requireGone(_ refs: [Ref], from after: View) throws {
        let changesLinks = records.contains { !$0.links.isEmpty }
        var doomed = Set(refs)
        var waiting = changesLinks ? [] : refs
        while let ref = waiting.popLast() {
            for side in schema.sides(of: ref.entity) where side.onDelete == .cascade {
                waiting += reference.related(ref, side).filter { doomed.insert($0).inserted }
            }
        }
        for ref in doomed.sorted() {
            try require(after.objects[ref] == nil, "\(ref) shows after its delete")
            for side in schema.sides(of: ref.entity) where side.onDelete == .deny && !changesLinks {
                let users = reference.related(ref, side).filter { after.objects[$0] != nil }
                try require(users.isEmpty, "a refusal was due: \(ref) still had \(users.sorted())")
            }
        }
    }

    /// A seed fills in what is absent, unless the object has ever been deleted.
    private func requireSeeded(_ record: Command.Record, in after: Holdings) throws {
        guard records.count(where: { $0.object == record.object }) == 1 else { return }
        let old = holdings[record.object] ?? [:]
        let isOpen = !old.existence.isGone && old[.floor] == nil
        for (name, value) in record.attributes {
            let expected = old[.property(name)]?.json.withoutQuotes ?? (isOpen ? value : nil)
            let found = after[record.object]?[.property(name)]?.json.withoutQuotes
            try require(found == expected, "a seed left \(record.object) with \(name)=\(found ?? "nothing")")
        }
    }
}

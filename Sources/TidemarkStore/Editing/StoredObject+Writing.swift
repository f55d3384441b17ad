import TidemarkBase
import TidemarkMerge
import TidemarkModel

extension StoredObject {
    /// Sets properties, which are sorted by name, and writes the companions that say what those writes have seen.
    ///
    /// A property that has a companion gets the next one whatever this store's model says, since another device's model
    /// may go by it.
    ///
    /// - Parameter earlier: A state from the history that the values come from. A set replaces its adds too, since a revival
    ///   elsewhere may bring those back.
    mutating func write(_ fields: [Field], at stamp: Stamp, havingSeen earlier: ObjectState = ObjectState()) {
        let hasCompanions = state.hasCompanions || earlier.hasCompanions
        var companions: [Field] = []
        var bases: [Bytes: [Cell.Base]] = [:]
        var replacingAdds: [Bytes] = []
        for name in fields.map(\.name) {
            let attribute = entity?.property(originallyNamed: name)
            let strategy = attribute?.spec.merge
            guard strategy != nil || hasCompanions, CellName.splitMember(name) == nil else { continue }
            let counter = Counter(name, in: state)
            let earlierTotals = Counter(name, in: earlier).totals
            if strategy == .counter || counter.isInUse || !earlierTotals.isEmpty {
                companions.append(counter.replacingAllAdds(and: earlierTotals))
            }
            if counter.added != nil { replacingAdds.append(name) }
            if let attribute, strategy == .text || strategy == .fields {
                bases[name] = state.basesOfWrite(to: name, withDefault: attribute.defaultValue.json) ?? []
            }
            let hasRecord = state[Companion.name(.seen, of: name)] != nil
            if bases[name] != nil || hasRecord { companions.append(state.recordOfWrite(to: name)) }
        }
        state.write(companions.isEmpty ? fields : (fields + companions).sorted { $0.name < $1.name }, at: stamp)
        for (name, list) in bases {
            state.cells[state.insertionIndex(of: name)].pending?.bases = list.isEmpty ? nil : list
        }
        // Such a set changes what shows even if it has the value of the set before.
        for name in replacingAdds { state.cells[state.insertionIndex(of: name)].pending?.countsAsEdit = true }
    }
}

/// What people wrote in a history with several hubs, and what they had in view. It knows nothing of stamps or paths.
///
/// Every value is written once, so a value names its write.
package struct FieldLedger {
    /// One property of one object.
    package struct Place: Hashable {
        package let id: String
        package let property: String

        package init(id: String, property: String) {
            self.id = id
            self.property = property
        }
    }

    private var places: [String: Place] = [:]
    /// By value, the one that its writer saw there before.
    private var predecessors: [String: String] = [:]
    /// By the name of a delete, the values that its author saw.
    private var seenByDeleter: [String: [String]] = [:]
    private var listed: Set<String> = []
    /// The words that were added to texts.
    private var words: [String: Place] = [:]
    private var sums: [String: Int] = [:]

    package init() {}

    package mutating func noteWrite(_ value: String, at place: Place, over seen: String?) {
        places[value] = place
        predecessors[value] = seen
    }

    package mutating func noteEdit(adding word: String, to seen: String, giving text: String, at place: Place) {
        words[word] = place
        predecessors[text] = seen
    }

    package mutating func noteAdd(_ amount: Int, to id: String) { sums[id, default: 0] += amount }

    package mutating func noteDelete(_ name: String, havingSeen values: [String]) { seenByDeleter[name] = values }

    package mutating func noteListed(_ value: String) { listed.insert(value) }

    /// Requires that the two values of an entry were not written one after the other.
    package func requireRivalry(of value: String, with kept: String) throws {
        try require(value != kept, "\(value) is listed as lost to itself")
        try require(
            !lineage(of: kept).contains(value),
            "\(value.debugDescription) is listed, although \(kept.debugDescription) was written over it")
    }

    /// Requires that the deleter had not seen the value of an entry.
    package func requireRivalry(of value: String, withDelete name: String) throws {
        let seen = seenByDeleter[name, default: []].flatMap(lineage)
        try require(!seen.contains(value), "\(value) is listed, although its deleter had seen it")
    }

    /// Requires that each write shows in the end, or was replaced by someone who saw it, or has been listed.
    package func requireNoSilentLoss(given shown: (Place) throws -> String?) throws {
        let excused = listed.union(predecessors.values).union(seenByDeleter.values.joined())
        for (value, place) in places.sorted(by: { $0.key < $1.key }) where !excused.contains(value) {
            try require(shown(place) == value, "\(value) is gone from \(place), and no device has listed it")
        }
        for (word, place) in words.sorted(by: { $0.key < $1.key }) {
            let texts = try listed + [shown(place) ?? ""]
            let isKept = texts.contains { $0.split(whereSeparator: \.isWhitespace).contains(word[...]) }
            try require(isKept, "\(word) is gone from \(place), and no device has listed it")
        }
    }

    package func requireEachAddOnce(in total: Int, of id: String) throws {
        try require(
            total == sums[id, default: 0], "\(id) counts \(total), and the adds come to \(sums[id, default: 0])")
    }

    private func lineage(of value: String) -> [String] { Array(sequence(first: value) { predecessors[$0] }) }
}

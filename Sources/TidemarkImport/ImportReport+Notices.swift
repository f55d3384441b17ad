import Tidemark
import TidemarkBase
import TidemarkStore

extension ImportReport {
    /// The report of what a writer has counted.
    init(_ tally: BulkWriter.Tally, notices: [String], model: Model?) {
        for (name, count) in tally.entities {
            entities[model?.entity(originallyNamed: name)?.name ?? name.string, default: 0] += count
        }
        inserted = tally.inserted
        updated = tally.updated
        unchanged = tally.unchanged
        self.notices = notices
        note(tally.differingRepeats, of: "record") {
            "repeated a key with other values, such as \($0). "
                + "The later values won; if they are different objects, choose another key."
        }
        note(tally.moves, of: "object") {
            "moved to another parent: \($0). "
                + "If one can have several, make that relationship a many-to-many."
        }
    }

    /// Adds a notice of how often something happened, if it did. `predicate` ends the sentence.
    mutating func note(
        _ occurrences: Occurrences, of noun: String, _ predicate: (_ example: String) -> String
    ) {
        if let example = occurrences.example {
            notices.append("\(occurrences.count.counting(noun)) \(predicate(example))")
        }
    }
}

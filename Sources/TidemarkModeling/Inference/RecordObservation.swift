import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkModel

/// What the records at one position of the input have looked like: a top-level list, or a nested
/// field.
///
/// Its memory is bounded, since it keeps only so many fields, and only hashes of so many ids.
final class RecordObservation {
    static let maxSamples: Int = 20_000
    private static let maxFields: Int = 5000

    /// How many records there were.
    private(set) var count: Int = 0
    private(set) var fields: [Bytes: FieldObservation] = [:]
    /// The names of the fields that were the id, with nil if some record had none.
    private(set) var keyNames: Set<Bytes?> = []
    /// The hash of the content that each id had, by the id's hash.
    private(set) var contents: [UInt64: UInt64] = [:]
    /// Whether one id came with two contents, as a line number does.
    private(set) var hasClashingIDs: Bool = false
    /// Whether some record could not be imported as an object of its own.
    private(set) var isUnfit: Bool = false
    /// Whether some record's id came from the input's shape, and is not that of its own field.
    private(set) var hasOuterIDs: Bool = false
    /// The names of the fields that would be the id, and had a value that can be none.
    private(set) var oddIDFields: Set<Bytes> = []

    /// Whether nested records like these can be an entity: each has an id that always means one
    /// object.
    var canBeEntity: Bool { !isUnfit && !hasClashingIDs && keyNames.count == 1 }

    /// Whether every id that both have seen came with the same content in both.
    func agrees(with other: RecordObservation) -> Bool {
        contents.allSatisfy { id, content in (other.contents[id] ?? content) == content }
    }

    /// Takes in a record, and returns the hash of its id. `text` is a nested record's JSON, and
    /// `budget` is how many more nested observations may be made.
    @discardableResult
    func observe(
        _ record: [Field], id outerID: Bytes? = nil, linkedEntities: [Field] = [],
        text: Bytes? = nil, areCells: Bool = false,
        budget: inout Int
    ) throws -> UInt64? {
        count += 1
        let key = record.usualKey
        keyNames.insert(key?.name)
        if let key, key.value.asUsableID == nil, outerID == nil { oddIDFields.insert(key.name.detached()) }
        if let outerID, outerID != key?.value.asID { hasOuterIDs = true }
        let id = (outerID ?? key?.value.asUsableID)?.fingerprint
        if let id {
            note(content: text?.fingerprint ?? 0, of: id)
        } else {
            isUnfit = true
        }
        for field in record {
            if fields[field.name] == nil, fields.count < Self.maxFields {
                fields[field.name.detached()] = FieldObservation(name: field.name)
            }
            guard let observation = fields[field.name] else { continue }
            let isDuplicateName = observation.latestRecord == count
            if isDuplicateName {
                isUnfit = true
                continue
            }
            observation.latestRecord = count
            for link in linkedEntities where link.name == field.name {
                observation.note(linkedEntity: link.value)
            }
            try observation.observe(field.value, isCell: areCells, owner: id, budget: &budget)
        }
        return id
    }

    private func note(content: UInt64, of id: UInt64) {
        guard contents.count < Self.maxSamples || contents[id] != nil else { return }
        if let earlier = contents.updateValue(content, forKey: id), earlier != content {
            hasClashingIDs = true
        }
    }
}

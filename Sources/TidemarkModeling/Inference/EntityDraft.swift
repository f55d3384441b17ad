import Tidemark
import TidemarkBase
import TidemarkModel

/// An entity that is being inferred, with the observed records that are its objects.
final class EntityDraft {
    var spec: EntitySpec
    /// There is one for each position of the input at which its objects lie, and so at least one.
    var records: [RecordObservation]
    let isTopLevel: Bool
    /// Makes up names for properties. None may be a field's, since that field would then match it.
    lazy var propertyNames: UniqueNames = UniqueNames(fieldNames.map(\.string))

    init(name: String, original: Bytes, records: RecordObservation, isTopLevel: Bool) {
        spec = EntitySpec(name: name)
        spec.originalName = original.string
        self.records = [records]
        self.isTopLevel = isTopLevel
    }

    var fieldNames: [Bytes] { Set(records.flatMap(\.fields.keys)).sorted() }

    var recordCount: Int { records.reduce(0) { $0 + $1.count } }

    func observations(of field: Bytes) -> [FieldObservation] {
        records.compactMap { $0.fields[field] }
    }

    /// How many records have a value other than null in a field.
    func valueCount(of field: Bytes) -> Int { observations(of: field).reduce(0) { $0 + $1.count } }

    /// The fields that are its key, where `chosenKey` has those that the user named.
    func keyFields(chosenKey: [Bytes]) -> [Bytes] {
        guard !records.contains(where: \.hasOuterIDs) else { return [] }
        if isTopLevel, !chosenKey.isEmpty {
            return chosenKey.allSatisfy(fieldNames.contains) ? chosenKey : []
        }
        guard records.allSatisfy(\.oddIDFields.isEmpty) else { return [] }
        let names = Set(records.flatMap(\.keyNames))
        return names.count == 1 ? names.compactMap { $0 } : []
    }
}

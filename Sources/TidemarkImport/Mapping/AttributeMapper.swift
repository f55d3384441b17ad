import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Reads the values of attributes as their types, and checks them against the model.
struct AttributeMapper {
    typealias KeyValue = (property: Property, value: AttributeType.Value)

    /// The files that the import may name by path.
    private let files: ImportedFiles?
    /// What each numeric attribute's texts have looked like so far.
    private var separatorChecks: [ObjectIdentifier: DecimalSeparatorCheck] = [:]

    init(files: ImportedFiles?) { self.files = files }

    /// The values of the key attributes that a record has. Throws for one that cannot be read.
    static func keyValues(
        of record: Record, plan: FieldPlanner.Plan, in entity: Entity, isExported: Bool
    ) throws -> [KeyValue] {
        try plan.keys.compactMap { source in
            guard let json = try source.value(in: record) else { return nil }
            do throws(Misspelling) {
                let value = try source.property.importing(json, isExported: isExported)
                return value.column.isNull ? nil : (source.property, value)
            } catch {
                throw TidemarkError(
                    .invalidData,
                    "\(entity.name), \(source.property.name): \(json.string.excerpt) \(error.reason)"
                )
            }
        }
    }

    /// Adds the value to the edit's fields, and whatever is wrong with it to the edit's failures.
    mutating func set(_ attribute: Property, to json: Bytes, isExported: Bool, in edit: inout Edit) {
        do {
            let value = try attribute.importing(followingPath(in: json, for: attribute), isExported: isExported)
            if json.isString, !value.column.isNull, let reason = ambiguity(of: json, for: attribute) {
                edit.failures.append(
                    attribute.typeFailure(of: json, in: edit.objectID, reason: reason))
            }
            edit.fields.append(Field(name: attribute.originalName, value: value.json))
            if let failure = attribute.failure(of: value.column, in: edit.objectID) {
                edit.failures.append(failure)
            }
        } catch {
            edit.failures.append(
                attribute.typeFailure(of: json, in: edit.objectID, reason: error.reason))
        }
    }

    /// The reference that a path stands for. Any other value stays as it is.
    private func followingPath(in json: Bytes, for attribute: Property) throws(Misspelling) -> Bytes {
        guard let files, attribute.type == .file, let path = JSONValue(canonical: json).string else { return json }
        return path.trimmed.isEmpty ? .null : try files.reference(to: path).json.json
    }

    private mutating func ambiguity(of text: Bytes, for attribute: Property) -> String? {
        let hasFractions = attribute.type == .double || attribute.type == .decimal
        guard hasFractions, attribute.spec.decimalSeparator == nil else { return nil }
        return separatorChecks[ObjectIdentifier(attribute), default: DecimalSeparatorCheck()]
            .ambiguity(of: text)
    }
}

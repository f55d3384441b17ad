import Tidemark

/// One object as the input has it.
struct Record {
    var entity: Bytes
    /// The id, where the input's shape gives one apart from the fields.
    var id: Bytes?
    var fields: [Field]
    /// Where it starts in its source.
    let offset: Int

    /// The record that these fields wrap, if they are a line of Tidemark's own export.
    static func unwrappingExport(_ fields: [Field], at offset: Int) throws -> Record? {
        guard fields.count == 3, let entity = fields["entity"], entity.isString, let id = fields["id"], id.isString,
            let values = fields["values"], values.isObject
        else { return nil }
        return Record(entity: entity.unquoted, id: id.unquoted, fields: try values.jsonFields(), offset: offset)
    }
}

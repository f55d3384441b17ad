import Tidemark
import TidemarkBase

/// Unwraps the formats that put a record's fields in an object of their own: Tidemark's export,
/// Django's fixtures, DynamoDB's items, GeoJSON and JSON:API. Each is known by its exact shape, so other records stay
/// as they are.
enum RecordWrapper {
    /// What a wrapper held. Its properties mean what those of `Record` do.
    struct Content {
        /// The entity, if the format names one.
        var entity: Bytes?
        var id: Bytes?
        var compositeID: Bytes?
        var fields: [Field]
        var linkedEntities: [Field] = []
        /// Whether a JSON:API relationship had links or meta, which a record cannot hold.
        var lostRelationshipDetails: Bool = false
    }

    /// Whether an object with these members could be a foreign wrapper.
    static func mayBeOne(withMembers names: [Bytes]) -> Bool {
        if names.contains("model"), names.contains("fields") { return true }
        guard names.contains("type") else { return false }
        return names.contains("geometry") || names.allSatisfy(JSONAPI.isResourceMember)
    }

    /// The content of a line of Tidemark's export, or nil if these fields are not one.
    static func exportLine(_ fields: [Field]) throws -> Content? {
        guard fields.count == 3,
            let entity = fields["entity"], entity.isString,
            let id = fields["id"], id.isString,
            let values = fields["values"], values.isObject
        else { return nil }
        return Content(entity: entity.unquoted, id: id.unquoted, fields: try values.jsonFields())
    }

    /// The content of a Django fixture's record, a DynamoDB item, a GeoJSON feature or a JSON:API resource.
    static func foreign(_ fields: [Field], isInJSONAPIDocument: Bool) throws -> Content? {
        if let content = try djangoRecord(fields) { return content }
        if let item = try DynamoJSON.plainItem(fields) { return Content(fields: item) }
        guard let type = fields["type"], type.isString else { return nil }
        if type == #""Feature""#, let content = try geoJSONFeature(fields) { return content }
        guard JSONAPI.isResource(fields, isInDocument: isInJSONAPIDocument) else { return nil }
        return try JSONAPI.content(ofResource: fields, type: type.unquoted)
    }

    /// Joins a wrapper's own fields with those of its `member`. Where both have one name for two
    /// values, the inner field gets the member's name as a prefix, so that neither value is lost.
    static func joining(_ outer: [Field], _ inner: [Field], from member: String) -> [Field] {
        let outer = outer.filter { !$0.value.isNull || inner[$0.name] == nil }
        var joined = outer
        for field in inner {
            guard let outerValue = outer[field.name] else {
                joined.append(field)
                continue
            }
            if outerValue != field.value {
                joined.append(Field(name: Bytes("\(member)_\(field.name)"), value: field.value))
            }
        }
        return joined
    }

    /// The fields with the members of one of them lifted beside the others, or nil if that is no object.
    static func lifting(_ name: Bytes, in fields: [Field]) throws -> Content? {
        guard let inner = fields[name], inner.isObject || inner.isNull else { return nil }
        let members = try inner.isNull ? [] : inner.jsonFields()
        return Content(fields: joining(fields.filter { $0.name != name }, members, from: name.string))
    }

    private static func djangoRecord(_ fields: [Field]) throws -> Content? {
        guard fields.count == 2 || (fields.count == 3 && fields["pk"] != nil),
            let model = fields["model"], model.isString,
            let inner = fields["fields"], inner.isObject
        else { return nil }
        var content = Content(entity: model.unquoted, fields: try inner.jsonFields())
        guard let primaryKey = fields["pk"] else { return content }
        content.compositeID = try compositeID(of: primaryKey)
        if content.compositeID == nil {
            let id = Field(name: "id", value: primaryKey)
            content.fields = joining([id], content.fields, from: "fields")
        }
        return content
    }

    /// The id for a Django `pk` of several values, such as `[1, "A"]`.
    private static func compositeID(of key: Bytes) throws -> Bytes? {
        guard key.isArray else { return nil }
        let values = try key.jsonElements()
        let parts = values.compactMap(\.asID)
        guard !parts.isEmpty, parts.count == values.count else { return nil }
        return .id(ofParts: parts)
    }

    private static func geoJSONFeature(_ fields: [Field]) throws -> Content? {
        let properties = fields["properties"] ?? .null
        guard fields["geometry"] != nil, properties.isObject || properties.isNull else {
            return nil
        }
        let outer = fields.filter { $0.name != "type" && $0.name != "properties" }
        let inner = try properties.isNull ? [] : properties.jsonFields()
        return Content(fields: joining(outer, inner, from: "properties"))
    }
}

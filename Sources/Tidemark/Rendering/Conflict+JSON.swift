import TidemarkBase

extension Conflict {
    /// The entry as `conflicts --json` and the socket give it.
    package var json: JSONValue {
        [
            "number": JSONValue(number),
            "kind": JSONValue(kind.rawValue),
            "entity": JSONValue(objectID.entity),
            "id": JSONValue(objectID.id),
            "property": JSONValue(orNull: property),
            "member": JSONValue(orNull: member),
            "kept": kept,
            "discarded": discarded,
            "keptBy": JSONValue(orNull: keptOrigin?.replica),
            "keptAt": JSONValue(orNull: keptOrigin?.time),
            "discardedBy": JSONValue(orNull: discardedOrigin?.replica),
            "discardedAt": JSONValue(orNull: discardedOrigin?.time),
            "keptDevice": JSONValue(orNull: keptOrigin?.device),
            "discardedDevice": JSONValue(orNull: discardedOrigin?.device),
            "add": JSONValue(isLostAdd),
            "explanation": JSONValue(explanation),
        ]
    }
}

extension Conflict.Origin {
    /// Nil if the device's clock gave a date that RFC 3339 cannot write.
    package var time: String? { Instant(date)?.rfc3339 }
}

import TidemarkBase

extension Bytes {
    /// Whether each wanted word starts one of these. Both are as `searchWords` gives them.
    package func hasWords(startingWith wanted: Bytes) -> Bool {
        // With the space before it, a word is found only at the start of another.
        let starts = wanted.indices.filter { wanted[$0] == " " }
        return zip(starts, starts.dropFirst() + [wanted.count]).allSatisfy { contains(run: wanted.slice($0..<$1)) }
    }

    /// The strings in a JSON value, without the names of its members.
    package var stringsInJSON: Bytes {
        get throws {
            var text: [UInt8] = []
            try appendStrings(to: &text)
            return Bytes(text)
        }
    }

    private func appendStrings(to text: inout [UInt8]) throws {
        if isString {
            text.append(bytes: unquoted)
            text.append(UInt8(ascii: " "))
        }
        let children = try isObject ? jsonFields().map(\.value) : isArray ? jsonElements() : []
        for child in children { try child.appendStrings(to: &text) }
    }
}

extension Entity {
    /// What a search looks in, with the undeclared properties, unless the model names the attributes.
    package var textAttributes: [Property] { columns.filter { [.string, .url, .json].contains($0.type) } }
}

extension QuerySubject {
    /// Whether a search finds this object of an entity.
    package func hasWords(startingWith wanted: Bytes, as entity: Entity?) throws -> Bool {
        let searched = entity?.searched ?? []
        var texts = try (searched.isEmpty ? entity?.textAttributes ?? [] : searched).compactMap { attribute in
            try attribute.type == .json ? column(attribute).text?.stringsInJSON : column(attribute).text
        }
        if searched.isEmpty, let undeclared = try undeclaredJSON() { texts.append(try undeclared.stringsInJSON) }
        return Bytes(texts.flatMap(\.searchWords)).hasWords(startingWith: wanted)
    }
}

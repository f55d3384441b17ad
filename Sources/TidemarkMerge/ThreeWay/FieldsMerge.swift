import TidemarkBase

/// Merges two edits of a JSON object, member by member at every depth. An array is one value.
struct FieldsMerge {
    /// Both edits changed the same member, or the comparison would take too long.
    struct Clash: Error {}

    /// Each level is parsed anew, so a deep value costs many times its size.
    private var bytesLeft: Int = 32 << 20

    /// The members keep the order of `theirs`, and those that only `mine` has go last.
    mutating func merge(objects mine: Bytes, _ theirs: Bytes, from base: Bytes?) throws -> Bytes {
        let baseMembers = try members(of: base ?? "{}")
        let myMembers = try members(of: mine)
        let theirMembers = try members(of: theirs)
        let names = theirMembers.names + myMembers.names.filter { theirMembers.values[$0] == nil }
        var merged: [Field] = []
        for name in names {
            let value = try merge(myMembers.values[name], theirMembers.values[name], from: baseMembers.values[name])
            if let value { merged.append(Field(name: name, value: value)) }
        }
        return Bytes(jsonObject: merged)
    }

    /// Nil stands for a member that is absent.
    private mutating func merge(_ mine: Bytes?, _ theirs: Bytes?, from base: Bytes?) throws -> Bytes? {
        if mine == theirs || mine == base { return theirs }
        if theirs == base { return mine }
        if let mine, let theirs, mine.isObject, theirs.isObject, base?.isObject ?? true {
            return try merge(objects: mine, theirs, from: base)
        }
        // A program may have written the same members in another order.
        if try isEqual(mine, base) || isEqual(mine, theirs) { return theirs }
        if try isEqual(theirs, base) { return mine }
        throw Clash()
    }

    private mutating func isEqual(_ left: Bytes?, _ right: Bytes?) throws -> Bool {
        if left == right { return true }
        guard let left, let right, left.count == right.count else { return false }
        if left.isArray, right.isArray {
            try spend(left.count + right.count)
            let leftElements = try left.jsonElements()
            let rightElements = try right.jsonElements()
            guard leftElements.count == rightElements.count else { return false }
            return try zip(leftElements, rightElements).allSatisfy { try isEqual($0, $1) }
        }
        guard left.isObject, right.isObject else { return false }
        let leftValues = try members(of: left).values
        let rightValues = try members(of: right).values
        guard leftValues.count == rightValues.count else { return false }
        return try leftValues.allSatisfy { try isEqual($0.value, rightValues[$0.key]) }
    }

    private mutating func members(of json: Bytes) throws -> (names: [Bytes], values: [Bytes: Bytes]) {
        guard json.isObject else { throw Clash() }
        try spend(json.count)
        let fields = try json.jsonFields()
        // Of a name that repeats, nobody can say which member was meant.
        let values = try Dictionary(fields.map { ($0.name, $0.value) }) { _, _ in throw Clash() }
        return (fields.map(\.name), values)
    }

    private mutating func spend(_ bytes: Int) throws {
        bytesLeft -= bytes
        if bytesLeft < 0 { throw Clash() }
    }
}

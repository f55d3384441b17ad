import Tidemark
import TidemarkBase
import TidemarkModel

/// The paths of a dotted `jsonKey`, whose steps are member names or array indexes.
extension Bytes {
    /// The value at a path inside this JSON, or nil if there is none. Everything inside a null is
    /// null.
    func value(at path: [Bytes]) throws -> Bytes? {
        var json = self
        for step in path {
            if json.isNull { break }
            guard let child = try json.child(at: step) else { return nil }
            json = child
        }
        return json
    }

    /// Whether taking the values at these paths leaves nothing of this JSON.
    func isCovered(by paths: [[Bytes]]) throws -> Bool {
        if isNull || paths.contains(where: \.isEmpty) { return true }
        guard !paths.isEmpty, isObject || isArray else { return false }
        let children = try children()
        let names = children.map(\.name)
        for (index, child) in children.enumerated() {
            let pathsIntoChild = paths.filter { names.index(ofNameLike: $0[0]) == index }
            let innerPaths = pathsIntoChild.map { Array($0.dropFirst()) }
            guard !innerPaths.isEmpty, try child.value.isCovered(by: innerPaths) else {
                return false
            }
        }
        return true
    }

    private func child(at step: Bytes) throws -> Bytes? {
        if isObject { return try jsonFields().value(ofNameLike: step) }
        guard isArray, let index = step.asInteger, index >= 0 else { return nil }
        return try jsonElements().dropFirst(index).first
    }

    /// The members of this object, or the elements of this array with their indexes as names.
    private func children() throws -> [Field] {
        if isObject { return try jsonFields() }
        return try jsonElements().enumerated().map { Field(name: Bytes(String($0)), value: $1) }
    }
}

extension [Bytes] {
    /// The index of the name itself, or else of the only one that differs in case and punctuation
    /// alone.
    func index(ofNameLike name: Bytes) -> Int? {
        if let exact = firstIndex(of: name) { return exact }
        let wanted = LooseName(name.string)
        let alike = indices.filter { LooseName(self[$0].string).distance(to: wanted) == 0 }
        return alike.count == 1 ? alike[0] : nil
    }
}

extension [Field] {
    /// The value at a path such as `meta.ref`.
    func value(atDottedPath path: Bytes) throws -> Bytes? {
        let steps = path.split(separator: UInt8(ascii: ".")).map { Bytes([UInt8]($0)) }
        guard steps.count > 1 else { return nil }
        return try value(ofNameLike: steps[0])?.value(at: [Bytes](steps.dropFirst()))
    }

    /// The value of the field that `index(ofNameLike:)` finds.
    func value(ofNameLike name: Bytes) -> Bytes? {
        guard let index = map(\.name).index(ofNameLike: name) else { return nil }
        return self[index].value
    }
}

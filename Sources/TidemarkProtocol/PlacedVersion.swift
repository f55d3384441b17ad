import TidemarkBase
import TidemarkMerge

/// Names one object of a message as the version at a position of the space.
package struct PlacedVersion: Equatable, Sendable {
    /// Which object of the message it is, from 0.
    package let index: Int
    /// Its position in the space.
    package let position: Int

    package init(index: Int, position: Int) {
        self.index = index
        self.position = position
    }

    init?(json: JSONValue) {
        guard let pair = json.elements, pair.count == 2 else { return nil }
        guard let index = pair[0].natural, let position = pair[1].natural else { return nil }
        self.init(index: index, position: position)
    }

    var json: JSONValue { [JSONValue(index), JSONValue(position)] }
}

extension ObjectState {
    /// Whether these cells overwrite or erase every one of `displaced`. A replica that has them pending when it merges
    /// `displaced` lists each value that it had not seen, so nobody else needs to.
    package func supersedes(_ displaced: ObjectState) -> Bool {
        let floor = floor
        return displaced.cells.allSatisfy { cell in
            if let floor, cell.stamp <= floor { return true }
            guard let own = self[cell.name] else { return false }
            return own.stamp > cell.stamp
        }
    }
}

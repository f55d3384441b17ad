import TidemarkBase
import TidemarkMerge

/// An object, or the pending part of one, as it travels. A hub stores the same bytes.
package struct WireObject {
    package let key: ObjectKey
    package let encodedState: Bytes
    /// The greatest time among its stamps.
    package let latestTime: UInt64

    /// Its cells, which are decoded anew at each call.
    package var state: ObjectState {
        get throws(MalformedData) { try ObjectState(decoding: encodedState) }
    }

    /// Reads objects that follow one another, and checks all of each, since whatever a hub takes reaches every replica.
    package static func all(in bytes: Bytes) throws(Wire.Fault) -> [WireObject] {
        var reader = ByteReader(bytes.unsafelyBorrowed)
        var checker = Checker()
        var objects: [WireObject] = []
        defer { extendLifetime(bytes) }
        // The reader only borrows. This gives the part that it has just read as a slice that keeps `bytes` alive.
        func owned(_ part: Bytes) -> Bytes {
            bytes.slice(reader.offset - part.count..<reader.offset)
        }
        do throws(MalformedData) {
            while !reader.isAtEnd {
                let key = ObjectKey(entity: owned(try reader.sized()), id: owned(try reader.sized()))
                guard key.isWithinLimits, key.entity.isValidUTF8, key.id.isValidUTF8 else {
                    throw MalformedData("an entity or id is empty, too long or not UTF-8")
                }
                let start = reader.offset
                let state = try EncodedState(from: &reader)
                let encoded = bytes.slice(start..<reader.offset)
                let latestTime = try latestTime(in: state)
                let object = WireObject(key: key, encodedState: encoded, latestTime: latestTime)
                try checker.check(state, of: object)
                objects.append(object)
            }
        } catch {
            throw .malformed("object \(objects.count + 1): \(error.reason)")
        }
        return objects
    }

    private static func latestTime(in state: EncodedState) throws(MalformedData) -> UInt64 {
        var reader = ByteReader(state.stamps)
        var latest: UInt64 = 0
        for _ in 0..<(try reader.count()) {
            latest = max(latest, try reader.stamp().time)
        }
        return latest
    }

    /// Checks the objects of one message. Most objects have the names of the one before, which it does not check again.
    private struct Checker {
        /// The encoded names of the last object.
        private var soundNames: Bytes = ""
        /// The indexes of the marks among those names.
        private var marks: Range<Int> = 0..<0
        /// Whether one of those names is the floor's.
        private var hasFloor: Bool = false
        /// The cells of the message so far, and one more for each object.
        private var cells: Int = 0

        mutating func check(_ state: EncodedState, of object: WireObject) throws(MalformedData) {
            cells += state.count + 1
            guard cells <= 2 * EncodedState.maxCells else {
                throw MalformedData("the message has too many cells")
            }
            if state.names != soundNames { try check(names: state.cellNames()) }
            soundNames = state.names
            if let index = try state.firstFaultyValue(marks: marks) {
                if marks.contains(index) { throw MalformedData("a mark has a value") }
                let name = try state.cellNames()[index]
                throw MalformedData("the value of \(name.quoted) is not canonical JSON")
            }
            if hasFloor { try checkFloor(of: object.state) }
        }

        private func checkFloor(of state: ObjectState) throws(MalformedData) {
            guard let floor = state.floor else { return }
            guard state.cells.allSatisfy({ $0.stamp > floor || $0.name == CellName.floor }) else {
                throw MalformedData("a cell is at or below the floor")
            }
        }

        private mutating func check(names: [Bytes]) throws(MalformedData) {
            guard zip(names, names.dropFirst()).allSatisfy(<) else {
                throw MalformedData("its cells are not sorted by name")
            }
            let areMarks = names.map { Cell(name: $0, value: "").isMark }
            for (name, isMark) in zip(names, areMarks) where !isMark {
                guard Self.isText(name) else { throw MalformedData("a cell's name is not UTF-8") }
            }
            // No sound name sorts between two marks.
            let firstMark = areMarks.firstIndex(of: true) ?? 0
            marks = firstMark..<firstMark + areMarks.count { $0 }
            hasFloor = names.contains(CellName.floor)
        }

        /// Whether a name is a property's in UTF-8, or a companion's or a to-many member's with both of its parts in UTF-8.
        private static func isText(_ name: Bytes) -> Bool {
            if name.isValidUTF8 { return true }
            if let companion = Companion(named: name) { return companion.isWellFormed }
            guard let member = CellName.splitMember(name) else { return false }
            return member.property.isValidUTF8 && member.id.isValidUTF8
        }
    }
}

extension [UInt8] {
    /// Appends one object in the form that `WireObject.all(in:)` reads.
    package mutating func append(object key: ObjectKey, encodedState: Bytes) {
        append(sized: key.entity)
        append(sized: key.id)
        append(bytes: encodedState)
    }
}

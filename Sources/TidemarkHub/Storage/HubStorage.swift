import TidemarkCore

/// Where a hub keeps spaces and tokens. It knows nothing of cells: a state is bytes.
package protocol HubStorage: Sendable {
    /// Lends a view of the space as of one commit. A space that nobody has written is empty.
    func read<Result>(space: String, _ body: (any SpaceReader) throws -> Result) throws -> Result
    /// Lends the space to one writer at a time, so that positions follow commit order. It is durable on return.
    func write<Result>(space: String, _ body: (any SpaceWriter) throws -> Result) throws -> Result
    /// From now on calls `onCommit` after commits of any hub process, with the space's name where that is known.
    func observe(_ onCommit: @escaping @Sendable (_ space: String?) -> Void)

    /// Returns false if the name is taken.
    func addToken(_ grant: Grant, hash: Bytes) throws -> Bool
    func grant(forHash hash: Bytes) throws -> Grant?
    /// Sorted by name.
    func grants() throws -> [Grant]
    /// Returns false if there is no such token.
    func revokeToken(named name: String) throws -> Bool
}

/// One state of an object, at its position in the space's order.
package struct Version {
    package let key: ObjectKey
    package let position: Int
    package let state: Bytes
    /// Whether a forced push replaced it. It stays in the order, so that the pusher meets it even if its reply is lost.
    package var isDisplaced: Bool = false
}

package protocol SpaceReader {
    var head: Place { get }
    /// The token of the commit that holds this position, if there is one.
    func token(at position: Int) throws -> UInt64?
    /// Visits the versions in a range of positions, in order, while `visit` returns true.
    func scan(_ positions: ClosedRange<Int>, _ visit: (Version) throws -> Bool) throws
}

package protocol SpaceWriter: SpaceReader {
    /// For each key, its versions in order. The last is the current one.
    func versions(of keys: [ObjectKey]) throws -> [[Version]]
    /// Removes the versions at some positions, then adds versions.
    func replace(_ positions: [Int], with versions: [Version]) throws
    /// Says that what this write removes should also leave the storage's logs.
    func noteErasure()
    /// Records the commit that holds the positions after the present head, up to this one.
    func advance(to head: Place) throws
}

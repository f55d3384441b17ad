import TidemarkBase

/// Writes objects one a line, and passes the text on in pieces, so that any number of them take bounded memory.
struct LineRenderer {
    private static let pieceBytes: Int = 64 << 10

    private let withIDs: Bool
    private var piece: [UInt8] = []

    /// A line has an object's values. With `withIDs`, its entity and id are around them.
    init(withIDs: Bool) {
        self.withIDs = withIDs
    }

    /// Adds a line, and calls `write` if that fills the piece. A row that stands for many objects has no key.
    mutating func add(_ values: Bytes, of key: PresentKey?, write: (Bytes) throws -> Void) throws {
        if withIDs, let key {
            piece.append(UInt8(ascii: "{"))
            piece.append(jsonMember: "entity", value: key.entity.jsonString)
            piece.append(jsonMember: "id", value: key.id.jsonString)
            piece.append(jsonMember: "values", value: values)
            piece.append(UInt8(ascii: "}"))
        } else {
            piece.append(bytes: values)
        }
        piece.append(UInt8(ascii: "\n"))
        if piece.count >= Self.pieceBytes { try flush(to: write) }
    }

    /// Passes on the lines that have not been written yet, if there are any.
    mutating func flush(to write: (Bytes) throws -> Void) throws {
        guard !piece.isEmpty else { return }
        try write(Bytes(piece))
        piece.removeAll(keepingCapacity: true)
    }
}

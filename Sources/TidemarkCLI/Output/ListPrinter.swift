import TidemarkBase

/// Prints items as they come, as lines of text or as one JSON array.
struct ListPrinter {
    let isJSON: Bool
    private(set) var isEmpty: Bool = true

    init(isJSON: Bool) { self.isJSON = isJSON }

    mutating func print(json: @autoclosure () -> JSONValue, text: @autoclosure () -> String) throws {
        defer { isEmpty = false }
        guard isJSON else { return try Console.print(text()) }
        try Console.write(Bytes([UInt8(ascii: isEmpty ? "[" : ",")] + json().json))
    }

    /// Ends the list. The notice says why it is empty, if it is.
    func finish(orNotice notice: String) throws {
        if isJSON { try Console.print(isEmpty ? "[]" : "]") } else if isEmpty { Console.notice(notice) }
    }
}

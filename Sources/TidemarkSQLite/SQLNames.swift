extension String {
    /// This name as an SQL identifier.
    package var sqlName: String {
        "\"" + String(decoding: utf8.flatMap { $0 == 0x22 ? [$0, $0] : [$0] }, as: UTF8.self) + "\""
    }
}

/// `count` question marks, for a list of bound values.
package func placeholders(_ count: Int) -> String { repeatElement("?", count: count).joined(separator: ", ") }

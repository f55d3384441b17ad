import CSQLite
import TidemarkBase

/// The current row of a statement. It is valid only inside the closure that it is lent to.
package struct SQLRow {
    let handle: OpaquePointer

    package var values: [SQLValue] { (0..<Int(sqlite3_column_count(handle))).map(value) }

    /// How much its texts and blobs hold together.
    package var bytesOfTextsAndBlobs: Int {
        var bytes = 0
        for column in 0..<sqlite3_column_count(handle) {
            let type = sqlite3_column_type(handle, column)
            if type == SQLITE_TEXT || type == SQLITE_BLOB { bytes += Int(sqlite3_column_bytes(handle, column)) }
        }
        return bytes
    }

    package func isNull(_ column: Int) -> Bool { sqlite3_column_type(handle, Int32(column)) == SQLITE_NULL }
    package func integer(_ column: Int) -> Int { Int(sqlite3_column_int64(handle, Int32(column))) }
    /// Reads an unsigned number that was stored as its bit pattern.
    package func bits(_ column: Int) -> UInt64 { UInt64(truncatingIfNeeded: integer(column)) }
    package func bytes(_ column: Int) -> Bytes { withBuffer(column, Bytes.init(copying:)) }
    package func string(_ column: Int) -> String { withBuffer(column) { String(decoding: $0, as: UTF8.self) } }

    /// Lends the bytes of a text or a blob, without copying them.
    package func withBuffer<Result>(_ column: Int, _ body: (UnsafeRawBufferPointer) -> Result) -> Result {
        let start = sqlite3_column_blob(handle, Int32(column))
        let count = start == nil ? 0 : Int(sqlite3_column_bytes(handle, Int32(column)))
        return body(UnsafeRawBufferPointer(start: start, count: count))
    }

    package func value(_ column: Int) -> SQLValue { value(column, copy: Bytes.init(copying:)) }

    /// This and `borrowedValue` copy nothing, so their results are valid only until the row's closure
    /// returns.
    package func borrowedBytes(_ column: Int) -> Bytes { withBuffer(column, Bytes.init(unsafelyBorrowing:)) }
    package func borrowedValue(_ column: Int) -> SQLValue { value(column, copy: Bytes.init(unsafelyBorrowing:)) }

    @inline(__always)
    private func value(_ column: Int, copy: (UnsafeRawBufferPointer) -> Bytes) -> SQLValue {
        switch lentValue(column) {
        case .null: .null
        case .integer(let number): .integer(number)
        case .real(let number): .real(number)
        case .text(let text): .text(copy(text))
        case .blob(let bytes): .blob(copy(bytes))
        }
    }

    /// Copies some columns, and null for each nil.
    package func values(of columns: [Int?], in arena: inout ByteArena) -> ColumnValues {
        withUnsafeTemporaryAllocation(of: ColumnValues.Lent.self, capacity: max(columns.count, 1)) { room in
            for slot in columns.indices { room.initializeElement(at: slot, to: columns[slot].map(lentValue) ?? .null) }
            return ColumnValues(packing: UnsafeBufferPointer(rebasing: room[..<columns.count]), in: &arena)
        }
    }

    @inline(__always)
    private func lentValue(_ column: Int) -> ColumnValues.Lent {
        // A connection has one thread at a time, so the column's own value can be read, which is quicker than asking anew.
        let value = sqlite3_column_value(handle, Int32(column))
        func bytes() -> UnsafeRawBufferPointer {
            let start = sqlite3_value_blob(value)
            return UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : Int(sqlite3_value_bytes(value)))
        }
        return switch sqlite3_value_type(value) {
        case SQLITE_INTEGER: .integer(Int(sqlite3_value_int64(value)))
        case SQLITE_FLOAT: .real(sqlite3_value_double(value))
        case SQLITE_TEXT: .text(bytes())
        case SQLITE_BLOB: .blob(bytes())
        default: .null
        }
    }
}

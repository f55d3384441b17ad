import CSQLite
import TidemarkBase
import TidemarkOS

/// A prepared statement. Values are bound without copying, and stay alive until the statement is reset.
package final class Statement {
    private let handle: OpaquePointer
    private unowned let connection: Connection

    init(_ sql: String, on connection: Connection) throws(TidemarkError) {
        var prepared: OpaquePointer?
        guard sqlite3_prepare_v2(connection.handle, sql, -1, &prepared, nil) == SQLITE_OK, let prepared else {
            throw connection.lastError()
        }
        handle = prepared
        self.connection = connection
    }

    deinit { sqlite3_finalize(handle) }

    /// Whether it has been stepped and not yet reset, so that it cannot be used again.
    var isRunning: Bool { sqlite3_stmt_busy(handle) != 0 }

    /// Runs a statement that returns no rows, and returns how many rows it changed.
    @discardableResult
    package func run(_ values: [SQLValue] = []) throws -> Int {
        try scan(values) { _ in true }
        return Int(sqlite3_changes64(connection.handle))
    }

    /// Runs an `INSERT OR FAIL` whose rows each take a number, their values and then `ending`. Returns how many rows it
    /// inserted before one broke a unique index.
    package func insert(_ rows: [UnsafeBufferPointer<SQLValue>], numberedFrom first: Int, ending: [SQLValue]) throws
        -> Int
    {
        try connection.refuseIfCancelled()
        defer { sqlite3_reset(handle) }
        var index: Int32 = 0
        for (offset, row) in rows.enumerated() {
            try bind(.integer(first + offset), after: &index)
            for value in row { try bind(value, after: &index) }
            for value in ending { try bind(value, after: &index) }
        }
        precondition(index == sqlite3_bind_parameter_count(handle), "every parameter needs a value")
        guard sqlite3_step(handle) == SQLITE_DONE || connection.hasBrokenUniqueIndex else {
            throw connection.lastError()
        }
        return Int(sqlite3_changes64(connection.handle))
    }

    /// Visits rows while `visit` returns true.
    package func scan(_ values: [SQLValue] = [], _ visit: (SQLRow) throws -> Bool) throws {
        defer {
            sqlite3_reset(handle)
            extendLifetime(values)
        }
        try bind(values)
        while try step(), try visit(SQLRow(handle: handle)) {}
    }

    /// Visits some columns of every row, in batches. If there are many, a second thread reads while this one visits, so
    /// `visit` must leave the connection alone.
    package func scanAhead(_ values: [SQLValue], columns: [Int?], _ visit: ([ColumnValues]) throws -> Void) throws {
        let maxRows = 1024
        let maxBytes = 1 << 20
        defer {
            sqlite3_reset(handle)
            extendLifetime(values)
        }
        try bind(values)
        // One thread at a time calls it: this one, and then the pipeline's, which has ended when that returns.
        nonisolated(unsafe) let nextBatch = { [self] () throws -> (rows: [ColumnValues], isLast: Bool) in
            var rows: [ColumnValues] = []
            var arena = ByteArena()
            var bytes = 0
            while rows.count < maxRows, bytes < maxBytes {
                guard try step() else { return (rows, true) }
                let row = SQLRow(handle: handle).values(of: columns, in: &arena)
                bytes += row.packedBytes
                rows.append(row)
            }
            return (rows, false)
        }
        let first = try nextBatch()
        try visit(first.rows)
        guard !first.isLast else { return }
        try pipeline(
            produce: { emit in
                while true {
                    let batch = try nextBatch()
                    try emit(batch.rows)
                    if batch.isLast { return }
                }
            }, consume: visit)
    }

    /// Reads the first row, or returns nil if there is none.
    package func first<Result>(_ values: [SQLValue] = [], _ read: (SQLRow) throws -> Result) throws -> Result? {
        var result: Result?
        try scan(values) { row in
            result = try read(row)
            return false
        }
        return result
    }

    /// Reads every row into memory. Use `scan` where there may be many.
    package func all<Result>(_ values: [SQLValue] = [], _ read: (SQLRow) throws -> Result) throws -> [Result] {
        var results: [Result] = []
        try scan(values) { row in
            results.append(try read(row))
            return true
        }
        return results
    }

    /// Moves to the next row, and returns whether there is one.
    private func step() throws(TidemarkError) -> Bool {
        switch sqlite3_step(handle) {
        case SQLITE_ROW: return true
        case SQLITE_DONE: return false
        default: throw connection.lastError()
        }
    }

    private func bind(_ values: [SQLValue]) throws(TidemarkError) {
        try connection.refuseIfCancelled()
        precondition(values.count == sqlite3_bind_parameter_count(handle), "every parameter needs a value")
        var index: Int32 = 0
        for value in values { try bind(value, after: &index) }
    }

    @inline(__always)
    private func bind(_ value: SQLValue, after index: inout Int32) throws(TidemarkError) {
        index += 1
        let result =
            switch value {
            case .null: sqlite3_bind_null(handle, index)
            case .integer(let number): sqlite3_bind_int64(handle, index, Int64(number))
            case .real(let number): sqlite3_bind_double(handle, index, number)
            case .text(let text):
                sqlite3_bind_text64(
                    handle, index, UnsafeRawPointer(text.unsafeStart).assumingMemoryBound(to: CChar.self),
                    UInt64(text.count), nil, UInt8(SQLITE_UTF8))
            case .blob(let bytes): sqlite3_bind_blob64(handle, index, bytes.unsafeStart, UInt64(bytes.count), nil)
            }
        guard result == SQLITE_OK else { throw connection.lastError() }
    }
}

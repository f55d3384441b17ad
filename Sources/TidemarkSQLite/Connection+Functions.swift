import CSQLite
import TidemarkBase

/// Functions and collations for queries. No schema uses them, so any SQLite can still read the file.
extension Connection {
    /// Carries a closure through SQLite's pointer to user data. SQLite releases it with the connection.
    private final class Box<Content> {
        let content: Content
        init(_ content: Content) { self.content = content }
    }

    private typealias Function = ([SQLValue]) -> SQLValue?
    private typealias Collation = (Bytes, Bytes) -> Int

    /// Adds a deterministic SQL function. If `body` throws, the statement that called it fails with that
    /// error.
    package func addFunction(_ name: String, _ body: @escaping ([SQLValue]) throws -> SQLValue) throws(TidemarkError) {
        let function: Function = { [unowned self] arguments in
            do {
                return try body(arguments)
            } catch {
                failureOfFunction = error as? TidemarkError ?? TidemarkError(.store, "\(error)")
                return nil
            }
        }
        let result = sqlite3_create_function_v2(
            handle, name, -1, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY,
            Unmanaged.passRetained(Box<Function>(function)).toOpaque(),
            { context, count, arguments in
                let function = Unmanaged<Box<Function>>.fromOpaque(sqlite3_user_data(context)).takeUnretainedValue()
                let values = UnsafeBufferPointer(start: arguments, count: Int(count)).map(Connection.value)
                Connection.answer(function.content(values), to: context)
            }, nil, nil, { $0.map { Unmanaged<AnyObject>.fromOpaque($0).release() } })
        guard result == SQLITE_OK else { throw lastError() }
    }

    /// Adds an aggregate function of one value. It is null for a group without a value that is not null.
    package func addAggregate(_ name: String, _ type: any SQLAggregate.Type) throws(TidemarkError) {
        let result = sqlite3_create_function_v2(
            handle, name, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY,
            Unmanaged.passRetained(AggregateKind(type, on: self)).toOpaque(), nil,
            { context, _, arguments in
                guard let argument = arguments?.pointee, sqlite3_value_type(argument) != SQLITE_NULL else { return }
                let kind = Unmanaged<AggregateKind>.fromOpaque(sqlite3_user_data(context)).takeUnretainedValue()
                guard let slot = AggregateKind.slot(in: context, isNeeded: true) else {
                    return sqlite3_result_error_nomem(context)
                }
                let running = slot.pointee ?? .passRetained(RunningAggregate(kind.type.init()))
                slot.pointee = running
                let start = sqlite3_value_text(argument)
                let text = Bytes(
                    unsafelyBorrowing: UnsafeRawBufferPointer(start: start, count: Int(sqlite3_value_bytes(argument))))
                do throws(TidemarkError) {
                    try running.takeUnretainedValue().aggregate.add(text)
                } catch {
                    kind.connection.failureOfFunction = error
                    sqlite3_result_error_code(context, SQLITE_ERROR)
                }
            },
            { context in
                let running = AggregateKind.slot(in: context, isNeeded: false)?.pointee?.takeRetainedValue()
                Connection.answer(running?.aggregate.result ?? .null, to: context)
            }, { $0.map { Unmanaged<AnyObject>.fromOpaque($0).release() } })
        guard result == SQLITE_OK else { throw lastError() }
    }

    /// Adds a collation. `compare` returns a negative number, zero or a positive number.
    package func addCollation(_ name: String, _ compare: @escaping (Bytes, Bytes) -> Int) throws(TidemarkError) {
        let result = sqlite3_create_collation_v2(
            handle, name, SQLITE_UTF8, Unmanaged.passRetained(Box<Collation>(compare)).toOpaque(),
            { box, leftCount, left, rightCount, right in
                guard let box else { return 0 }
                let compare = Unmanaged<Box<Collation>>.fromOpaque(box).takeUnretainedValue().content
                let order = compare(Connection.copy(left, leftCount), Connection.copy(right, rightCount))
                return Int32(order.signum())
            }, { $0.map { Unmanaged<AnyObject>.fromOpaque($0).release() } })
        guard result == SQLITE_OK else { throw lastError() }
    }

    private static func copy(_ start: UnsafeRawPointer?, _ count: Int32) -> Bytes {
        Bytes(copying: UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : Int(count)))
    }

    private static func value(_ argument: OpaquePointer?) -> SQLValue {
        switch sqlite3_value_type(argument) {
        case SQLITE_INTEGER: .integer(Int(sqlite3_value_int64(argument)))
        case SQLITE_FLOAT: .real(sqlite3_value_double(argument))
        case SQLITE_TEXT: .text(copy(sqlite3_value_blob(argument), sqlite3_value_bytes(argument)))
        case SQLITE_BLOB: .blob(copy(sqlite3_value_blob(argument), sqlite3_value_bytes(argument)))
        default: .null
        }
    }

    private static func answer(_ value: SQLValue?, to context: OpaquePointer?) {
        // SQLITE_TRANSIENT, a cast that Swift does not import: SQLite copies the bytes before the call returns.
        let transient = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
        defer { extendLifetime(value) }
        switch value {
        case nil: sqlite3_result_error_code(context, SQLITE_ERROR)
        case .null: sqlite3_result_null(context)
        case .integer(let number): sqlite3_result_int64(context, Int64(number))
        case .real(let number): sqlite3_result_double(context, number)
        case .text(let text):
            let start = UnsafeRawPointer(text.unsafeStart).assumingMemoryBound(to: CChar.self)
            sqlite3_result_text64(context, start, UInt64(text.count), transient, UInt8(SQLITE_UTF8))
        case .blob(let bytes): sqlite3_result_blob64(context, bytes.unsafeStart, UInt64(bytes.count), transient)
        }
    }
}

/// What an aggregate function has gathered of one group.
package protocol SQLAggregate {
    init()
    /// Takes a value as text, which must not outlive the call.
    mutating func add(_ text: Bytes) throws(TidemarkError)
    var result: SQLValue { get }
}

private final class RunningAggregate {
    var aggregate: any SQLAggregate

    init(_ aggregate: any SQLAggregate) { self.aggregate = aggregate }
}

private final class AggregateKind {
    let type: any SQLAggregate.Type
    unowned let connection: Connection

    init(_ type: any SQLAggregate.Type, on connection: Connection) {
        self.type = type
        self.connection = connection
    }

    /// The memory that SQLite keeps for the group at hand, which starts as zeros.
    static func slot(in context: OpaquePointer?, isNeeded: Bool) -> UnsafeMutablePointer<Unmanaged<RunningAggregate>?>?
    {
        sqlite3_aggregate_context(context, isNeeded ? Int32(MemoryLayout<Unmanaged<RunningAggregate>?>.size) : 0)?
            .assumingMemoryBound(to: Unmanaged<RunningAggregate>?.self)
    }
}

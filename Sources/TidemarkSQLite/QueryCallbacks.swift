import TidemarkBase

/// The Swift functions that one query calls as `tm_call(number, arguments…)`. The query can run for as long as this object lives.
package final class QueryCallbacks {
    /// How a connection's SQL function finds them.
    final class Registry {
        fileprivate var functions: [Int: ([SQLValue]) -> SQLValue] = [:]
        fileprivate var lastNumber: Int = 0
    }

    private let registry: Registry
    private var numbers: [Int] = []

    package init(on connection: Connection) { registry = connection.callbacks }

    deinit {
        for number in numbers { registry.functions[number] = nil }
    }

    package static func addFunction(to connection: Connection) throws {
        try connection.addFunction("tm_call") { [registry = connection.callbacks] arguments in
            guard let number = arguments.first?.integer, let function = registry.functions[number] else {
                preconditionFailure("a query must not outlive its callbacks")
            }
            return function(Array(arguments.dropFirst()))
        }
    }

    /// Returns the value to bind for the first argument of `tm_call`.
    package func add(_ function: @escaping ([SQLValue]) -> SQLValue) -> SQLValue {
        registry.lastNumber += 1
        registry.functions[registry.lastNumber] = function
        numbers.append(registry.lastNumber)
        return .integer(registry.lastNumber)
    }
}

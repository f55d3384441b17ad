import FoundationEssentials
import TidemarkBase

/// One value that is worked out of many objects, for ``Context/aggregate(_:_:)`` and ``Context/groups(of:by:computing:)``.
///
/// Nil values are passed over. The sum of no values is zero, and their minimum, maximum and average are nil. Sums of integers and
/// decimals are exact, and throw if the result's type cannot hold them.
///
/// The compiler needs the class in a key path that has a `?`, as in `.sum(\Line.product?.price)`.
public struct Aggregate<Object: ManagedObject, Value>: Sendable {
    let column: SummaryColumn
    let read: @Sendable (Bytes) throws -> Value

    /// How many objects there are.
    public static var count: Aggregate<Object, Int> { Aggregate<Object, Int>(SummaryColumn(function: .count)) }

    /// The sum of integers.
    public static func sum(_ path: KeyPath<Object, some BinaryInteger> & Sendable) -> Aggregate where Value == Int {
        Aggregate(summing: path)
    }
    /// The sum of optional integers.
    public static func sum<Integer: BinaryInteger>(_ path: KeyPath<Object, Integer?> & Sendable) -> Aggregate
    where Value == Int {
        Aggregate(summing: path)
    }
    /// The sum of floating-point numbers.
    public static func sum(_ path: KeyPath<Object, some BinaryFloatingPoint> & Sendable) -> Aggregate
    where Value == Double {
        Aggregate(summing: path)
    }
    /// The sum of optional floating-point numbers.
    public static func sum<Number: BinaryFloatingPoint>(_ path: KeyPath<Object, Number?> & Sendable) -> Aggregate
    where Value == Double {
        Aggregate(summing: path)
    }
    /// The sum of decimals.
    public static func sum(_ path: KeyPath<Object, Decimal> & Sendable) -> Aggregate where Value == Decimal {
        Aggregate(summing: path)
    }
    /// The sum of optional decimals.
    public static func sum(_ path: KeyPath<Object, Decimal?> & Sendable) -> Aggregate where Value == Decimal {
        Aggregate(summing: path)
    }

    /// The average of numbers.
    public static func average(_ path: KeyPath<Object, some Numeric> & Sendable) -> Aggregate where Value == Double? {
        Aggregate(SummaryColumn(function: .avg, property: .path(path)))
    }
    /// The average of optional numbers.
    public static func average<Number: Numeric>(_ path: KeyPath<Object, Number?> & Sendable) -> Aggregate
    where Value == Double? {
        Aggregate(SummaryColumn(function: .avg, property: .path(path)))
    }

    /// The least value, in the order of a ``Sort``.
    public static func min<Element: Comparable>(_ path: KeyPath<Object, Element> & Sendable) -> Aggregate
    where Value == Element? {
        Aggregate(SummaryColumn(function: .min, property: .path(path)))
    }
    /// The least value that is not nil.
    public static func min<Element: Comparable>(_ path: KeyPath<Object, Element?> & Sendable) -> Aggregate
    where Value == Element? {
        Aggregate(SummaryColumn(function: .min, property: .path(path)))
    }
    /// The greatest value, in the order of a ``Sort``.
    public static func max<Element: Comparable>(_ path: KeyPath<Object, Element> & Sendable) -> Aggregate
    where Value == Element? {
        Aggregate(SummaryColumn(function: .max, property: .path(path)))
    }
    /// The greatest value that is not nil.
    public static func max<Element: Comparable>(_ path: KeyPath<Object, Element?> & Sendable) -> Aggregate
    where Value == Element? {
        Aggregate(SummaryColumn(function: .max, property: .path(path)))
    }

    private init(_ column: SummaryColumn, whenNull standIn: Bytes = .null) {
        self.column = column
        read = { json in try column.decode(json.isNull ? standIn : json) }
    }

    private init(summing path: AnyKeyPath & Sendable) {
        self.init(SummaryColumn(function: .sum, property: .path(path)), whenNull: "0")
    }
}

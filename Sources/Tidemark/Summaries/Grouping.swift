import FoundationEssentials
import TidemarkBase
import TidemarkModel

/// The key by which ``Context/groups(of:by:computing:)`` puts objects together.
public struct Grouping<Object: ManagedObject, Key>: Sendable {
    /// A stretch of the calendar. Its key reads `2026-03-01`, `2026-03` or `2026`.
    public enum Period: Sendable {
        /// One day.
        case day
        /// One month.
        case month
        /// One year.
        case year
    }

    let columns: [SummaryColumn]
    let read: @Sendable (inout SummaryRow) throws -> Key

    /// By an attribute, perhaps of a related object.
    public static func value(_ path: KeyPath<Object, Key> & Sendable) -> Grouping {
        Grouping(SummaryColumn(function: nil, property: .path(path)))
    }

    /// By the object that a to-one leads to.
    public static func object<Target: ManagedObject>(_ path: KeyPath<Object, Target?> & Sendable) -> Grouping
    where Key == Target? {
        Grouping(columns: [SummaryColumn(function: nil, property: .path(path))]) { row in
            guard let id = row.next().asID else { return nil }
            return try row.context.existingObject(Target.self, with: ObjectID(entity: Target.entityName, id: id.string))
        }
    }

    /// By two keys. Either may be a pair itself.
    public static func pair<First, Second>(_ first: Grouping<Object, First>, _ second: Grouping<Object, Second>)
        -> Grouping
    where Key == (First, Second) {
        Grouping(columns: first.columns + second.columns) { (try first.read(&$0), try second.read(&$0)) }
    }

    /// By the period in which a date lies, in a zone such as `Europe/Paris`.
    public static func period(_ period: Period, of path: KeyPath<Object, Date> & Sendable, in zone: String = "UTC")
        -> Grouping
    where Key == String {
        Grouping(period, of: path, in: zone)
    }

    /// By the period in which an optional date lies.
    public static func period(_ period: Period, of path: KeyPath<Object, Date?> & Sendable, in zone: String = "UTC")
        -> Grouping
    where Key == String? {
        Grouping(period, of: path, in: zone)
    }
}

extension Grouping {
    private init(_ column: SummaryColumn) {
        self.init(columns: [column]) { try column.decode($0.next()) }
    }

    private init(_ period: Period, of path: AnyKeyPath & Sendable, in zone: String) {
        let function: Projection.Function =
            switch period {
            case .day: .day
            case .month: .month
            case .year: .year
            }
        self.init(SummaryColumn(function: function, property: .path(path), zone: zone))
    }
}

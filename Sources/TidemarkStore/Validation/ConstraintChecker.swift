import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Enforces the model's checks, and keeps the entries of the conflict list that last while their cause does.
///
/// A merge never fails, so it only lists what it breaks. A local write is refused for whatever would be listed anew or made
/// worse. Refusals are gathered, so that one error can name them all.
package final class ConstraintChecker {
    /// Past this many, further reasons to refuse the commit are not kept.
    package var maxFailures: Int = 1000

    private let origin: Transaction.Origin
    private let snapshot: Snapshot
    private let clock: WriteClock
    private let queue: MaintenanceQueue
    private let finder: BreachFinder
    private let entries: LastingEntries
    private var failures: [ValidationFailure] = []
    private var failedProperties: [ObjectID: [String]] = [:]

    init(
        origin: Transaction.Origin, snapshot: Snapshot, clock: WriteClock, queue: MaintenanceQueue,
        holdsPartOfSpace: Bool
    ) {
        self.origin = origin
        self.snapshot = snapshot
        self.clock = clock
        self.queue = queue
        finder = BreachFinder(snapshot: snapshot, clock: clock, holdsPartOfSpace: holdsPartOfSpace)
        entries = LastingEntries(on: snapshot.connection)
    }

    /// Makes the commit fail, with this among the reasons. One reason for each property is enough.
    package func refuse(_ failure: ValidationFailure) {
        guard failures.count < maxFailures else { return }
        if let property = failure.property {
            guard !failedProperties[failure.objectID, default: []].contains(property) else { return }
            failedProperties[failure.objectID, default: []].append(property)
        }
        failures.append(failure)
    }

    /// Whether an object is listed as held, hidden or in breach.
    func hasEntries(for key: ObjectKey) throws -> Bool { try !entries.all(of: key).isEmpty }

    func throwIfRefused() throws {
        guard !failures.isEmpty else { return }
        let isForbidden = failures.contains { $0.kind == .forbidden }
        throw TidemarkError(isForbidden ? .forbidden : .validation, failures: failures)
    }

    /// Queues the checks that a write to a declared object calls for.
    ///
    /// - Parameter hasFaults: Whether one of its own columns breaks a check.
    func noteWrite(of object: StoredObject, as entity: Entity, before: StoredObject.Visibility, hasFaults: Bool) throws
    {
        let dependsOnOthers = object.visibility.isVisible && entity.hasChecksAcrossObjects
        let needsEntry = hasFaults || object.visibility.conflictKind != nil
        if try needsEntry || dependsOnOthers || before != .unborn && entries.hasAny() {
            try queue.add(.check, object.key)
        }
        guard !object.columns.isEmpty, try entries.hasAny() else { return }
        // It may have been the other half of a duplicate.
        for list in entity.unique {
            for twin in try finder.twins(of: object, in: list) { try queue.add(.check, twin) }
        }
    }

    /// Brings an object's lasting entries up to date, and refuses a local write that has added one or made one worse.
    func check(_ object: StoredObject) throws {
        var stale = try entries.all(of: object.key)
        /// Returns the value that was listed for this rule before, if any was.
        func list(_ entry: LastingEntries.Content) throws -> Bytes? {
            guard let index = stale.firstIndex(where: { $0.isAbout(entry) }) else {
                try entries.add(entry, of: object.key)
                return nil
            }
            let earlier = stale.remove(at: index)
            try entries.update(earlier, to: entry)
            return earlier.value
        }
        if let kind = object.visibility.conflictKind { _ = try list(LastingEntries.Content(kind)) }
        for breach in try finder.breaches(of: object) {
            let listedValue = try list(LastingEntries.Content(breach.failure))
            if listedValue != breach.failure.value.json {
                for twin in breach.twins { try queue.add(.check, twin) }
            }
            let isNewOrWorse = listedValue.map(breach.isWorse) ?? true
            if origin.enforcesRules, breach.isRefusable, isNewOrWorse { refuse(breach.failure) }
        }
        try stale.forEach(entries.remove)
    }
}

extension StoredObject.Visibility {
    /// How an object in this state is listed, if it is.
    fileprivate var conflictKind: ConflictEntry.Kind? {
        switch self {
        case .held: .held
        case .hidden: .hidden
        case .plain, .sheltered, .deleted, .unborn: nil
        }
    }
}

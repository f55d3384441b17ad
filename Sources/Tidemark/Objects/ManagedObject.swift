import Observation
import TidemarkBase
import TidemarkModel
import TidemarkOS

/// An object in a context. Subclass it and declare properties with `@Attribute`, `@ToOne` and `@ToMany`, or use it as it
/// is and reach properties by name.
///
/// It belongs to its context's actor or queue and is not `Sendable`; pass its `objectID` instead. A context has one instance
/// for each id, and both sides of a relationship always agree.
///
/// ```swift
/// final class Expense: ManagedObject {
///     @Attribute var id: UUID
///     @Attribute(.min(0)) var amount: Decimal
///     @ToOne(inverse: "expenses") var category: Category?
/// }
/// ```
open class ManagedObject: Observable, Hashable, CounterOwner, ChangeReporting {
    /// Settings of this class's entity. A subclass does not inherit them.
    open class var entityOptions: [EntityOption] { [] }

    /// The name of this class's entity.
    public static var entityName: String { ClassInfo.entityName(of: self) }

    /// Its context, once it has been inserted in one or fetched by one. An object does not keep its context: when that
    /// has gone, this is nil, and the object can still be read.
    public var objectContext: Context? { registry?.context }
    /// Whether it is new in its context and not yet saved.
    public internal(set) var isInserted: Bool = false

    // Every read of a property touches these, and none is ever lent out while it changes, so the run-time check is off.

    @exclusivity(unchecked) final var freshness: Freshness = .current
    /// What `isDeleted` says, without merging first or telling Observation.
    @exclusivity(unchecked) final var wasDeleted: Bool = false
    /// Its position among the objects that its registry has not indexed yet.
    @exclusivity(unchecked) final var unindexedPosition: UInt32?
    /// Its way to its context. Nil if it has none, and has not outlived one.
    @exclusivity(unchecked) final var registry: Registry?
    /// Its entity and id. An object that was just made gets them at its first use.
    @exclusivity(unchecked) final var identity: Identity?
    /// Shared with the `ObjectID`s that were taken while its key could still change.
    var draftKey: DraftKey?
    /// Nil for an untyped object, and until first use. A `ClassInfo` is never freed.
    @exclusivity(unchecked) final unowned(unsafe) var classInfo: ClassInfo?
    /// The key paths of `classInfo`, which a read of a property reaches in one step from here.
    @exclusivity(unchecked) final var keyPaths: KeyPathTable?
    /// By slot, with its edits. Empty in a fault.
    @exclusivity(unchecked) final var columns: ColumnValues = ColumnValues()
    /// Its saved undeclared properties, as a JSON object.
    @exclusivity(unchecked) final var extra: Bytes?
    /// Nil unless it has unsaved changes.
    @exclusivity(unchecked) final var edits: Edits?
    @exclusivity(unchecked) final var related: Related?
    /// Grows whenever its values change, which tells a results controller an update.
    @exclusivity(unchecked) final var revision: Int = 0
    /// Set only on the throwaway objects that a `Probe` reads key paths on.
    @exclusivity(unchecked) final var probe: Probe?
    /// By slot, the stored values that did not decode when the program read them, so that it got a stand-in.
    @exclusivity(unchecked) final var undecodedValues: [Int: SQLValue]?
    /// By slot, what its `willSave()` last wrote. Undo does not take that for another writer's change.
    final var valuesSetByHook: [Int: SQLValue]?
    /// Made at the first read that Observation may be tracking.
    private var observation: RegistrarBox?

    /// In a box, since the registrar's size is known only at run time, and then so would every subclass's layout be.
    private final class RegistrarBox {
        let registrar: ObservationRegistrar = ObservationRegistrar()
    }

    struct Identity {
        /// With the entity's present name.
        var key: PresentKey
        var entity: Entity?
        /// Keeps the entity's relationships alive, since they belong to the model.
        var model: Model?
    }

    enum Freshness {
        /// Its values have never been read.
        case fault
        /// It has values, but must read them again before it shows any.
        case stale
        case current
    }

    /// Makes an object that belongs to no context until it is inserted. Fetches call this too, so a subclass sets
    /// properties in convenience initialisers, not here.
    public required init() {}

    /// Makes an object and inserts it.
    public convenience init(context: Context) {
        self.init()
        context.insert(self)
    }

    deinit { unregister() }

    /// Makes it an object without a context.
    final func leaveContext() {
        unregister()
        registry = nil
        unindexedPosition = nil
    }

    @inline(__always)
    private func unregister() {
        guard let registry else { return }
        if let unindexedPosition {
            registry.removeUnindexed(at: Int(unindexedPosition))
        } else if let key = identity?.key {
            registry.remove(ObjectIdentifier(self), as: key)
        }
    }

    /// What names this object.
    public var objectID: ObjectID {
        if let probe { return probe.objectID(of: self) }
        guard hasDraftKey else { return ObjectID(key) }
        let draft = draftKey ?? DraftKey(key)
        draftKey = draft
        return ObjectID(draft: draft)
    }

    /// Whether its values have yet to be read.
    public var isFault: Bool { freshness == .fault }

    /// Whether it has edits that are not saved.
    public var hasChanges: Bool { edits != nil }

    /// Whether it was deleted in its context, or was found to be gone from the store.
    public var isDeleted: Bool {
        willRead(slot: Self.existenceSlot)
        return wasDeleted
    }

    /// Whether both are the same instance. A context has one for each id.
    public static func == (left: ManagedObject, right: ManagedObject) -> Bool { left === right }
    /// Hashes the instance's identity.
    public func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }

    // MARK: Observation

    /// The slots that stand for what is no declared property.
    static let existenceSlot: Int = -1
    static let undeclaredSlot: Int = -2

    /// Observation names a property by a key path, so this gives each slot one.
    private subscript(observed slot: Int) -> Int { slot }

    /// The key paths of the first slots, from `undeclaredSlot` on. They are immutable, so threads can
    /// share them.
    private nonisolated(unsafe) static let observedPaths: [KeyPath<ManagedObject, Int>] =
        (undeclaredSlot..<62).map { \.[observed: $0] }

    private static func path(_ slot: Int) -> KeyPath<ManagedObject, Int> {
        let index = slot - undeclaredSlot
        return index < observedPaths.count ? observedPaths[index] : \.[observed: slot]
    }

    /// Takes in waiting merges, and tells Observation of the read. Private contexts are not observed.
    final func willRead(slot: Int) {
        guard !isPassive else { return }
        let context = objectContext
        context?.mergeIfDue()
        context?.onRead?(self, slot)
        guard context?.concurrencyKind != .privateQueue else { return }
        if observation == nil { observation = RegistrarBox() }
        observation?.registrar.access(self, keyPath: Self.path(slot))
    }

    /// Whether a read needs neither a merge nor a word to Observation, as in a background context.
    final var isPassive: Bool { !(registry?.isWatchful ?? true) }

    var isObserved: Bool { observation != nil }

    /// Announces that a value has changed.
    func didChange(slot: Int) {
        revision += 1
        if edits != nil { objectContext?.tracker.reindex(self) }
        didChangeRelated(slot: slot)
    }

    /// Tells Observation alone. A change of members is no update of the object itself.
    func didChangeRelated(slot: Int) {
        observation?.registrar.withMutation(of: self, keyPath: Self.path(slot)) {}
    }
}

/// A managed object with a check of its own. Saves and imports call it for each object that they insert or change.
public protocol SelfValidating: ManagedObject {
    /// Throws if the object must not be saved. The error's description becomes the failure's reason.
    func validate() throws
}

/// A managed object that sets some values of its own as it is saved, such as when it was last changed.
///
/// ```swift
/// extension Note: SelfUpdating {
///     func willSave() { updatedAt = Date() }
/// }
/// ```
public protocol SelfUpdating: ManagedObject {
    /// A save calls it once for each inserted or changed object, before any check. If it throws, so does the save. Imports,
    /// batch operations and pulls do not call it.
    func willSave() throws
}

extension Identifiable where Self: ManagedObject {
    /// The `objectID`, for a class that has no `id` of its own.
    public var id: ObjectID { objectID }
}

/// The key of an object that is not saved yet, shared with every `ObjectID` that was taken from it.
final class DraftKey: ObjectID.Draft {
    let storage: Locked<PresentKey>

    init(_ key: PresentKey) { storage = Locked(key) }

    var key: PresentKey { storage.current }
}

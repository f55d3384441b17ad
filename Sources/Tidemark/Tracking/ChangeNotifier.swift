import TidemarkBase

/// Tells a context's results controllers and child contexts that its objects have changed.
///
/// A results controller is called back at once. A child context compares `version` before it reads.
final class ChangeNotifier {
    /// Grows with each edit, save and merge.
    private(set) var version: Int = 0
    private var observers: [ObjectIdentifier: ([ContextChange]) -> Void] = [:]

    var hasObservers: Bool { !observers.isEmpty }

    /// Calls `observer` at each change, until it is removed. Its owner has one observer at most.
    func addObserver(for owner: AnyObject, _ observer: @escaping ([ContextChange]) -> Void) {
        observers[ObjectIdentifier(owner)] = observer
    }

    func removeObserver(for owner: AnyObject) { observers[ObjectIdentifier(owner)] = nil }

    func noteChange(of object: ManagedObject) { note([.object(object.key)]) }

    /// Raises the version and calls the observers. `changes` is evaluated only if there are any.
    @inline(__always)
    func note(_ changes: @autoclosure () -> [ContextChange]) {
        version += 1
        if hasObservers { notifyObservers(of: changes()) }
    }

    /// Calls the observers, and leaves the version as it is.
    func notifyObservers(of changes: [ContextChange]) {
        for observer in observers.values { observer(changes) }
    }
}

/// What may show differently in a context.
enum ContextChange: Hashable {
    case everything
    /// The object under this key: its values, its members, or whether there is one.
    case object(PresentKey)
    /// Only the members of its to-manys.
    case members(PresentKey)

    /// What discarding an object's edits changes.
    init(editsOf object: ManagedObject) {
        let hasOnlyListEdits = !object.isInserted && !object.wasDeleted && !object.hasEditedValues
        self = hasOnlyListEdits ? .members(object.key) : .object(object.key)
    }
}

import Dispatch
import TidemarkOS

/// Shows the sealed values that came while their key was not at hand.
///
/// While it lives it does that after every commit, since a process without the key may be the one that syncs the store.
package final class Unlocker: Sendable {
    private static let objectsPerCommit: Int = 5000

    private let store: Store
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.unlocking")
    private let isScheduled: Locked<Bool> = Locked(false)
    private let subscription: Locked<Store.Subscription?> = Locked(nil)

    package init(watching store: Store) {
        self.store = store
        let subscribed = store.subscribe { [weak self] in self?.schedule() }
        subscription.with { $0 = subscribed }
    }

    /// Gives a store its keys, and returns once all that they open shows.
    package static func give(_ keyring: Keyring, to store: Store) throws {
        store.keyring.with { $0 = keyring }
        guard store.database.isWritable else { return }
        if try store.read({ try $0.connection.integer("SELECT has_keyring FROM tm_following") }) == 0 {
            try store.write { try $0.snapshot.connection.execute("UPDATE tm_following SET has_keyring = 1") }
        }
        try unlock(store)
    }

    private static func unlock(_ store: Store) throws {
        while try !store.read({ try LockedObjects(snapshot: $0).nextToUnlock(limit: 1).isEmpty }) {
            try store.write(.repair, author: "keyring", isDurable: false) { transaction in
                let locked = LockedObjects(snapshot: transaction.snapshot)
                for key in try locked.nextToUnlock(limit: objectsPerCommit) {
                    try locked.forget(key)
                    if let object = try transaction.snapshot.load(key) { try transaction.rows.update(object) }
                }
            }
        }
    }

    private func schedule() {
        guard store.database.isWritable, !isScheduled.with({ exchange(&$0, with: true) }) else { return }
        queue.async { [weak self] in
            guard let self else { return }
            isScheduled.with { $0 = false }
            // If this fails, the status goes on warning of the values, and the next commit tries again.
            try? Self.unlock(store)
        }
    }
}

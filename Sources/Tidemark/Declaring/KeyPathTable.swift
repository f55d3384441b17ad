import Synchronization

/// The key paths of one class that have been looked up, with their declarations. Every read of a property asks it, so
/// it takes no lock and counts no reference: an entry is written before the count shows it, and never changed or freed.
struct KeyPathTable {
    private struct Storage: ~Copyable {
        let entries: UnsafeMutableBufferPointer<(path: Unmanaged<AnyKeyPath>, declaration: Unmanaged<Declaration>)>
        let count: Atomic<Int> = Atomic(0)
    }

    private let storage: UnsafeMutablePointer<Storage> = .allocate(capacity: 1)

    init(capacity: Int) { storage.initialize(to: Storage(entries: .allocate(capacity: capacity))) }

    /// The compiler hands over the same key path object each time.
    @inline(__always)
    func declaration(at path: AnyKeyPath) -> Unmanaged<Declaration>? {
        let (wanted, entries) = (Unmanaged.passUnretained(path).toOpaque(), storage.pointee.entries)
        for index in 0..<storage.pointee.count.load(ordering: .acquiring) where entries[index].path.toOpaque() == wanted
        {
            return entries[index].declaration
        }
        return nil
    }

    /// One thread at a time may call it. A full table stays as it is.
    func add(_ declaration: Declaration, at path: AnyKeyPath) {
        let (count, entries) = (storage.pointee.count.load(ordering: .relaxed), storage.pointee.entries)
        guard count < entries.count else { return }
        entries.initializeElement(at: count, to: (.passRetained(path), .passRetained(declaration)))
        storage.pointee.count.store(count + 1, ordering: .releasing)
    }
}

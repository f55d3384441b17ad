import TidemarkBase
import TidemarkMerge

/// What a space holds of one object. States are read only when they are asked for.
struct StoredVersions {
    let key: ObjectKey
    let current: VersionEntry
    /// Oldest first.
    let displaced: ArraySlice<VersionEntry>
    private let space: any SpaceWriter

    init(key: ObjectKey, current: VersionEntry, displaced: ArraySlice<VersionEntry>, in space: any SpaceWriter) {
        self.key = key
        self.current = current
        self.displaced = displaced
        self.space = space
    }

    /// Reads the state of one of these versions.
    func load(_ entry: VersionEntry) throws -> (encoded: Bytes, state: ObjectState) {
        let encoded = try space.state(of: entry)
        return (encoded, try ObjectState(stored: encoded, of: key))
    }
}

extension ObjectState {
    /// Decodes the state of a version that the hub has stored.
    init(stored encoded: Bytes, of key: ObjectKey) throws(TidemarkError) {
        do {
            try self.init(decoding: encoded)
        } catch {
            let cause = "The hub's copy of \(key) is damaged: \(error.reason)."
            throw TidemarkError(.store, "\(cause) Restore the hub from a backup.")
        }
    }
}

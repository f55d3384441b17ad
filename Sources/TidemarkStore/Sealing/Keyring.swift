import FoundationEssentials
import TidemarkBase
import TidemarkHashing

/// The keys of sealed attributes. The newest seals, and each opens what it has sealed.
///
/// It never goes into a store or to a hub. Make its file with `tidemark keyring new`, and copy that to each device.
///
/// ```swift
/// try container.useKeyring(Keyring(contentsOf: URL(filePath: "survey.keys")))
/// ```
public struct Keyring: Sendable, CustomStringConvertible, CustomReflectable {
    /// What messages call it. It has none of the keys.
    public let description: String
    package let newest: SealingKey
    package let keys: [SealingKey]

    /// One new key that exists only in memory, as for a test. What it seals is lost with it.
    public init() { self.init(older: [], newest: SealingKey(), description: "the keyring") }

    /// Reads a keyring's file. It throws if that is missing or damaged.
    public init(contentsOf file: URL) throws(TidemarkError) {
        self = try KeyringFile(path: file.path(percentEncoded: false)).read()
    }

    package init(older: [SealingKey], newest: SealingKey, description: String) {
        self.description = description
        self.newest = newest
        keys = older + [newest]
    }

    /// Keeps the keys out of `dump` and the debugger's output.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension UInt32 {
    /// A key's id as the keyring's file has it.
    var asKeyID: String { String(UInt64(self).hexadecimal.suffix(8)) }
}

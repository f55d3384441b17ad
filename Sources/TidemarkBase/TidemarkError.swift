import FoundationEssentials

/// What went wrong, in a message that names the place, the cause and the remedy.
public struct TidemarkError: LocalizedError, Sendable, CustomStringConvertible {
    /// The kind of failure. Later versions may add kinds.
    public struct Code: Hashable, Sendable, CustomStringConvertible {
        /// The code's name.
        public let description: String

        /// Input was malformed, ambiguous or past a limit. Nothing was written.
        public static let invalidData: Code = Code(description: "invalidData")
        /// A save broke the model's rules, which `failures` lists. Nothing was written.
        public static let validation: Code = Code(description: "validation")
        /// A save under the merge policy `error` met changes, which `failures` lists. Nothing was written.
        public static let mergeConflict: Code = Code(description: "mergeConflict")
        /// This device's role or read-only token does not allow a write, which `failures` names. Nothing was written.
        public static let forbidden: Code = Code(description: "forbidden")
        /// A model is faulty, or does not fit the store.
        public static let model: Code = Code(description: "model")
        /// An object or file does not exist.
        public static let notFound: Code = Code(description: "notFound")
        /// A call, flag or setting is wrong.
        public static let usage: Code = Code(description: "usage")
        /// The hub cannot be reached, or refuses.
        public static let hub: Code = Code(description: "hub")
        /// The store cannot be opened, read or written.
        public static let store: Code = Code(description: "store")
        /// There is no room on the disk. Nothing was written.
        public static let diskFull: Code = Code(description: "diskFull")
        /// A later Tidemark wrote the store. It was left as it is.
        public static let newerFormat: Code = Code(description: "newerFormat")
        /// The condition of a write does not hold. Nothing was written.
        package static let precondition: Code = Code(description: "precondition")
        /// The system cannot give a server what it needs, such as its address or memory. A later attempt may succeed.
        package static let unavailable: Code = Code(description: "unavailable")
    }

    /// The kind of failure.
    public let code: Code
    /// One or more lines for a person to read.
    public var message: String { SwiftTerms.translating(text) }
    /// The message as it was written, with remedies in the terms of the command line.
    package let text: String

    /// Every rule that a save broke.
    public internal(set) var failures: [ValidationFailure] = []

    package init(_ code: Code, _ message: String) {
        self.code = code
        text = message
    }

    /// The message.
    public var description: String { message }
    /// The message, which `localizedDescription` then gives too.
    public var errorDescription: String? { message }
}

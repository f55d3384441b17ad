import FoundationEssentials
import Tidemark

/// How to read an import's input, and what to do with it.
public struct ImportOptions: Sendable {
    /// What to do with a field that the model lacks.
    public enum UnknownFields: String, CaseIterable, Sendable {
        /// Store it as it came.
        case keep
        /// Leave it out, and leave out the records of entities that the model lacks too.
        case ignore
        /// Refuse its record.
        case reject
    }

    /// What kind of text the input is.
    public enum Format: String, CaseIterable, Sendable {
        /// JSON or JSON Lines.
        case json
        /// A table whose header line tells whether commas, semicolons or tabs part its cells.
        case csv
        /// The same, but tabs are tried first.
        case tsv
    }

    /// What kind of text the input is. Without it, that is told by the file's extension, and else JSON.
    public var format: Format?
    /// The input's encoding by its name in iconv, such as `windows-1252`. Without it, that is UTF-8 or UTF-16.
    public var encoding: String?
    /// The entity of the records. Without it, that is the file's name, or the name of the array
    /// that holds them.
    public var entity: String?
    /// The fields whose values are a record's id. Without them, that is `id`, else `id` or `_id` in
    /// any case.
    public var key: [String]
    /// Whether a record without an id is named by its content, so that importing it again makes no
    /// duplicate.
    public var hashesIDs: Bool
    /// A JSON pointer, such as `/data/items`, to where the records are. A `*` stands for each element or member.
    public var pointer: String?
    /// Whether the records are the members of an object, each named by its id, or the elements of an array, each
    /// named by its position.
    public var isKeyed: Bool = false
    /// Whether the input is an object of columns, each with a value for each id, as pandas writes it.
    public var isColumnar: Bool = false
    /// The field of each record whose members are lifted beside the other fields.
    public var unwrappedField: String?
    /// Whether to write only what is absent, in a way that loses to every real write and delete on
    /// any device.
    public var isSeed: Bool = false
    /// Whether to delete the objects of the top-level entities that the input lacks.
    public var prunes: Bool = false
    /// Whether pruning may delete more than half of an entity.
    public var forcesPruning: Bool = false
    /// What to do with a field that the model lacks. Without a model, no field is unknown.
    public var unknownFields: UnknownFields = .keep
    /// Whether to leave invalid records out and import the rest.
    public var skipsInvalid: Bool = false
    /// Whether to check and count everything, and write nothing.
    public var isDryRun: Bool = false
    /// The folder that has the files. A `file` attribute may then be given as a path under it, and the references of an
    /// export find the files that were exported there.
    public var filesFolder: URL?
    /// Called now and then, on the importing thread, with the share of the input that has been
    /// read.
    public var progress: (@Sendable (Double) -> Void)?
    /// Called once the import has succeeded, with the place and cause of each record that was left
    /// out.
    public var onRejection: (@Sendable (String) -> Void)?
    /// In a dry run, it is called with each object that would change.
    package var onDifference: (@Sendable (ObjectDifference) throws -> Void)?

    /// Options with these settings.
    public init(entity: String? = nil, key: [String] = [], hashesIDs: Bool = false) {
        self.entity = entity
        self.key = key
        self.hashesIDs = hashesIDs
    }

    /// The options that the command's flags, or a request's parameters of the same names, ask for.
    package init(value: (String) -> String?, isSet: (String) throws -> Bool) throws {
        let keyFields = value("key")?.split(separator: ",", omittingEmptySubsequences: false) ?? []
        self.init(entity: value("entity"), key: keyFields.map(String.init))
        hashesIDs = try isSet("hash-id")
        pointer = value("at")
        isKeyed = try isSet("keyed")
        isColumnar = try isSet("columns")
        unwrappedField = value("unwrap")
        encoding = value("encoding")
        if let text = value("format") {
            format = ["jsonl", "ndjson"].contains(text.lowercased()) ? .json : Format(rawValue: text.lowercased())
            if format == nil { throw TidemarkError(.usage, "--format takes json, csv or tsv, not \(text.quoted).") }
        }
        isSeed = try isSet("seed")
        prunes = try isSet("prune")
        forcesPruning = try isSet("force")
        skipsInvalid = try isSet("skip-invalid")
        isDryRun = try isSet("dry-run")
        if let text = value("unknown") {
            guard let policy = UnknownFields(rawValue: text) else {
                throw TidemarkError(
                    .usage, "--unknown takes keep, ignore or reject, not \(text.quoted).")
            }
            unknownFields = policy
        }
        try check()
    }

    func format(of source: ByteSource) -> Format {
        format ?? Format.allCases.first { source.fileName.lowercased().hasSuffix("." + $0.rawValue) } ?? .json
    }

    /// Throws if the options contradict each other.
    package func check() throws(TidemarkError) {
        if let mistake { throw TidemarkError(.usage, mistake) }
    }

    private var mistake: String? {
        if key.contains("") {
            return "A key field's name is empty. Write the key like 'email' or 'shop,number'."
        }
        if isKeyed, !key.isEmpty {
            return "--keyed takes each id from a member's name, so leave out --key."
        }
        if isColumnar, isKeyed { return "--columns and --keyed name different shapes. Leave one out." }
        if isSeed, prunes { return "A seed never deletes. Leave out --seed or --prune." }
        if forcesPruning, !prunes {
            return "--force only lifts the guard of --prune. Pass both, or neither."
        }
        return nil
    }
}

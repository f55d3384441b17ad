import FoundationEssentials
import Tidemark
import TidemarkBase
import TidemarkStore

/// An import is a bulk operation: it makes no managed objects, and commits by itself, all or
/// nothing. It applies the model's checks, and a class's own where it has one. The context's
/// unsaved changes stay as they are.
extension Context {
    /// Imports a file of JSON or CSV, of any size and packed or not, in constant memory. With a class, its records are objects of that
    /// class.
    @discardableResult
    public func importJSON(
        from file: URL, as type: ManagedObject.Type? = nil, options: ImportOptions = ImportOptions()
    )
        throws -> ImportReport
    {
        let path = file.path(percentEncoded: false)
        let source = try ByteSource(path: path, spoolFolder: store.spoolFolder)
        return try importJSON(source, as: type, options: options)
    }

    /// Imports JSON text.
    @discardableResult
    public func importJSON(
        _ data: Data, as type: ManagedObject.Type? = nil, options: ImportOptions = ImportOptions()
    )
        throws -> ImportReport
    {
        let bytes = data.withUnsafeBytes { Bytes(copying: $0) }
        let source = ByteSource(bytes: bytes, name: "the data")
        return try importJSON(source, as: type, options: options)
    }

    /// Imports values that encode as objects. An error's line is the number of the payload, from 1.
    @discardableResult
    public func importPayloads(
        _ payloads: some Sequence<some Encodable>, as type: ManagedObject.Type? = nil,
        options: ImportOptions = ImportOptions()
    ) throws -> ImportReport {
        // They become one array, with a line for each payload.
        var lines: [UInt8] = []
        for payload in payloads {
            lines.append(lines.isEmpty ? UInt8(ascii: "[") : UInt8(ascii: ","))
            lines.append(bytes: try JSONValue(encoding: payload).json)
            lines.append(UInt8(ascii: "\n"))
        }
        lines.append(bytes: lines.isEmpty ? "[]" : "]")
        let source = ByteSource(bytes: Bytes(lines), name: "the payloads")
        return try importJSON(source, as: type, options: options)
    }

    private func importJSON(_ source: ByteSource, as type: ManagedObject.Type?, options given: ImportOptions) throws
        -> ImportReport
    {
        var options = given
        options.entity = type?.entityName ?? given.entity
        options.onRejection = given.onRejection.map { report in { @Sendable in report(SwiftTerms.translating($0)) } }
        var report = try importJSON([source], options: options)
        report.notices = report.notices.map(SwiftTerms.translating)
        return report
    }

    /// Imports some sources in one transaction. `alongside` writes what must commit with the
    /// import.
    package func importJSON(
        _ sources: [ByteSource], options: ImportOptions,
        alongside: (Transaction, ImportReport) throws -> Void = { _, _ in }
    ) throws -> ImportReport {
        guard parent == nil else {
            throw TidemarkError(
                .usage, "An import commits by itself, so it cannot run on a child context.")
        }
        try options.check()
        let prepared = try sources.map { try $0.prepared(for: options, spoolFolder: store.spoolFolder) }
        return try Importer(sources: prepared, options: options, context: self).run(
            alongside: alongside)
    }
}

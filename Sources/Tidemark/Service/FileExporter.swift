import Glibc
import TidemarkBase
import TidemarkOS
import TidemarkStore

/// Writes the files that an export refers to into a folder, each as `HASH/NAME`. An import with that folder reads them back.
package final class FileExporter {
    private static let maxNameBytes: Int = 200
    private static let maxListedFailures: Int = 10

    /// How many files it has written.
    package private(set) var count: Int = 0

    private let store: Store
    private let folder: String
    /// The start of a line whose end has yet to come.
    private var partialLine: [UInt8] = []
    private var finishedPaths: Set<String> = []
    private var failures: [String] = []
    private var failureCount: Int = 0

    package init(of store: Store, into folder: String) throws {
        self.store = store
        self.folder = folder
        try writing { () throws(SystemError) in
            try Path.createFolder(folder)
            guard Path.isFolder(folder) else { throw SystemError(ENOTDIR) }
        }
    }

    /// Takes the next piece of the export.
    package func add(_ piece: Bytes) throws {
        var rest = piece
        while let end = rest.offset(of: UInt8(ascii: "\n")) {
            partialLine.append(bytes: rest.slice(0..<end))
            rest = rest.slice(from: end + 1)
            try exportFiles(of: Bytes(exchange(&partialLine, with: [])))
        }
        partialLine.append(bytes: rest)
    }

    /// Throws if any file was left out.
    package func finish() throws {
        guard failureCount > 0 else { return }
        let summary = "\(failureCount.counting("reference")) could not be followed. All other files were written."
        throw TidemarkError(.hub, (failures + [summary]).joined(separator: "\n"))
    }

    private func exportFiles(of line: Bytes) throws {
        guard line.mayReferToFile else { return }
        let object = JSONValue(canonical: line)
        for value in Self.references(in: object) {
            do {
                guard let reference = FileReference(value) else {
                    let cause = "\(value.description.excerpt) is a malformed reference. Attach the file again."
                    throw FileFailure(cause: TidemarkError(.invalidData, cause))
                }
                try export(reference)
            } catch let failure as FileFailure {
                failureCount += 1
                let id = ObjectID(entity: object["entity"]?.string ?? "", id: object["id"]?.string ?? "")
                if failures.count < Self.maxListedFailures { failures.append("\(id): \(failure.cause.message)") }
            }
        }
    }

    /// What is wrong with one stored file, as opposed to the folder.
    private struct FileFailure: Error {
        let cause: TidemarkError
    }

    private func export(_ reference: FileReference) throws {
        let path = "\(folder)/\(Self.path(of: reference))"
        guard !finishedPaths.contains(path) else { return }
        if !Self.holds(reference, at: path) { try write(reference, to: path) }
        // Only a large file is worth remembering, which also bounds the set.
        if reference.size >= 1 << 20 { finishedPaths.insert(path) }
    }

    private func write(_ reference: FileReference, to path: String) throws {
        let file = try StoredFile(reference, in: store)
        try reading { guard try file.isHere() else { throw file.absence } }
        let unfinished = "\(folder)/.\(store.environment.newUUID()).part"
        defer { try? Path.remove(unfinished) }
        let output = try writing { () throws(SystemError) in
            try File(path: unfinished, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o666)
        }
        var offset = 0
        while offset < reference.size {
            let chunk = try reading { try file.chunk(from: offset) }
            try writing { () throws(SystemError) in try output.write(chunk) }
            offset += chunk.count
        }
        try writing { () throws(SystemError) in
            try Path.synchronise(unfinished)
            try Path.createFolder(Path.folder(of: path))
            try Path.rename(unfinished, to: path)
        }
        count += 1
    }

    private func reading<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch let error as TidemarkError {
            throw FileFailure(cause: error)
        }
    }

    private func writing<Result>(_ body: () throws(SystemError) -> Result) throws -> Result {
        do {
            return try body()
        } catch {
            throw error.explained(
                .invalidData, "Files cannot be written to \(folder.quoted)", remedy: "Check that folder and its disk.")
        }
    }

    /// Whether an earlier export, or another reference of this one, has written the file.
    private static func holds(_ reference: FileReference, at path: String) -> Bool {
        guard Path.status(of: path)?.st_size == reference.size else { return false }
        // What cannot be read is written anew.
        return (try? FileSource(path: path).read(limit: reference.size) { _ in })?.hash == reference.content
    }

    /// The references in a value at any depth, the malformed ones too.
    package static func references(in value: JSONValue) -> [JSONValue] {
        guard value.json.mayReferToFile else { return [] }
        if value["$file"] != nil { return [value] }
        return (value.members?.map(\.value) ?? value.elements ?? []).flatMap(references)
    }

    /// Where a file lies in the folder of an export.
    package static func path(of reference: FileReference) -> String { "\(reference.hash)/\(safeName(reference.name))" }

    /// Another device chose the name, so it must not be a path, a hidden file or a flag.
    private static func safeName(_ name: String?) -> String {
        let plain = (name ?? "").unicodeScalars.map { scalar -> Unicode.Scalar in
            let isUnsafe =
                scalar == "/" || scalar == "\\" || [.control, .format].contains(scalar.properties.generalCategory)
            return isUnsafe ? "_" : scalar
        }
        // The end has the extension, so a long name loses its start.
        var kept = plain.suffix(maxNameBytes)
        while kept.reduce(0, { $0 + $1.utf8.count }) > maxNameBytes { kept.removeFirst() }
        let safe = String(String.UnicodeScalarView(kept.drop { $0 == "." || $0 == "-" }))
        return safe.isEmpty ? "file" : safe
    }
}

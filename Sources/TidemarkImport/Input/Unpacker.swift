import CArchive
import Glibc
import Tidemark
import TidemarkBase
import TidemarkOS

/// Takes the one file out of gzip, zstd, xz, bzip2 or zip, with libarchive.
package final class Unpacker {
    /// The extensions of what it unpacks. It goes by the content, and these only help to name that.
    package static let extensions: [String] = [".gz", ".zst", ".xz", ".bz2", ".zip"]

    private static let maxBytes: Int = 16 << 30

    private let source: ByteSource
    private let archive: OpaquePointer? = archive_read_new()

    init(_ source: ByteSource) { self.source = source }

    deinit { archive_read_free(archive) }

    /// Returns the source as it is if it is not packed.
    func run(spoolFolder: String?) throws(TidemarkError) -> ByteSource {
        guard source.size > 0 else { return source }
        try open()
        let entry = try nextFile() ?? ""
        let isZip = archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK == ARCHIVE_FORMAT_ZIP
        guard isZip || archive_filter_count(archive) > 1 else { return source }

        guard !entry.isEmpty else {
            if isZip { throw refusal("is a zip archive without a file. Name another.") }
            return ByteSource(bytes: "", name: source.name)
        }
        var result = source
        let limit = min(Self.maxBytes, Self.freeBytes(in: spoolFolder ?? Path.temporaryFolder) / 2)
        var total = 0
        result.content = try ByteSource.spool(source.name, in: spoolFolder) { () throws(TidemarkError) in
            let piece = try read()
            total += piece.count
            guard total <= limit else {
                throw refusal(
                    "unpacks to more than \(ByteSize.text(limit)). The limit is 16 GiB, or half of the free space. Split it."
                )
            }
            return piece.isEmpty ? nil : piece
        }
        if let second = try nextFile() {
            let remedy = "Take out the one to import. If it is a spreadsheet, save it as CSV."
            throw refusal("holds several files, such as \(entry.quoted) and \(second.quoted). \(remedy)")
        }
        result.fileName = isZip ? entry : Self.innerName(of: source.fileName)
        if source.suggestedEntity != nil { result.suggestedEntity = Path.stem(of: result.fileName) }
        return result
    }

    /// A file's name without the extension of its packing.
    package static func innerName(of name: String) -> String {
        extensions.first(where: name.lowercased().hasSuffix).map { String(name.dropLast($0.count)) } ?? name
    }

    private func open() throws(TidemarkError) {
        archive_read_support_filter_gzip(archive)
        archive_read_support_filter_zstd(archive)
        archive_read_support_filter_xz(archive)
        archive_read_support_filter_bzip2(archive)
        archive_read_support_format_zip(archive)
        archive_read_support_format_raw(archive)
        archive_read_support_format_empty(archive)
        let status =
            switch source.content {
            case .memory(let bytes): archive_read_open_memory(archive, bytes.unsafeStart, bytes.count)
            case .file(let file, _):
                lseek(file.descriptor, 0, SEEK_SET) == 0
                    ? archive_read_open_fd(archive, file.descriptor, 1 << 16) : ARCHIVE_FATAL
            }
        if status < ARCHIVE_WARN { throw damage() }
    }

    /// The name of the next file that a person has put in. A Mac adds hidden ones.
    private func nextFile() throws(TidemarkError) -> String? {
        var entry: OpaquePointer?
        while case let status = archive_read_next_header(archive, &entry), status != ARCHIVE_EOF {
            if status < ARCHIVE_WARN { throw damage() }
            let path =
                (archive_entry_pathname_utf8(entry) ?? archive_entry_pathname(entry)).map { String(cString: $0) }
                ?? source.name
            if archive_entry_filetype(entry) == S_IFREG, !Path.name(of: path).hasPrefix(".") { return path }
        }
        return nil
    }

    private func read() throws(TidemarkError) -> Bytes {
        try Bytes(capacity: ByteSource.chunkBytes) { buffer throws(TidemarkError) in
            let count = archive_read_data(archive, buffer.baseAddress, buffer.count)
            guard count >= 0 else { throw damage() }
            return count
        }
    }

    private static func freeBytes(in folder: String) -> Int {
        var status = statvfs()
        return statvfs(folder, &status) == 0 ? Int(clamping: status.f_bavail * status.f_frsize) : .max
    }

    private func damage() -> TidemarkError {
        let cause = archive_error_string(archive).map { String(cString: $0) } ?? "it is damaged"
        return refusal("cannot be unpacked: \(cause.trimmed.printable()). Check that it was copied whole.")
    }

    private func refusal(_ predicate: String) -> TidemarkError {
        TidemarkError(.invalidData, "\(source.name.printable()) \(predicate)")
    }
}

import FoundationEssentials
import TidemarkBase
import TidemarkOS

extension Model {
    /// Reads a model file. If it is faulty, the error names every fault.
    public convenience init(contentsOf file: URL) throws {
        try self.init(contentsOf: file, named: file.path(percentEncoded: false))
    }

    /// Reads a model file that errors call by `name`, such as the path as a user typed it.
    package convenience init(contentsOf file: URL, named name: String) throws {
        let text: Bytes
        do {
            text = try File(path: file.path(percentEncoded: false)).readAll(limit: Limits.recordBytes)
        } catch {
            throw error.explained(
                .notFound, "The model \(name.printable()) cannot be read",
                remedy: "Name a model file, or read Xcode's with XcodeModel.")
        }
        try self.init(text: text.asPlainUTF8(named: name), name: name.printable())
    }
}

import Foundation
import Testing
import TidemarkBase

/// A folder of what a released format stored and sent. Its files never change, so a test that fails on them shows a broken
/// promise.
struct Golden {
    let folder: String
    /// Has a copy of each database of the folder.
    let scratch: Scratch

    init(_ name: String) throws {
        folder = Scratch.project + "/Tests/TidemarkTests/Golden/\(name)/"
        scratch = try Scratch()
        for file in try FileManager.default.contentsOfDirectory(atPath: folder) where file.hasSuffix(".db") {
            try FileManager.default.copyItem(atPath: folder + file, toPath: scratch.path(file))
        }
    }

    func bytes(_ name: String) throws -> Bytes { Bytes(Array(try Data(contentsOf: URL(filePath: folder + name)))) }
    func text(_ name: String) throws -> String { try bytes(name).string }
    func export(_ store: String) throws -> String { try scratch.run("export", "--store", store).output }
}

import Tidemark
import TidemarkOS

/// A byte of one of an import's sources.
struct InputPlace: Sendable {
    let source: Int
    let offset: Int
}

/// The errors of one import, from either of its threads. Their lines are counted only when they are reported.
final class ImportErrors: Sendable {
    struct TooMany: Error {}

    static let most: Int = 20

    private let found: Locked<[(place: InputPlace, message: String)]> = Locked([])

    /// Throws `TooMany` once it is not worth reading on.
    func add(_ messages: [String], at place: InputPlace) throws {
        try found.with { found in
            found += messages.map { (place, $0) }
            if found.count >= Self.most { throw TooMany() }
        }
    }

    func throwIfAny(in sources: [ByteSource]) throws {
        let all = found.current.sorted { ($0.place.source, $0.place.offset) < ($1.place.source, $1.place.offset) }
        guard !all.isEmpty else { return }
        let streams = try sources.map { try JSONStream($0) }
        let lines = try all.prefix(Self.most).map {
            "\(try streams[$0.place.source].place(of: $0.place.offset)): \($0.message)"
        }
        let ending = all.count >= Self.most ? "Stopped after \(Self.most) errors. " : ""
        throw TidemarkError(.invalidData, (lines + [ending + "Nothing was imported."]).joined(separator: "\n"))
    }
}

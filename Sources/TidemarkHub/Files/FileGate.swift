import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// Decides which files the sender of one request may send, and which it may fetch or hear of.
///
/// A role names an object for each file, and the hub looks at its own copy of that. So the cost does not grow with the number of
/// objects that share a file.
struct FileGate {
    /// Bounds the bytes of objects that one request makes the hub read.
    private static let maxReadBytes: Int = 64 << 20

    private let rights: Rights
    private let space: any SpaceReader
    private let now: Instant
    private let memory: MemoryBudget.Claim
    /// The files of each object that has been looked at, or none if that is outside the scope.
    private var filesByObject: [ObjectKey: Set<FileHash>] = [:]
    private var readBytes: Int = 0

    /// `grant` is nil on a hub that asks for no tokens.
    init(for grant: Grant?, in space: any SpaceReader, rules: SpaceRules?, at now: Instant, memory: MemoryBudget.Claim)
        throws(HubRefusal)
    {
        self.space = space
        self.now = now
        self.memory = memory
        guard let assignment = grant?.assignment else {
            rights = grant?.access == .readOnly ? .readOnly : .unrestricted
            return
        }
        guard let resolved = rules?.rights(of: assignment) else { throw .unknownRole(assignment.role) }
        rights = resolved
    }

    /// Whether the token may write anything at all.
    var maySend: Bool {
        guard rights.hasRole else { return !rights.isReadOnly }
        return rights.permitsByEntity.values.joined().contains { $0.rule.allowsAnyWrite }
    }

    /// Why the token gets no answer about a file, or nil if it may fetch it.
    mutating func refusal(toShow part: FileRequest.Part) throws -> FileReply.Code? {
        guard rights.hasRole else { return nil }
        guard let key = part.referrer else { return .forbidden }
        if filesByObject[key] == nil {
            guard readBytes < Self.maxReadBytes else { return .postponed }
            filesByObject[key] = try filesInScope(of: key)
        }
        return filesByObject[key, default: []].contains(part.hash) ? nil : .forbidden
    }

    private mutating func filesInScope(of key: ObjectKey) throws -> Set<FileHash> {
        guard key.isWithinLimits, let entry = try space.entries(of: [key])[0].last else { return [] }
        readBytes += entry.size
        memory.raise(toBytes: entry.size)
        let encoded = try space.state(of: entry)
        let isInScope = rights.stay(of: key, try ObjectState(stored: encoded, of: key)).includes(now)
        return isInScope ? FileHash.all(in: encoded) : []
    }
}

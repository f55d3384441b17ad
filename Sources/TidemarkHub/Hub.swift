import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol

/// The hub's side of the protocol, apart from HTTP. It knows no model and remembers no replica.
///
/// Each request is answered within one transaction of the storage, and may be repeated without harm. A replica whose
/// checkpoint is not part of this hub's history, or whose scope is out of date, is told so, and nothing else is done for it.
package struct Hub: Sendable {
    /// A reply, with what the server needs to hold it back if it is to a wait.
    struct Answer {
        var reply: HubReply
        /// For a role, the terms under which a commit concerns it.
        let terms: Set<Term>?
        /// Whether a push has erased files, some of whose bytes may still have to be purged.
        var hasErasedFiles: Bool = false
    }

    /// The reply to a push waits for this long at most while the files that it erased are purged.
    private static let maxPurgeSeconds: Double = 2

    package let storage: any HubStorage
    /// For the stored objects that requests hold, each of which they copy several times.
    let objectMemory: MemoryBudget = MemoryBudget(mebibytes: 12)
    let rules: RulesCache = RulesCache()
    let retention: HistoryRetention
    let maxFileBytes: Int
    let environment: Environment

    package init(
        storage: any HubStorage, environment: Environment = .system, keeping retention: HistoryRetention = .standard,
        maxFileBytes: Int = Limits.fileBytes
    ) {
        self.maxFileBytes = maxFileBytes
        self.retention = retention
        self.storage = storage
        self.environment = environment
    }

    /// Answers at once. Holding a `wait` until there is news is the server's job, and so is checking the token.
    package func answer(_ request: HubRequest, space: String, grant: Grant? = nil) throws -> HubReply {
        try answer(request, space: space, grant: grant, memory: MemoryBudget.Claim(on: objectMemory)).reply
    }

    /// Answers within a claim on `objectMemory`, which the caller keeps for as long as it keeps the reply.
    func answer(_ request: HubRequest, space name: String, grant: Grant?, memory: MemoryBudget.Claim) throws -> Answer {
        if request.operation == .push {
            return try answer(push: request, space: name, grant: grant, memory: memory)
        }
        if request.operation == .history {
            return try answer(history: request, space: name, grant: grant, memory: memory)
        }
        return try storage.read(space: name) { space in
            try answer(request, in: space, grant: grant) { caller, reply in
                let reading = Reading(request: request, space: space, viewer: caller.viewer, memory: memory)
                switch request.operation {
                case .pull: try reading.pull(into: &reply)
                case .digest: try reading.digest(into: &reply)
                case .wait, .push, .history: try reading.wait(into: &reply)
                }
            }
        }
    }

    private func answer(push request: HubRequest, space name: String, grant: Grant?, memory: MemoryBudget.Claim) throws
        -> Answer
    {
        let push = try Push(request)
        var hasErasedFiles = false
        var answer = try storage.write(space: name) { space in
            try self.answer(request, in: space, grant: grant) { caller, reply in
                hasErasedFiles = try push.apply(
                    to: space, by: caller, token: environment.random(), keeping: retention, memory: memory,
                    reply: &reply)
            }
        }
        guard hasErasedFiles else { return answer }
        answer.hasErasedFiles = true
        let deadline = monotonicSeconds() + Self.maxPurgeSeconds
        // The push has committed whatever happens here. The server's sweeper does the rest, and reports what is in the way.
        try? FileHub(of: self).collection(of: name).purge { monotonicSeconds() > deadline }
        return answer
    }

    /// The history belongs to the whole space, so it needs neither a checkpoint nor a scope, and no role may read it.
    private func answer(history request: HubRequest, space name: String, grant: Grant?, memory: MemoryBudget.Claim)
        throws -> Answer
    {
        guard grant?.assignment == nil else {
            throw HubRefusal(code: .historyForbidden, detail: "Only a token without a role may read the history.")
        }
        return try storage.read(space: name) { space in
            let now = environment.now()
            var reply = HubReply(time: now, head: space.head)
            var reader = HistoryReader(for: request, in: space, keeping: retention, at: now, memory: memory)
            try reader.fill(&reply)
            return Answer(reply: reply, terms: nil)
        }
    }

    /// Runs `work` only if the replica's highest checkpoint is part of this hub's history, and its scope is the present one.
    private func answer(
        _ request: HubRequest, in space: any SpaceReader, grant: Grant?, work: (Caller, inout HubReply) throws -> Void
    ) throws -> Answer {
        let caller = try Caller(
            of: request, with: grant, in: space.name, rules: rules.rules(of: space), at: environment.now())
        var reply = HubReply(time: caller.now, head: space.head)
        reply.readerCapabilities = request.capabilities
        if maxFileBytes != Limits.fileBytes { reply.maxFileBytes = maxFileBytes }
        let known = try request.checkpoints.first { try space.token(at: $0.position) == $0.token }
        if known != request.checkpoints.first {
            reply.knownPosition = known?.position ?? 0
        } else if !caller.hasCurrentScope(in: request) {
            reply.rights = caller.rights
        } else {
            reply.asOf = caller.viewer?.asOf
            try work(caller, &reply)
            if let replica = request.replica, let name = caller.name, space.hasHistory, !reply.objects.isEmpty {
                reply.deviceNames = try DeviceNames(tables: space.tables).names(behind: reply.objects)
                reply.deviceNames[replica] = name
            }
        }
        let needsIdentity = request.asksForIdentity || request.cursor == 0 || reply.knownPosition != nil
        if needsIdentity, request.capabilities.contains(.meetings), reply.head != .start {
            // This very request may be the first commit.
            reply.identity = try space.token(at: 1) ?? reply.head.token
        }
        return Answer(reply: reply, terms: caller.viewer?.terms)
    }
}

import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// Answers one pull, digest or wait from a space as of one commit. A role gets only what `ScopeScanner` shows it.
struct Reading {
    /// Bounds the work of one pull that leaves most objects out.
    private static let maxSkippedBytes: Int = 64 << 20
    /// The budget of a wait's page, which is small because the replica may have to drop it.
    private static let maxPolledBytes: Int = 64 << 10

    let request: HubRequest
    let space: any SpaceReader
    /// Nil for a device that holds the whole space.
    let viewer: Viewer?
    let memory: MemoryBudget.Claim

    private var scanner: ScopeScanner? { viewer.map { ScopeScanner(viewer: $0, space: space, memory: memory) } }

    // MARK: Pull

    /// Puts the versions after the replica's cursor in the reply, as many as its budget allows and at least one.
    func pull(into reply: inout HubReply) throws {
        let lastWanted = min(request.until ?? .max, space.head.position)
        var reached = max(request.cursor, lastWanted)
        if reached > request.cursor {
            let positions = request.cursor + 1...reached
            var page = try OutgoingPage(for: request, in: space)
            if let scanner {
                reached = try ScopedPage(request: request, scanner: scanner).fill(&page, at: positions)
            } else {
                reached = try fill(&page, withAllAt: positions)
            }
            page.write(to: &reply)
            if !request.onlyWithCompanions { try addPublishedModel(to: &reply, after: reached) }
        }
        if let token = try space.token(at: reached) {
            reply.through = Checkpoint(position: reached, token: token)
        }
    }

    /// Returns the position that the page reaches.
    private func fill(_ page: inout OutgoingPage, withAllAt positions: ClosedRange<Int>) throws -> Int {
        var reached = positions.upperBound
        var skippedBytes = 0
        try space.scanEntries(positions, skippingDisplaced: request.skipsDisplaced) { key, entry in
            guard page.hasRoom(forBytes: entry.size), skippedBytes < Self.maxSkippedBytes else {
                reached = entry.position - 1
                return false
            }
            guard entry.isDisplaced || request.within?.contains(key) ?? true else {
                skippedBytes += entry.size
                return true
            }
            memory.raise(toBytes: entry.size)
            guard let state = try request.readablePart(of: space.state(of: entry)),
                try !request.onlyWithCompanions || EncodedState.hasCompanions(state)
            else {
                skippedBytes += entry.size
                return true
            }
            if entry.isDisplaced {
                page.add(displaced: state, of: key, at: entry.position)
            } else {
                try page.add(current: state, of: key)
            }
            return true
        }
        return reached
    }

    /// A first page brings the model ahead of its turn, so that a new store need not migrate what it has just pulled.
    private func addPublishedModel(to reply: inout HubReply, after reached: Int) throws {
        guard request.cursor == 0, request.capabilities.contains(.roles) else { return }
        guard let entry = try space.entries(of: [.publishedModel])[0].last, entry.position > reached else { return }
        guard entry.size <= Wire.pageBytes else { return }
        var objects = Array(reply.objects)
        objects.append(object: .publishedModel, encodedState: try space.state(of: entry))
        reply.objects = Bytes(objects)
    }

    // MARK: Digest

    /// Puts the digests of the request's ranges in the reply, or their objects if the request does not split them.
    func digest(into reply: inout HubReply) throws {
        let selection = try RangeSelection(request.ranges, splitDigits: request.splitDigits ?? 0)
        let wantsObjects = request.splitDigits == nil
        var objects: [UInt8] = []
        try scanCurrentVersions { key, size, state in
            guard let part = selection.part(holding: key) else { return }
            memory.raise(toBytes: size)
            guard let state = try request.readablePart(of: state()) else { return }
            if wantsObjects {
                let fits = objects.isEmpty || objects.count + size <= 2 * Wire.pageBytes
                guard fits else { throw Wire.Fault.tooLarge }
                objects.append(object: key, encodedState: state)
            } else {
                reply.digests[part, default: RangeDigest()].add(key, encodedState: state)
                // A pass over the whole space is long, and other requests should not wait for its end.
                memory.giveBack()
            }
        }
        reply.objects = Bytes(objects)
        try lookForNews(into: &reply)
    }

    /// Visits each object that the replica should have, with the size of its state and a way to read that.
    private func scanCurrentVersions(_ visit: (ObjectKey, _ size: Int, () throws -> Bytes) throws -> Void) throws {
        let positions = 0...space.head.position
        guard let scanner else {
            return try space.scanEntries(positions, skippingDisplaced: true) { key, entry in
                try visit(key, entry.size) { try space.state(of: entry) }
                return true
            }
        }
        try scanner.scan(positions) { _, findings in
            for case (let key, .version(let state)) in findings { try visit(key, state.count) { state } }
            return true
        }
    }

    // MARK: Wait

    /// Says whether there is news, and brings its first page if the replica has asked for that.
    func wait(into reply: inout HubReply) throws {
        try lookForNews(into: &reply)
        guard request.poll != nil, reply.latestNews > request.cursor else { return }
        var pulling = request
        pulling.pageBytes = Self.maxPolledBytes
        pulling.skipsDisplaced = true
        pulling.base = request.cursor > 0 ? request.cursor : nil
        try Reading(request: pulling, space: space, viewer: viewer, memory: memory).pull(into: &reply)
        if reply.objects.count > 2 * Self.maxPolledBytes { reply = reply.withoutPage }
    }

    /// Tells a role how far it must pull. Any other replica goes by the head.
    private func lookForNews(into reply: inout HubReply) throws {
        guard let viewer else { return }
        let latest = try ScopeIndex(tables: space.tables).latestPosition(of: viewer.terms)
        reply.latestInScope = max(latest, request.cursor)
    }
}

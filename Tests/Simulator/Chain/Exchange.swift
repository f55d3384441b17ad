import Oracle
import TidemarkHub
import TidemarkProtocol

/// One request with the hub's reply. Making one requires that the hub has kept to the sender's role, whatever was sent.
struct Exchange {
    let reply: HubReply

    private let request: HubRequest
    private let device: String
    private let chain: Chain
    /// What the hub held before the request.
    private let before: Holdings
    private let pushed: [(ref: Ref, cells: Cells)]

    init(_ request: HubRequest, from device: String, with hub: Hub, in chain: Chain) throws {
        self.request = request
        self.device = device
        self.chain = chain
        before = chain.hub
        pushed = try WireObject.all(in: request.objects).map { (Ref($0.key), Cells(try $0.state)) }
        let token = chain.tokens[device]
        reply = try hub.answer(request, space: "default", grant: token?.grant)
        if request.operation == .push { try chain.lookAtHub() }
        for ref in changedObjects {
            chain.world.noteCells("the hub has \(ref): \(chain.hub[ref]?.text ?? "")")
            for other in chain.undisturbed.keys where other != device { chain.undisturbed[other]?.remove(ref) }
        }
        guard let token else { return }
        let rights = chain.rights(of: token)
        for (ref, _) in pushed {
            token.pushed.insert(ref)
            if let cells = before[ref], rights.matches(ref, cells) {
                token.metByPushes.formUnion(cells.copies(of: ref))
            }
        }
        try requireNothingForbidden(under: rights)
        try requireNothingLeaked(to: token, under: rights)
        if reply.previousHead != nil { try requireRightOutcomes(under: rights) }
    }

    /// The objects that the request has changed on the hub.
    var changedObjects: [Ref] { chain.hub.keys.filter { chain.hub[$0] != before[$0] }.sorted() }

    func cellsBefore(of ref: Ref) -> Cells { before[ref] ?? [:] }

    private func requireNothingForbidden(under rights: PlainRights) throws {
        for ref in changedObjects {
            let after = chain.hub[ref] ?? [:]
            try require(
                rights.allows(ref, from: cellsBefore(of: ref), to: after),
                "a forbidden write of \(device) took effect on \(ref): \(cellsBefore(of: ref).text) became \(after.text)"
            )
        }
    }

    private func requireNothingLeaked(to token: Chain.Token, under rights: PlainRights) throws {
        let receipts = Set(reply.notes.left + reply.notes.aged + reply.notes.taken)
        let scope = chain.scope(of: device)
        for (index, object) in try WireObject.all(in: reply.objects).enumerated() {
            let ref = Ref(object.key)
            let cells = Cells(try object.state)
            let isAllowed: Bool
            if receipts.contains(index) || request.operation == .push && cells.keys.allSatisfy({ $0 == .floor }) {
                let onceMatched = chain.pastStates[ref, default: []].contains { rights.matches(ref, $0) }
                isAllowed = cells.holdsNoValue && (onceMatched || token.pushed.contains(ref))
            } else if request.operation == .push || reply.displaced.contains(where: { $0.index == index }) {
                isAllowed = token.metByPushes.isSuperset(of: cells.copies(of: ref))
            } else if reply.abridged.contains(where: { $0.index == index }) {
                isAllowed = cells.allSatisfy { name, cell in scope[ref]?[name] == cell }
            } else {
                isAllowed = scope[ref] == cells
            }
            try require(isAllowed, "\(device) was sent \(ref) from outside its scope: \(cells.text)")
        }
        let digested = reply.digests.values.reduce(0) { $0 + $1.count }
        try require(digested <= scope.count, "\(device) was sent a digest of more than its scope")
    }

    private func requireRightOutcomes(under rights: PlainRights) throws {
        for (index, (ref, cells)) in pushed.enumerated() {
            let outcome = reply.outcomes.entries.first { $0.indexes.contains(index) }?.outcome
            let old = cellsBefore(of: ref)
            let isHidden = !rights.matches(ref, old) && old.keys.contains { $0 != .floor }
            if isHidden {
                let isTheOneAnswer = outcome?.code == .forbidden && chain.hub[ref] == old
                try require(isTheOneAnswer, "\(ref) is not \(device)'s to push")
                try require(chain.noteAnswerToHiddenObject(outcome), "the answer to \(ref) depends on the push")
            }
            guard outcome?.code == .forbidden else { continue }
            chain.world.note("refused by the hub", "\(device) \(ref): \(outcome?.message ?? "")")
            try require(
                isHidden || !rights.allows(ref, from: old, to: old.merging(cells)),
                "\(device) was refused a change of \(ref) that its role allows: \(cells.text) over \(old.text)")
        }
    }
}

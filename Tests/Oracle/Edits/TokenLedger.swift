/// Every add, set and edit of a history, each as a `Token`, and what became of it.
///
/// In the end each token shows, or a user who saw it has taken it out, or it is listed. None ever shows twice. The excuses are
/// those of `Audit`.
package struct TokenLedger {
    /// What a device shows of one object: the JSON of each property, or nothing if it does not show the object.
    package typealias Shown = [Token.Property: String]

    private var written: [Token] = []
    private var removed: Set<Token> = []
    private var listed: Set<Token> = []
    private var excuses: [Token: Audit.Excuse] = [:]
    /// By device, what met in its forced pushes, until it hears of that.
    private var unheard: [String: Set<Token>] = [:]
    /// The objects in which a removal may rightly be reversed: by an undo, by a restore, or by losing a listed conflict.
    private var unsettled: Set<String> = []
    private var erased: Set<String> = []
    /// The adds and sets that an erasure has dropped. Only an undo or a restore may bring them back.
    private var erasedAmounts: Set<Token> = []
    private var undoneOrRestored: Set<String> = []
    private var hubWasRestored: Bool = false

    package init() {}

    /// Nil if the counter has no digit left.
    package mutating func newToken(in property: Token.Property, of id: String) -> Token? {
        let number = written.count { $0.id == id && $0.property == property }
        guard property != .count || number < Token.maxPerCounter else { return nil }
        written.append(Token(id: id, property: property, number: number))
        return written.last
    }

    // MARK: Commands

    /// Records what a command did on its own device. An add must leave all that was there, and put in its token.
    package mutating func record(
        _ token: Token?, isAdd: Bool = false, on id: String, from before: Shown, to after: Shown
    ) throws {
        let old = try Self.tokens(in: before, id: id)
        let new = try Self.tokens(in: after, id: id)
        if let token { try require(new.contains(token), "\(token) does not show on its own device") }
        try require(
            !isAdd || new.count == old.count + 1, "the add \(String(describing: token)) changed \(before) to \(after)")
        removed.formUnion(old.subtracting(new))
    }

    package mutating func noteDelete(of id: String) { unsettled.insert(id) }

    package mutating func noteUndo(of id: String) {
        unsettled.insert(id)
        undoneOrRestored.insert(id)
    }

    /// - Parameter staysErased: False if the id was created again in the same command.
    package mutating func noteErasure(of id: String, dropping copies: [Copy], staysErased: Bool) throws {
        erasedAmounts.formUnion(try copies.flatMap(Token.all).filter { $0.property == .count })
        if staysErased { erased.insert(id) }
        for token in unheard.values.joined() where token.id == id { excuses[token] = .entryErased }
    }

    // MARK: Syncing

    package mutating func noteListed(_ entry: Entry) throws {
        try require(entry.metDelete || !entry.discarded.isOfAdds, "adds are a conflict: \(entry)")
        listed.formUnion(try Token.all(in: entry.discarded))
        unsettled.insert(entry.discarded.object.id)
    }

    package mutating func noteForcedPush(by device: String, meeting copies: [Copy]) throws {
        unheard[device, default: []].formUnion(try copies.flatMap(Token.all))
    }

    package mutating func noteCaughtUp(_ device: String) { unheard[device] = nil }

    /// `device` is nil for the hub.
    package mutating func noteRestore(of device: String?, before: Set<Copy>, after: Set<Copy>) throws {
        var lost = Set(try before.flatMap(Token.all)).subtracting(try after.flatMap(Token.all))
        if let device { lost.formUnion(unheard.removeValue(forKey: device) ?? []) } else { hubWasRestored = true }
        for token in lost { excuses[token] = .thrownAway }
        unsettled.formUnion(before.map(\.object.id))
        undoneOrRestored.formUnion(before.map(\.object.id))
    }

    // MARK: Judging

    /// Throws if a token is there twice.
    @discardableResult
    package static func tokens(in shown: Shown, id: String) throws -> Set<Token> {
        let all = try shown.flatMap { try Token.all(in: $0.value, of: $0.key, id: id) }
        try require(Set(all).count == all.count, "\(id) has something twice: \(shown)")
        return Set(all)
    }

    /// Throws at the first loss. Returns the excuses that it needed.
    package func audit(_ shown: Shown, id: String) throws -> [Audit.Excuse] {
        let final = try Self.tokens(in: shown, id: id)
        try require(final.isSubset(of: written), "nobody wrote \(final.subtracting(written).sorted())")
        if !unsettled.contains(id) {
            try require(
                final.isDisjoint(with: removed),
                "this was removed, and is back: \(final.intersection(removed).sorted())")
        }
        if !undoneOrRestored.contains(id) {
            let back = final.intersection(erasedAmounts)
            try require(back.isEmpty, "this was erased, and still counts: \(back.sorted())")
        }
        let missing = written.filter {
            $0.id == id && !final.contains($0) && !removed.contains($0) && !listed.contains($0)
        }
        return try missing.map { token in
            if let excuse = excuses[token] { return excuse }
            try require(hubWasRestored && erased.contains(id), "this was lost silently: \(token), given \(shown)")
            return .erasedAfterRestore
        }
    }
}

import TidemarkBase

/// A token that can sync or once could, with what its device last reported and what is wrong with it.
package struct FleetDevice {
    /// The raw values are in `hub status --json` and in the page's addresses.
    package enum State: String, CaseIterable {
        case well, troubled, revoked
    }

    /// What can be wrong with a device, the worst first. The raw values are in the page's addresses.
    enum Trouble: String, CaseIterable {
        case expired, unknownRole, blocked, refusals, shared, silent, behind, clock, conflicts, neverSeen
    }

    static let maxBehind: Int = 10_000
    /// A daemon calls at least once a minute.
    private static let silenceSeconds: Double = 300
    private static let maxClockOffsetSeconds: Int = 59

    package let grant: Grant
    package let details: DeviceDetails
    /// For a revoked token, this is its last attempt.
    package let lastSeen: Instant?
    package let revoked: Instant?
    /// How many changes of its space, or with a role of its scope, it has not pulled.
    package let behind: Int
    package let conflicts: Int
    package let clockOffsetSeconds: Int
    /// The worst first. A revoked token has none.
    private(set) var findings: [(kind: Trouble, text: String)] = []

    package var name: String { grant.name }
    package var space: String { grant.space ?? "" }
    package var troubles: [String] { findings.map(\.text) }
    /// What tells it from an earlier token of the same name.
    var id: String { Self.id(of: grant) }

    package var state: State {
        if revoked != nil { return .revoked }
        return findings.isEmpty ? .well : .troubled
    }

    /// Whether its device has called since the token was revoked.
    var hasTriedSinceRevocation: Bool {
        guard let revoked, let lastSeen else { return false }
        return lastSeen > revoked
    }

    /// Devices with a higher one are listed first. A revoked token that is still tried comes after those in trouble, and any
    /// other comes last.
    var urgency: Int {
        if revoked != nil { return hasTriedSinceRevocation ? 1 : -1 }
        return Trouble.allCases.reduce(0) { bits, kind in (bits | (has(kind) ? 1 : 0)) << 1 }
    }

    static func id(of grant: Grant) -> String { grant.hash.prefix(8).hexadecimal }

    func has(_ kind: Trouble) -> Bool { findings.contains { $0.kind == kind } }

    /// `behind` is nil if the space's rules lack the token's role.
    init(_ record: TokenRecord, behind: Int?, now: Instant) {
        grant = record.grant
        details = record.details
        lastSeen = record.contact?.time
        revoked = record.revoked
        self.behind = behind ?? 0
        conflicts = record.contact?.conflicts ?? 0
        clockOffsetSeconds = record.contact?.clockOffsetSeconds ?? 0
        guard revoked == nil else { return }
        for kind in Trouble.allCases {
            let text = complaint(
                about: kind, refusal: record.contact?.refusal ?? "", knowsRole: behind != nil, now: now)
            if let text { findings.append((kind, text)) }
        }
    }

    private func complaint(about kind: Trouble, refusal: String, knowsRole: Bool, now: Instant) -> String? {
        switch kind {
        case .expired:
            guard let expires = grant.expires, grant.hasExpired(at: now) else { return nil }
            return "Token expired " + expires.ago(from: now)
        case .unknownRole:
            return knowsRole ? nil : "The rules lack its role"
        case .blocked:
            // Either trouble above is also the reason for which it is refused.
            return refusal.isEmpty || !findings.isEmpty ? nil : refusal
        case .refusals:
            return details.refused > 0 ? details.refused.counting("refused object") : nil
        case .shared:
            return details.isShared(at: now) ? "Token used by more than one device" : nil
        case .silent:
            let silence = now.seconds(since: lastSeen ?? now)
            return silence > Self.silenceSeconds ? "Silent for \(Int(silence).asSpan)" : nil
        case .behind:
            return lastSeen != nil && behind > Self.maxBehind ? "Far behind" : nil
        case .clock:
            guard abs(clockOffsetSeconds) > Self.maxClockOffsetSeconds else { return nil }
            return "Clock \(abs(clockOffsetSeconds).asSpan) \(clockOffsetSeconds > 0 ? "fast" : "slow")"
        case .conflicts:
            return conflicts > 0 ? conflicts.counting("conflict") : nil
        case .neverSeen:
            return lastSeen == nil ? "Never seen" : nil
        }
    }

    /// How long ago it called, in words.
    package func lastContact(at now: Instant) -> String { lastSeen?.ago(from: now) ?? "never" }

    /// Its troubles, or what became of it since it was revoked.
    package func remarks(at now: Instant) -> [String] {
        guard let revoked else { return troubles }
        let attempt = hasTriedSinceRevocation ? "; last attempt \(lastContact(at: now))" : ""
        return ["Revoked \(revoked.ago(from: now))\(attempt)"]
    }

    var json: JSONValue {
        let refusals = details.refusals.map { note -> JSONValue in
            [
                "time": JSONValue(note.time.wholeSeconds.rfc3339), "objects": JSONValue(note.objects),
                "reason": JSONValue(note.reason),
            ]
        }
        return JSONValue(members: [
            ("name", JSONValue(name)),
            ("space", JSONValue(space)),
            ("role", JSONValue(grant.access.name)),
            ("lastSeen", JSONValue(orNull: lastSeen?.wholeSeconds.rfc3339)),
            ("behind", JSONValue(behind)),
            ("conflicts", JSONValue(conflicts)),
            ("clockOffsetSeconds", JSONValue(clockOffsetSeconds)),
            ("troubles", JSONValue(troubles.map { JSONValue($0) })),
            ("state", JSONValue(state.rawValue)),
            ("values", grant.assignment?.valuesJSON ?? [:]),
            ("version", JSONValue(orNull: details.profile?.version)),
            ("model", JSONValue(orNull: details.profile?.model)),
            ("replica", JSONValue(orNull: details.profile?.replica)),
            ("refused", JSONValue(details.refused)),
            ("refusals", JSONValue(refusals)),
            ("tokenShared", JSONValue(has(.shared))),
            ("expires", JSONValue(orNull: grant.expires?.rfc3339)),
            ("revoked", JSONValue(orNull: revoked?.wholeSeconds.rfc3339)),
        ])
    }
}

extension Instant {
    /// Such as "3 hours ago".
    func ago(from now: Instant) -> String { max(Int(now.seconds(since: self)), 0).asSpan + " ago" }
}

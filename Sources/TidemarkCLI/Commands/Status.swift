import Tidemark
import TidemarkBase
import TidemarkOS

extension Command {
    static let status: Command = Command(
        name: "status", summary: "Say what the store holds and how sync stands.",
        options: [.check, .maxAge, .wait, .json],
        details: "It never touches the network.",
        examples: ["tidemark status", "tidemark status --check --max-age 600", "tidemark status --wait 30"]
    ) { invocation in
        let wait = try invocation.seconds(.wait)
        let maxAge = try invocation.seconds(.maxAge) ?? 300
        let container = try invocation.container()
        let deadline = monotonicSeconds() + (wait ?? 0)
        var status = try container.status()
        while status.mayBecomeSynced, monotonicSeconds() < deadline {
            // A round's end is a lock's release, which wakes nobody.
            pause(seconds: 0.05)
            status = try container.status()
        }
        let now = container.store.environment.now()
        if try invocation.isSet(.json) {
            try Console.print(json: status.json)
        } else {
            try Console.print(status.text(now: now))
        }
        if let wait, status.state != .synced {
            throw TidemarkError(.invalidData, status.complaint(afterWaiting: wait))
        }
        if try invocation.isSet(.check), let complaint = status.complaint(now: now, maxAge: maxAge) {
            throw TidemarkError(.invalidData, "The check failed: \(complaint)")
        }
    }
}

extension Option {
    fileprivate static let check: Option = Option(
        "check", nil, "Exit 1 when offline, blocked or behind for too long.")
    fileprivate static let maxAge: Option = Option(
        "max-age", "SECONDS", "How old the last sync and pending writes may be (300).", isSetting: true)
    fileprivate static let wait: Option = Option(
        "wait", "SECONDS", "Wait this long for 'synced', else exit 1.")
}

extension StoreStatus {
    private static let maxListedEntities: Int = 8
    /// A smaller difference from the hub's clock is not worth a line.
    private static let minShownClockOffsetSeconds: Int = 5

    /// Whether waiting makes sense. A store without a hub may yet get one from a daemon that is starting.
    fileprivate var mayBecomeSynced: Bool {
        switch state {
        case .synced: false
        case .local: hasDaemon
        default: true
        }
    }

    /// Why `--wait` has failed.
    fileprivate func complaint(afterWaiting seconds: Double) -> String {
        guard state != .local else {
            return "The store has no hub to be synced with. Name one with 'tidemark sync --hub URL'."
        }
        let hint = hasDaemon ? "" : " No daemon runs; start one, or run 'tidemark sync'."
        return "The store is \(state), not synced, after \(JSONValue(seconds)) s.\(hint)"
    }

    /// Why a monitor should be worried, if it should. A store without a hub has nothing to be late for.
    fileprivate func complaint(now: Instant, maxAge: Double) -> String? {
        if let longWrite, state != .blocked {
            let isOverdue = (longWrite.heldSeconds ?? 0) > maxAge
            if isOverdue { return longWrite.explanation }
        }
        if state == .local { return nil }
        if let reason { return "the store is \(state). \(reason)" }
        let remedy = hasDaemon ? "See the daemon's log." : "Start the daemon, or run 'tidemark sync'."
        guard let lastSync = lastCaughtUp else {
            return "the store has not synced with this hub yet. \(remedy)"
        }
        if now.seconds(since: lastSync) > maxAge {
            return "the last sync was \(ago(lastSync, now)). \(remedy)"
        }
        if let oldestPendingWrite, now.seconds(since: oldestPendingWrite) > maxAge {
            return "a write from \(ago(oldestPendingWrite, now)) is still pending. \(remedy)"
        }
        return nil
    }

    /// The status for a person, without the lines that have nothing to say.
    fileprivate func text(now: Instant) -> String {
        var rows: [(String, String)] = []
        func add(_ name: String, _ value: String) { rows.append((name + ":", value)) }

        add("State", summary)
        if let hub {
            add("Hub", "\(hub), space \(space ?? "")")
            add("Last sync", lastCaughtUp.map { ago($0, now) } ?? "never")
        }
        for side in sideHubs {
            let parts = [
                side.pending > 0 ? "\(side.pending.counting("object")) to send" : nil,
                "last synced " + (side.lastCaughtUp.map { ago($0, now) } ?? "never"),
            ]
            add(
                "Side hub",
                "\(side.hub): \(side.state); \(parts.compactMap { $0 }.joined(separator: "; "))"
                    + (side.reason.map { ". " + $0 } ?? ""))
        }
        if let assignment = rights.rights.assignment {
            add("Role", [assignment.role, assignment.valuesText].filter { !$0.isEmpty }.joined(separator: ", "))
        }
        if rights.isReadOnly { add("Role", "read-only") }
        add("Daemon", hasDaemon ? "running" : "not running")
        add("Objects", textOfObjects)
        if let modelFingerprint { add("Model", modelFingerprint) }
        if state != .local {
            let oldest = oldestPendingWrite.map { ", the oldest from \(ago($0, now))" }
            add("Pending", pending.grouped + (oldest ?? ""))
        }
        if files.unsent + files.missing > 0 {
            let unsent = state == .local ? "only here" : "unsent"
            add("Files", "\(files.unsent.grouped) \(unsent), \(files.missing.grouped) not here")
        }
        if refused > 0 { add("Refused", "\(refused.grouped); see 'tidemark pending'") }
        if conflicts > 0 { add("Conflicts", "\(conflicts.grouped); see 'tidemark conflicts'") }
        if abs(clockOffsetSeconds) >= Self.minShownClockOffsetSeconds {
            let direction = clockOffsetSeconds > 0 ? "ahead of" : "behind"
            add("Clock", "\(abs(clockOffsetSeconds).asSpan) \(direction) the hub's")
        }
        if let notice { add("Noticed", notice) }
        for warning in warnings { add("Warning", warning) }
        return Help.columns(rows, indent: "")
    }

    /// How many objects there are, in all and of the first few entityCounts.
    private var textOfObjects: String {
        guard !entityCounts.isEmpty else { return objects.grouped }
        var listed = entityCounts.prefix(Self.maxListedEntities).map {
            "\($0.name.excerpt) \($0.count.grouped)"
        }
        if entityCounts.count > Self.maxListedEntities { listed.append("…") }
        return "\(objects.grouped) (\(listed.joined(separator: ", ")))"
    }
}

/// How long ago something was. If the clock has been set back since, it gives the time itself.
private func ago(_ instant: Instant, _ now: Instant) -> String {
    let seconds = Int(now.seconds(since: instant))
    return seconds < 0 ? instant.wholeSeconds.rfc3339 : seconds.asSpan + " ago"
}

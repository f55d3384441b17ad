import TidemarkBase
import TidemarkProtocol
import TidemarkService

/// The page of one device: what its token allows, what it runs, what it has changed, and what the hub has refused it.
struct DevicePage {
    let device: FleetDevice
    /// Its latest entries of the history, the newest first.
    let changes: [LogPage.Entry]
    let now: Instant

    private static let backLink: HTML = #"<p><a href="./">← All devices</a></p>"#

    static var notFound: HTTPResponse {
        let body: HTML = "\(markup: backLink)<h1>This hub lists no such device</h1>"
        return PageFrame.response(title: "No such device", body, status: 404, refreshes: false)
    }

    var response: HTTPResponse {
        var remarks = device.remarks(at: now).map { remark -> HTML in "<li>\(remark)" }
        if remarks.isEmpty { remarks = ["<li>All is well"] }
        let body: HTML = """
            \(markup: Self.backLink)<h1><bdi>\(device.name)</bdi></h1>
            <ul class="card remarks \(device.state.rawValue)">\(markup: remarks)</ul>
            <div class="columns">\(markup: section("Token", token))\(markup: section("Device", report))</div>
            \(markup: refusals)\(markup: latestChanges)<p class="quiet">As of \(now.wholeSeconds.rfc3339).</p>
            """
        return PageFrame.response(title: device.name, body, status: 200, refreshes: true)
    }

    private var token: [(String, String)] {
        let values = device.grant.assignment?.valuesText ?? ""
        var facts = [
            ("Space", device.space), ("Role", device.grant.access.name), ("Values", values.isEmpty ? "none" : values),
            ("Made", device.grant.created.rfc3339), ("Expires", device.grant.expires?.rfc3339 ?? "never"),
        ]
        if let revoked = device.revoked { facts.append(("Revoked", revoked.wholeSeconds.rfc3339)) }
        return facts
    }

    private var report: [(String, String)] {
        guard let lastSeen = device.lastSeen else { return [("Last contact", "never")] }
        let profile = device.details.profile
        let sign = device.clockOffsetSeconds > 0 ? "+" : ""
        return [
            (device.hasTriedSinceRevocation ? "Last attempt" : "Last contact", lastSeen.ago(from: now)),
            ("At", lastSeen.wholeSeconds.rfc3339),
            ("Version", profile?.version ?? "not reported"),
            ("Model", profile.map { $0.model ?? "none" } ?? "not reported"),
            ("Replica", profile?.replica ?? "not reported"),
            ("Behind", device.revoked == nil ? device.behind.counting("change") : "–"),
            ("Refused", device.details.refused.counting("object")),
            ("Conflicts", device.conflicts.grouped),
            ("Clock", "\(sign)\(device.clockOffsetSeconds.grouped) s from the hub's"),
        ]
    }

    private func section(_ title: String, _ facts: [(String, String)]) -> HTML {
        let items = facts.map { name, value -> HTML in "<dt>\(name)<dd><bdi>\(value)</bdi>" }
        return #"<section class="card"><h2>\#(title)</h2><dl>\#(markup: items)</dl></section>"#
    }

    /// An admin sees no object, so it has only numbers.
    private var latestChanges: HTML {
        if changes.isEmpty { return "" }
        let items = changes.map { entry -> HTML in
            let carried = entry.carried == 0 ? "" : ", \(entry.carried.grouped) of them only sent again"
            return """
                <dt>\(entry.time.ago(from: now))<dd>\(entry.objects.counting("object"))\(carried) \
                <span class="quiet">(entry \(entry.number))</span>
                """
        }
        return """
            <section class="card"><h2>Recent changes</h2><dl>\(markup: items)</dl>
            <p class="quiet">On a device without a role, <code>tidemark undo NUMBER</code> reverses an entry.</p></section>
            """
    }

    private var refusals: HTML {
        if device.details.refusals.isEmpty { return "" }
        let items = device.details.refusals.map { note -> HTML in
            """
            <dt>\(note.time.ago(from: now))<dd><bdi>\(note.reason)</bdi> \
            <span class="quiet">(\(note.objects.counting("object")))</span>
            """
        }
        return """
            <section class="card"><h2>Latest refusals</h2><dl>\(markup: items)</dl>
            <p class="quiet">A refused change stays on the device, where <code>tidemark pending</code> lists it.</p></section>
            """
    }
}

import TidemarkBase
import TidemarkService

/// The page at `/`: the devices that a filter selects, a page at a time, with those in trouble first.
struct FleetPage {
    private static let rowsPerPage: Int = 50

    private let fleet: FleetStatus
    private let filter: FleetFilter
    private let selected: [FleetDevice]
    private let canSignOut: Bool

    init(of fleet: FleetStatus, filter: FleetFilter, canSignOut: Bool) {
        self.fleet = fleet
        self.filter = filter
        self.canSignOut = canSignOut
        selected = filter.select(from: fleet.listed)
    }

    private var lastPage: Int { max((selected.count + Self.rowsPerPage - 1) / Self.rowsPerPage, 1) }
    private var page: Int { min(filter.page, lastPage) }

    var response: HTTPResponse {
        let scope = fleet.space.map { ", space \($0)" } ?? ""
        let signOut: HTML = """
            <form method="post" action="sign-out"><button class="plain">Sign out</button></form>
            """
        let body: HTML = """
            <header><div><p class="quiet">Tidemark hub\(scope)</p><h1>\(fleet.summary)</h1></div>
            \(markup: canSignOut ? signOut : "")</header>
            \(markup: TrafficChart.figure(of: fleet.traffic))\(markup: fleet.listed.isEmpty ? [] : [form, table])
            <p class="quiet">As of \(fleet.now.wholeSeconds.rfc3339). \
            Behind counts the changes that a device should have and has not pulled.</p>
            """
        // A refresh would empty the form under the hands of someone who is searching.
        return PageFrame.response(title: fleet.summary, body, status: 200, refreshes: filter.selectsAll)
    }

    private var form: HTML {
        let roles = Set(fleet.listed.map(\.grant.access.name)).sorted().map { (value: $0, label: $0) }
        let clear: HTML = filter.selectsAll ? "" : #"<a href="./">Clear</a>"#
        return """
            <form class="filter" role="search" action="./">\
            <input name="q" type="search" value="\(filter.text)" aria-label="Search" \
            placeholder="Name, value, version or model">\
            \(markup: Self.menu("role", of: roles, choosing: filter.role))\
            \(markup: Self.menu("state", of: FleetFilter.states, choosing: filter.state))\
            <button>Filter</button>\(markup: clear)</form>
            """
    }

    private static func menu(_ name: String, of choices: [(value: String, label: String)], choosing chosen: String)
        -> HTML
    {
        let options = choices.map { value, label -> HTML in
            #"<option value="\#(value)"\#(value == chosen ? " selected" : "")>\#(label)"#
        }
        return """
            <select name="\(name)" aria-label="\(name)"><option value="">Any \(name)\(markup: options)</select>
            """
    }

    private var table: HTML {
        if selected.isEmpty { return #"<p class="card empty">No device matches.</p>"# }
        let start = (page - 1) * Self.rowsPerPage
        let shown = selected[start...].prefix(Self.rowsPerPage)
        let pager = pager(showing: shown.indices)
        return """
            \(markup: pager)<table class="card"><thead><tr><th>Device<th>Role<th>Version<th>Model<th>Last contact\
            <th class="number">Behind</thead>
            <tbody>\(markup: shown.map(row))</tbody></table>\(markup: lastPage > 1 ? pager : "")
            """
    }

    private func pager(showing range: Range<Int>) -> HTML {
        var links: [HTML] = []
        if page > 1 { links.append(#"<a rel="prev" href="\#(filter.address(ofPage: page - 1))">← Previous</a>"#) }
        if page < lastPage { links.append(#"<a rel="next" href="\#(filter.address(ofPage: page + 1))">Next →</a>"#) }
        let span = lastPage > 1 ? "\((range.lowerBound + 1).grouped)–\(range.upperBound.grouped) of " : ""
        let revoked = selected.count { $0.state == .revoked }
        let ending = revoked > 0 ? ", \(revoked.grouped) revoked" : ""
        return
            #"<nav><span class="quiet">\#(span)\#(selected.count.counting("token"))\#(ending)</span>\#(markup: links)</nav>"#
    }

    /// A text's first sentence, or the start of that.
    private static func opening(of text: String) -> String {
        String(text[..<(text.firstRange(of: ". ")?.lowerBound ?? text.endIndex)]).excerpt
    }

    /// Long texts are cut, since the device's page has them whole.
    private func row(for device: FleetDevice) -> HTML {
        let remarks = device.remarks(at: fleet.now).map { remark -> HTML in
            #"<span class="remark">\#(Self.opening(of: remark))</span>"#
        }
        var scope = [device.grant.assignment?.valuesText.excerpt ?? ""]
        if fleet.hasSeveralSpaces { scope.append("in " + device.space) }
        let profile = device.details.profile
        return """
            <tr class="\(device.state.rawValue)">\
            <th scope="row"><a href="device?id=\(device.id)"><bdi>\(device.name)</bdi></a>\(markup: remarks)\
            <td data-label="Role">\(device.grant.access.name) <span class="quiet">\(scope.joined(separator: " "))</span>\
            <td data-label="Version">\(profile?.version ?? "–")\
            <td data-label="Model"><code>\(profile?.model?.prefix(8) ?? "–")</code>\
            <td data-label="Last contact">\(device.lastContact(at: fleet.now))\
            <td class="number" data-label="Behind">\(device.revoked == nil ? device.behind.grouped : "–")
            """
    }
}

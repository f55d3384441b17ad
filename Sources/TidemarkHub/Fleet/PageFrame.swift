import TidemarkBase
import TidemarkService

/// What all the hub's pages share. None has a script or loads anything, and whatever a device has said appears as text.
enum PageFrame {
    private static let contentSecurityPolicy: String =
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
        + "frame-ancestors 'none'"

    static func response(title: String, _ body: HTML, status: Int, refreshes: Bool) -> HTTPResponse {
        let refresh: HTML = refreshes ? #"<meta http-equiv="refresh" content="30">"# : ""
        let page: HTML = """
            <!doctype html><html lang="en"><meta charset="utf-8">\
            <meta name="viewport" content="width=device-width, initial-scale=1">
            \(markup: refresh)<link rel="icon" href="data:,">
            <title>\(title) · Tidemark</title><style>\(markup: FleetStyle.sheet)</style>\
            <main>\(markup: body)</main></html>
            """
        let type = "text/html; charset=utf-8"
        return HTTPResponse(status: status, type: type, body: Bytes(page.markup))
            .adding("Content-Security-Policy", contentSecurityPolicy)
            .adding("Cache-Control", "no-store")
            .adding("X-Content-Type-Options", "nosniff")
            .adding("Referrer-Policy", "no-referrer")
    }
}

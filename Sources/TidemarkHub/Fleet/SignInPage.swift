import TidemarkService

/// The form that stands in for every page until an admin has signed in.
enum SignInPage {
    /// The form to sign in, with a complaint about the last attempt if there was one.
    static func response(status: Int, complaint: String?) -> HTTPResponse {
        var alert: HTML = ""
        if let complaint { alert = #"<p class="bad" role="alert">\#(complaint)</p>"# }
        let body: HTML = """
            <form class="card sign-in" method="post" action="sign-in"><h1>Tidemark hub</h1>
            <label for="token">Admin token</label>
            <input id="token" name="token" type="password" autocomplete="current-password" \
            required autofocus>
            \(markup: alert)<button>Sign in</button>
            <p class="quiet">Make one with <code>tidemark hub token add NAME --admin</code>.</p>\
            </form>
            """
        return PageFrame.response(title: "Sign in", body, status: status, refreshes: false)
            .adding("WWW-Authenticate", "Bearer")
    }
}

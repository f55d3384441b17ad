extension Scratch {
    /// Starts nginx with its default settings but for these, which go in its `http` block.
    func startNginx(_ settings: String) throws -> Child {
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map { "\($0)_temp_path \($0);" }.joined()
        let config = "daemon off; master_process off; pid nginx.pid; events {} http { \(folders) \(settings) }"
        return try spawn([
            Scratch.project + "/scripts/server", "nginx", "-p", folder, "-e", "stderr", "-c",
            write("nginx.conf", config),
        ])
    }
}

import TidemarkSync

/// What the routes that reach the hub need of whoever serves them.
struct HubContact: Sendable {
    /// The settings as they are now.
    let configuration: @Sendable () -> SyncConfiguration
    /// Has the live sync try again at once, if one runs.
    var retryNow: @Sendable () -> Void = {}
}

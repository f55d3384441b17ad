import FoundationEssentials

extension StoreStatus {
    /// When the store was last caught up with its hub.
    public var lastSync: Date? { lastCaughtUp?.date }
    /// When the oldest pending write was made.
    public var oldestPending: Date? { oldestPendingWrite?.date }
}

extension SideHubStatus {
    /// When an exchange with it last ran to its end.
    public var lastSync: Date? { lastCaughtUp?.date }
}

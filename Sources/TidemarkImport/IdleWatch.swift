/// Tells when an import holds the store's lock in order to wait for its input, and not in order to write.
///
/// Most input is read several times as fast as it is written. That on a slow disk is not, and neither is input of which the
/// model keeps little.
struct IdleWatch {
    /// The writer always waits for the first batches, which must not count as a slow input.
    private static let minIdleSeconds: Double = 0.25
    private static let maxIdleShare: Double = 0.2

    private let start: Double
    private var writingSeconds: Double = 0

    init(startingAt seconds: Double) { start = seconds }

    mutating func noteWriting(seconds: Double) { writingSeconds += seconds }

    /// Whether too much of the time since the start has gone into waiting.
    func isTooIdle(at seconds: Double) -> Bool {
        let heldSeconds = seconds - start
        return heldSeconds - writingSeconds > max(Self.minIdleSeconds, heldSeconds * Self.maxIdleShare)
    }
}

import Synchronization

/// A count that grows while a write of this process gets somewhere, which tells a long one from one that is stuck.
package enum WritePulse {
    private static let beats: Atomic<Int> = Atomic(0)

    package static var count: Int { beats.load(ordering: .relaxed) }

    package static func beat() { beats.wrappingAdd(1, ordering: .relaxed) }
}

import TidemarkBase
import TidemarkOS

/// SplitMix64, so that a seed gives the same test everywhere.
package struct SeededRandom: RandomNumberGenerator {
    private var state: UInt64

    package init(_ seed: Int) { state = UInt64(truncatingIfNeeded: seed) &* 0x2545_F491_4F6C_DD1D }

    package mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        var mixed = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
        mixed = (mixed ^ mixed >> 27) &* 0x94D0_49BB_1331_11EB
        return mixed ^ mixed >> 31
    }

    package mutating func below(_ limit: Int) -> Int { Int(next() % UInt64(limit)) }
    package mutating func chance(_ percent: Int) -> Bool { below(100) < percent }
    package mutating func pick<Element>(_ choices: [Element]) -> Element { choices[below(choices.count)] }
}

/// A clock that tests set, which also ticks at each reading, and seeded randomness.
package final class TestEnvironment: Sendable {
    private let time = Locked(1_800_000_000_000_000)
    private let random: Locked<SeededRandom>

    package init(seed: Int = 1) { random = Locked(SeededRandom(seed)) }

    /// Moves the true time on, for every clock.
    package func advance(seconds: Int) { time.with { $0 += seconds * 1_000_000 } }

    package func environment(offset: Locked<Int> = Locked(0)) -> Environment {
        Environment {
            self.time.with { time in
                time += 1000
                return Instant(microseconds: time + offset.current)
            }
        } random: {
            self.random.with { $0.next() }
        }
    }
}

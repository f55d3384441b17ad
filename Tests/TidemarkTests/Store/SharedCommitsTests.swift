import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore

@Suite struct SharedCommitsTests {
    @Test func writesThatShareACommitSucceedOrFailEachByItself() throws {
        let scratch = try Scratch()
        let container = try Storage.disk.container(for: [Film.self], in: scratch)
        let service = ObjectService(container)
        let refused = Locked(0)
        let lock = HeldLock(of: container)
        let workers = (0..<12).map { number in
            Worker(name: "test.put") {
                for turn in 0..<5 {
                    let fields = [
                        Field(name: "title", value: "\"x\""), Field(name: "year", value: number % 3 == 0 ? "1e9" : "1"),
                    ]
                    do {
                        _ = try service.put(
                            ObjectID(entity: "Film", id: "\(number)-\(turn)"), fields: fields, sharingCommit: true)
                    } catch {
                        #expect("\(error)".contains("\(number)-\(turn)"))
                        refused.with { $0 += 1 }
                    }
                }
            }
        }
        pause(seconds: 0.1)
        lock.letGo()
        for worker in workers { #expect(worker.join(seconds: 90)) }
        #expect(try refused.current == 20 && container.status().objects == 40)
    }
}

import Dispatch
import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkImport
import TidemarkOS

/// A write that holds the store's lock until it is let go.
final class HeldLock: Sendable {
    private let release = DispatchSemaphore(value: 0)
    private let worker: Worker

    init(of container: PersistentContainer) {
        let isHeld = DispatchSemaphore(value: 0)
        worker = Worker(name: "test.holder") { [release] in
            #expect(throws: Never.self) {
                try container.writeAndWait { _ in
                    isHeld.signal()
                    release.wait()
                }
            }
        }
        isHeld.wait()
    }

    func letGo() {
        release.signal()
        worker.join(seconds: .infinity)
    }
}

@Suite struct TransactionTests {
    struct Refused: Error {}

    let scratch: Scratch
    let container: PersistentContainer

    init() throws {
        scratch = try Scratch()
        container = try Storage.disk.container(for: [Book.self], in: scratch)
        try container.writeAndWait { _ = Book.make("a", in: $0) }
    }

    private func ids() async throws -> [String] { try await container.read { try $0.all(Book.self).map(\.id) } }

    @Test func writesOfTwoContainersRunOneAfterTheOther() async throws {
        let second = try Storage.disk.container(for: [Book.self], in: scratch)
        try await withThrowingDiscardingTaskGroup { group in
            for number in 0..<200 {
                group.addTask { try await [container, second][number % 2].write { try $0.book("a")?.pages += 1 } }
            }
        }
        #expect(try await container.read { try $0.book("a")?.pages } == 200)
    }

    @Test(arguments: Storage.allCases) func aWriteThatThrowsLeavesNothingOfItsSavesAndImports(_ storage: Storage)
        async throws
    {
        let scratch = try Scratch()
        let container = try storage.container(for: [Book.self], in: scratch)
        await #expect(throws: Refused.self) {
            try await container.write { context in
                Book.make("saved", in: context)
                try context.save()
                try context.importJSON(Data(#"[{"id": "imported", "title": "x"}]"#.utf8), as: Book.self)
                try context.batchUpdate(FetchRequest<Book>(), .set(\.pages, to: 2))
                #expect(try context.newChildContext().fetch(Book.self).map(\.pages) == [2, 2])
                throw Refused()
            }
        }
        #expect(try container.status().objects == 0)
    }

    @Test func aRefusedSaveInsideAWriteCanBeMended() async throws {
        try await container.write { context in
            Book.make("b", in: context)
            try context.save()
            let book = Book.make("c", pages: -1, in: context)
            #expect(refusals(of: context) == ["range pages"])
            book.pages = 1
            #expect(failure { try container.writeAndWait { _ in } }.contains("inside another use"))
        }
        #expect(try await ids() == ["a", "b", "c"])
        try scratch.run("verify", "--store", "store.db")
    }

    @Test func aReadSeesOneCommitAndCannotSave() async throws {
        try await container.read { context in
            try container.writeAndWait { _ = Book.make("b", in: $0) }
            #expect(try context.count(Book.self) == 1 && context.newChildContext().book("b") == nil)
            Book.make("c", in: context)
            #expect(failure { try context.save() }.contains("read-only"))
            context.rollback()
        }
        let message = failure { try container.readAndWait { try $0.book("a")?.pages = 1 } }
        #expect(message.contains("Use write"))
    }

    @Test func cancellingEndsAWaitForTheLockInThisProcessAndOutside() async throws {
        let second = try Storage.disk.container(for: [Book.self], in: scratch)
        let lock = HeldLock(of: container)
        let tasks = [container, container, second].flatMap { container in
            [
                Task { try await container.write { _ = Book.make("b", in: $0) } },
                Task {
                    try await container.performBackgroundTask { context in
                        Book.make("c", in: context)
                        try context.save()
                    }
                },
            ]
        }
        try await Task.sleep(for: .milliseconds(50))
        #expect(try await ids() == ["a"])
        for task in tasks.reversed() {
            task.cancel()
            await #expect(throws: CancellationError.self) { try await task.value }
        }
        lock.letGo()
        try await second.write { _ = Book.make("d", in: $0) }
        #expect(try await ids() == ["a", "d"])
    }

    @Test func cancellingEndsAWaitForAnotherProgramsLock() async throws {
        let script =
            "import sqlite3, time; c = sqlite3.connect('store.db'); c.execute('BEGIN IMMEDIATE'); print('held', flush=True); time.sleep(300)"
        let holder = try scratch.spawn(["python3", "-c", script])
        try eventually("it holds the lock") { holder.output.contains("held") }
        let task = Task { try await container.write { _ = Book.make("b", in: $0) } }
        try await Task.sleep(for: .milliseconds(50))
        task.cancel()
        await #expect(throws: CancellationError.self) { try await task.value }
    }

    /// Runs `work` in a task, and gives it a way to cancel that task.
    private func expectCancellation(
        _ work: @escaping @Sendable (_ cancel: @escaping @Sendable () -> Void) async throws -> Void
    ) async {
        let handle = Locked<Task<Void, any Error>?>(nil)
        let task = handle.with { stored in
            let task = Task { try await work { handle.current?.cancel() } }
            stored = task
            return task
        }
        await #expect(throws: CancellationError.self) { try await task.value }
    }

    @Test func cancellingStopsAnImportABatchAFetchAndAWalk() async throws {
        let lines = Data((0..<30_000).map { #"{"id": "n\#($0)", "title": "x"}"# }.joined(separator: "\n").utf8)
        await expectCancellation { cancel in
            var options = ImportOptions()
            options.progress = { _ in cancel() }
            try await container.performBackgroundTask { [options] in
                _ = try $0.importJSON(lines, as: Book.self, options: options)
            }
        }
        try await container.write { _ = Book.make("b", in: $0) }
        await expectCancellation { cancel in
            try await container.performBackgroundTask { context in
                let change = Assignment<Book>.change(\.pages) { pages in
                    cancel()
                    return pages + 1
                }
                try context.batchUpdate(FetchRequest<Book>(), change)
            }
        }
        await expectCancellation { cancel in
            try await container.read { context in
                var request = FetchRequest<Book>()
                request.batchSize = 1
                try context.enumerate(request) { _ in cancel() }
            }
        }
        await expectCancellation { cancel in
            try await container.write { context in
                Book.make("c", in: context)
                cancel()
                #expect(throws: CancellationError.self) { try context.fetch(Book.self) }
            }
        }
        #expect(try await container.read { try $0.all(Book.self).map(\.pages) } == [0, 0])
    }

    @Test func cancellingAMigrationLeavesTheStoreAsItWas() async throws {
        let model = try container.model
        await expectCancellation { cancel in
            let stage = MigrationStage("slow") { _ in cancel() }
            _ = try await PersistentContainer.open(
                for: [Book.self, Diary.self], store: container.storeKind, stages: [stage])
        }
        #expect(try container.model == model)
    }

    @Test func aCancelledTaskStillMakesASaveThatNeedNotWait() async throws {
        try await Task {
            withUnsafeCurrentTask { $0?.cancel() }
            try await container.performBackgroundTask { context in
                Book.make("b", in: context)
                try context.save()
            }
        }.value
        #expect(try await ids() == ["a", "b"])
    }

    @Test func tenThousandTasksRunAFewAtATime() async throws {
        let running = Locked((now: 0, most: 0))
        try await withThrowingDiscardingTaskGroup { group in
            for _ in 0..<10_000 {
                group.addTask {
                    try await container.performBackgroundTask { context in
                        running.with { $0 = ($0.now + 1, max($0.most, $0.now + 1)) }
                        defer { running.with { $0.now -= 1 } }
                        _ = try context.book("a")
                    }
                }
            }
        }
        #expect(running.current.most <= 16)
    }
}

import Testing
import TidemarkBase

@testable import Tidemark

/// The tracker and the notifier alone, with objects that have no context and no store.
@Suite struct ChangeTrackerTests {
    struct ReadFailed: Error {}

    let tracker = ChangeTracker()

    @Test func itHandsBackTheObjectsInTheOrderOfTheirFirstEdits() {
        let first = Triple()
        let second = Triple()
        #expect(!tracker.hasChanges)
        tracker.track(first)
        tracker.track(second)
        tracker.noteDelete(of: second)
        #expect(tracker.hasChanges)
        #expect(tracker.removeAll() == [first, second])
        #expect(!tracker.hasChanges)
        #expect(!tracker.isDeleting(second))
    }

    @Test func aDeleteCanBeCancelledOnce() {
        let object = Triple()
        tracker.noteDelete(of: object)
        #expect(tracker.isDeleting(object))
        #expect(tracker.cancelDelete(of: object))
        #expect(!tracker.cancelDelete(of: object))
        #expect(!tracker.hasDeletes)
    }

    @Test func aFailedReadIsThrownOnce() throws {
        tracker.deferredError = ReadFailed()
        #expect(throws: ReadFailed.self) { try tracker.requireSoundEdits() }
        tracker.willEdit()
        try tracker.requireSoundEdits()
    }

    @Test func anEditAfterAFailedReadBlocksSavesUntilItIsDiscarded() throws {
        let object = Triple()
        tracker.deferredError = ReadFailed()
        tracker.track(object)
        tracker.willEdit()
        #expect(throws: ReadFailed.self) { try tracker.requireSoundEdits() }
        #expect(throws: TidemarkError.self) { try tracker.requireSoundEdits() }
        #expect(throws: TidemarkError.self) { try tracker.requireSoundEdits() }
        tracker.untrack(object)
        try tracker.requireSoundEdits()
    }

    @Test func theIndexIsKeptUntilItIsDiscarded() {
        let index = tracker.currentIndex()
        tracker.track(Triple())
        #expect(tracker.currentIndex() === index)
        #expect(index.changedEntities == ["Triple"])
        tracker.discardIndex()
        #expect(tracker.currentIndex() !== index)
    }

    @Test func theNotifierCallsAnObserverUntilItIsRemoved() {
        let notifier = ChangeNotifier()
        let triple = Triple()
        var heardOfTriples: [Bool] = []
        notifier.addObserver(for: tracker) { heardOfTriples.append($0 == [.object(triple.key)]) }
        notifier.noteChange(of: triple)
        notifier.noteChange(of: Tag())
        notifier.removeObserver(for: tracker)
        notifier.note([.everything])
        #expect(heardOfTriples == [true, false])
        #expect(notifier.version == 3)
    }
}

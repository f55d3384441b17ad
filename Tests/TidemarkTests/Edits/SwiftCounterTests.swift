import Foundation
import Testing
import Tidemark

private final class Jar: ManagedObject {
    @Attribute var id: String = "jar"
    @Attribute(.merge(.counter), .min(0)) var beans: Int = 0
    @Attribute(.merge(.counter)) var coins: Decimal?
    @Attribute var weight: Int = 0
}

@MainActor @Suite struct SwiftCounterTests {
    let container: PersistentContainer
    let context: Context
    private let jar: Jar

    init() throws {
        container = try PersistentContainer(for: [Jar.self], store: .inMemory)
        context = container.viewContext
        context.isReadOnly = false
        jar = Jar(context: context)
        jar.add(10, to: \.beans)
        try context.save()
    }

    func addElsewhere(_ amount: Int) throws {
        let id = jar.objectID
        try container.newBackgroundContext().performAndWait { context in
            try context.requiredObject(with: id).add(JSONValue(amount), forKey: "beans")
            try context.save()
        }
    }

    @Test(arguments: [MergePolicy.objectTrump, .storeTrump, .overwrite, .rollback, .error])
    func anAddShowsAtOnceAndIsNoConflict(policy: MergePolicy) throws {
        context.mergePolicy = policy
        jar.add(-1, to: \.beans)
        jar.add(0.25, to: \.coins)
        #expect(jar.beans == 9)
        try addElsewhere(5)
        try context.save()
        #expect(jar.beans == 14 && jar.coins == 0.25)
    }

    @Test func anUnsavedAddStaysOnTopOfWhatIsMergedIn() throws {
        jar.add(-1, to: \.beans)
        try addElsewhere(5)
        #expect(jar.beans == 14)
        context.rollback()
        #expect(jar.beans == 15)
    }

    @Test func aSetReplacesTheAddsBeforeIt() throws {
        jar.add(-1, to: \.beans)
        jar.beans = 3
        jar.add(1, to: \.beans)
        try context.save()
        #expect(jar.beans == 4)
    }

    @Test func aFaultyAddFailsTheSave() {
        jar.add(1, to: \.weight)
        jar.add(-11, to: \.beans)
        #expect(refusals(of: context) == ["range beans", "type weight"])
    }

    @Test func anAddToAnObjectThatWasDeletedMeanwhileIsListed() throws {
        jar.add(-1, to: \.beans)
        try ObjectService(container).delete([jar.objectID])
        try context.save()
        let conflict = try #require(context.conflicts().first)
        #expect(conflict.isLostAdd && conflict.discarded == -1)
        try context.restoreConflict(conflict.number)
        #expect(jar.beans == 9)
    }

    @Test(arguments: [
        (#"{"type": "double", "merge": "counter"}"#, "counters are for integer, decimal"),
        (#"{"type": "json", "merge": "text"}"#, "are for string"),
        (#"{"type": "integer", "merge": "sum"}"#, "one of counter"),
        (#"{"type": "integer", "merge": "counter"}"#, "a key never changes"),
    ])
    func aMergeMustFitItsAttribute(attribute: String, cause: String) {
        let json = #"{"entities": {"E": {"key": "n", "attributes": {"n": \#(attribute)}}}}"#
        #expect(failure { _ = try Model(json: json) }.contains(cause))
    }
}

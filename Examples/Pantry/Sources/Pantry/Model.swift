import Foundation
import Tidemark

final class Place: ManagedObject, Identifiable {
    @Attribute(.key) var name: String
    @ToMany(inverse: "place", onDelete: .cascade, .ordered) var items: [Item] = []
}

final class Item: ManagedObject, Identifiable, SelfUpdating {
    override class var entityOptions: [EntityOption] { [.search("name")] }

    @Attribute(.key) var name: String
    @Attribute(.min(0)) var price: Decimal = 0
    @Attribute(.min(0)) var count: Int = 0
    @Attribute var updatedAt: Date?
    @ToOne var place: Place?

    func willSave() { updatedAt = Date() }
}

extension MigrationStage {
    /// Every household has one. The key makes the fridges of two devices one object.
    static let addFridge: MigrationStage = MigrationStage("add-fridge") { context in
        Place(context: context).name = "fridge"
    }
}

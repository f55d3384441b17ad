import Foundation
import Tidemark

/// What the commands do.
@MainActor
struct Pantry {
    private let container: PersistentContainer
    private let view: Context
    private let stocked: ResultsController<Item>

    init(file: URL) async throws {
        container = try await PersistentContainer.open(for: [Item.self], store: .onDisk(file), stages: [.addFridge])
        view = container.viewContext
        view.isReadOnly = false
        view.isUndoEnabled = true
        let request = FetchRequest<Item>(where: #Predicate { $0.count > 0 }, sortedBy: [.ascending(\.name, .natural)])
        stocked = try ResultsController(request, in: view) { $0.place?.name ?? "nowhere" }
    }

    func buy(_ count: Int, of name: String, at price: Decimal, for placeName: String) async throws {
        try view.undoable {
            let place = try view.existingObject(Place.self, key: placeName) ?? Place(context: view)
            place.name = placeName
            let item = try view.existingObject(Item.self, key: name) ?? Item(context: view)
            (item.name, item.price, item.place) = (name, price, place)
            item.count += count
            if try item.changedValues()["price"] != nil, let old = try item.committedValue(of: \.price) {
                print("It was \(old).")
            }
        }
        try await save()
    }

    /// Another process may be taking the last one too, so the count is read under the lock.
    func use(_ name: String) async throws {
        let left = try await container.write { context in
            let item = try context.existingObject(Item.self, key: name)
            item?.count -= 1
            return item?.count
        }
        print(left.map { "\($0) left" } ?? "There is no \(name).")
    }

    func clear(_ placeName: String) async throws {
        guard let place = try view.existingObject(Place.self, key: placeName) else {
            return print("There is no \(placeName).")
        }
        let full = try view.count(FetchRequest<Item>(where: #Predicate { $0.place == place && $0.count > 0 }))
        view.undoable { view.delete(place) }
        print("\(view.deletedObjects.count - 1) thrown out, \(full) of them not used up")
        try await save()
    }

    func undo() async throws {
        try view.undo()
        try await save()
    }

    func redo() async throws {
        try view.redo()
        try await save()
    }

    func reprice(byPercent percent: Decimal) async throws {
        try await container.write {
            try $0.batchUpdate(FetchRequest<Item>(), .change(\.price) { $0 + $0 * percent / 100 })
        }
    }

    func tidy() async throws {
        let usedUp = FetchRequest<Item>(where: #Predicate { $0.count == 0 })
        print(try await container.write { try $0.batchDelete(usedUp) }, "used up")
    }

    func list() {
        for section in stocked.sections {
            print("\(section.name):", section.objects.map { "\($0.count) \($0.name)" }.joined(separator: ", "))
        }
    }

    func find(_ words: String) async throws {
        let search = Task { try await names(matching: words) }
        let deadline = Task {
            try await Task.sleep(for: .seconds(30))
            search.cancel()
        }
        defer { deadline.cancel() }
        print(try await search.value.joined(separator: ", "))
    }

    private func names(matching words: String) async throws -> [String] {
        try await container.read { context in
            var request = FetchRequest<Item>(sortedBy: [.ascending(\.name, .caseInsensitive)])
            request.search = words
            return try context.fetch(request).map(\.name)
        }
    }

    func worth() throws {
        let wellStocked = FetchRequest<Place>(
            where: #Predicate { $0.items.filter { $0.count > 0 }.count * 2 > $0.items.count })
        print(try view.count(wellStocked), "places are well stocked")
        let groups = try view.groups(
            of: FetchRequest<Item>(), by: .object(\.place), computing: .sum(\.count), .max(\.price))
        for (place, (count, dearest)) in groups {
            print("\(place?.name ?? "nowhere"): \(count) things, up to \(dearest ?? 0) each")
        }
    }

    /// A refused edit must not stay in the context, where it would fail every later save too.
    private func save() async throws {
        do {
            try await view.saveInBackground()
        } catch {
            try view.undo()
            throw error
        }
    }
}

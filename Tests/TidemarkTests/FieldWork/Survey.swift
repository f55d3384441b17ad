import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkLocalHub
import TidemarkSync

/// A device of a survey, which syncs with hubs in memory and in files.
struct Laptop {
    static let note = "The roof leaks.\n\nThe door sticks.\n\nThe fence needs paint.\n"
    static let model = """
        {"entities": {"Item": {"attributes": {"x": "integer?", "y": "integer?", "photo": "file?",
          "stock": {"type": "integer", "default": 0, "merge": "counter"}, "note": {"type": "string?", "merge": "text"}}}}}
        """

    let container: PersistentContainer

    init(model: String? = Laptop.model, keyring: Keyring? = nil) throws {
        container = try PersistentContainer(model: model.map { try Model(json: $0) }, store: .inMemory)
        try keyring.map(container.useKeyring)
    }

    private func id(_ id: String) -> ObjectID { ObjectID(entity: "Item", id: id) }

    func put(_ values: JSONValue, in object: String = "1") throws {
        try ObjectService(container).apply([.put(id(object), fields: values.json.jsonFields())])
    }

    func add(_ amount: Int) throws {
        try ObjectService(container).apply([
            .add(id("1"), amounts: [Field(name: "stock", value: JSONValue(amount).json)])
        ])
    }

    func delete(_ object: String = "1") throws {
        _ = try container.store.write { try $0.deleter.delete([$0.snapshot.key(of: id(object))]) }
    }

    func editNote(_ old: String, to new: String) throws {
        try put(["note": JSONValue(try #require(values()?["note"]?.string).replacing(old, with: new))])
    }

    func values(of object: String = "1") throws -> JSONValue? {
        try container.newBackgroundContext().performAndWait { [id = id(object)] in
            try $0.existingObject(with: id)?.jsonValues()
        }
    }

    func conflicts() throws -> [Conflict] { try container.newBackgroundContext().performAndWait { try $0.conflicts() } }
}

extension InMemoryHub {
    /// Each syncs in turn, with this as its main hub.
    func sync(_ laptops: Laptop...) async throws {
        for laptop in laptops { try await laptop.container.sync(configuration) }
    }
}

extension SideHub {
    func sync(_ laptops: Laptop...) async throws {
        for laptop in laptops { try await laptop.container.sync(via: self) }
    }
}

func discarded(on laptops: Laptop...) throws -> [JSONValue] {
    try laptops.flatMap { try $0.conflicts().map(\.discarded) }
}

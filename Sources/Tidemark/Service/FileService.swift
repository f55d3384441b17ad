import TidemarkBase
import TidemarkStore

/// What the command line and the daemon's socket can do with the file of an object's property: attach one, and find it.
package struct FileService: Sendable {
    /// A property of an object.
    package struct Place: Sendable, CustomStringConvertible {
        package let object: ObjectID
        package let property: String

        package init(_ object: ObjectID, property: String) {
            self.object = object
            self.property = property
        }

        package var description: String { "\(object), \(property.quoted)" }
    }

    /// What an attach has left.
    package struct Outcome: Sendable {
        package let reference: FileReference
        /// Whether the property had no file before.
        package let isNew: Bool
    }

    private let container: PersistentContainer

    package init(_ container: PersistentContainer) { self.container = container }

    /// How many bytes a new file may have.
    package func sizeLimit() throws -> Int { try container.store.read(NewFile.sizeLimit) }

    /// Throws what an attach would throw whatever its bytes are, so that nobody waits for a large file to be refused.
    package func checkAttaching(to place: Place, label: FileLabel, if precondition: Precondition?) throws {
        struct RollBack: Error {}
        let sample = FileReference(content: .standIn, size: 1, label: label)
        do {
            try container.store.write(isDurable: false) { transaction in
                _ = try set(place, to: sample, if: precondition, in: transaction)
                throw RollBack()
            }
        } catch let error as TidemarkError where error.failures.contains(where: { $0.kind == .type }) {
            throw error.rewritten(
                "\(place) cannot hold a file. Give it the type 'file' in the model, or name another property.")
        } catch is RollBack {}
    }

    /// Stores the bytes and sets the property of an existing object, in one durable step.
    package func attach(
        _ source: FileSource, to place: Place, label: FileLabel, if precondition: Precondition?,
        onProgress: (Double) -> Void = { _ in }
    ) throws -> Outcome {
        let file = try NewFile(reading: source, into: container.store, onProgress: onProgress)
        let reference = FileReference(content: file.content.hash, size: file.content.size, label: label)
        return try container.store.write { transaction in
            try file.commit(in: transaction)
            return try set(place, to: reference, if: precondition, in: transaction)
        }
    }

    /// Why the hub will refuse a file, as far as the store knows.
    package func warning(about reference: FileReference) throws -> String? {
        guard let limit = try container.store.read({ try $0.syncRecord().maxFileBytes }), reference.size > limit else {
            return nil
        }
        return
            "The hub takes files of at most \(ByteSize.text(limit)), and this one has \(ByteSize.text(reference.size)). "
            + "It stays on this device until the hub's operator raises 'hub serve --max-file'."
    }

    /// The file that a property refers to, whether or not the store has its bytes.
    package func file(at place: Place) throws -> StoredFile {
        let values = try ObjectService(container).values(of: place.object)
        guard let value = values[place.property] ?? Self.value(atPath: place.property, in: values), !value.isNull else {
            let names = (values.members ?? []).filter { FileReference($0.value) != nil }.map(\.name)
            throw TidemarkError(
                .notFound,
                "\(place) has no file.\(place.property.suggestion(among: names)) See 'tidemark get', or attach one.")
        }
        guard let reference = FileReference(value) else {
            if value["$file"] == nil, value.json.mayReferToFile {
                let step = value.members?.first { $0.value.json.mayReferToFile }?.name ?? "0"
                let example = "\(place.property).\(step)".quoted
                throw TidemarkError(
                    .invalidData, "\(place) has its files further in. Name one by its path, such as \(example).")
            }
            let kind = value["$file"] == nil ? "no reference to a file" : "a malformed reference"
            throw TidemarkError(
                .invalidData,
                "\(place) holds \(kind): \(value.description.excerpt). One has 64 hexadecimal digits as \"$file\", and a "
                    + "\"size\". Attach the file again.")
        }
        return try StoredFile(
            reference, in: container.store, referrer: container.store.read { $0.key(of: place.object) })
    }

    /// Follows a path such as `photos.0` into arrays and objects.
    private static func value(atPath path: String, in values: JSONValue) -> JSONValue? {
        path.split(separator: ".").reduce(values) { (value: JSONValue?, step) in
            guard let elements = value?.elements else { return value?[String(step)] }
            return Int(step).flatMap { elements.indices.contains($0) ? elements[$0] : nil }
        }
    }

    private func set(
        _ place: Place, to reference: FileReference, if precondition: Precondition?, in transaction: Transaction
    )
        throws -> Outcome
    {
        let before = try ObjectWriter(container).update(
            place.object, field: Field(name: Bytes(place.property), value: reference.json.json), if: precondition,
            in: transaction)
        return Outcome(reference: reference, isNew: FileReference(before) == nil)
    }
}

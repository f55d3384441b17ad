import TidemarkBase
import TidemarkHashing
import TidemarkMerge
import TidemarkModel

/// Seals values on their way into cells, and opens them on their way out.
///
/// A cell of a sealed attribute holds the sealed value, and its column the plain one. So merging and sync never need a key, and
/// queries never meet a sealed value.
package struct Sealer: Sendable {
    /// What the cell of a sealed attribute turns out to hold.
    enum Content {
        /// Null, or a value that was written without sealing.
        case unsealed
        case opened(Bytes, keyID: UInt32)
        /// This process lacks its key.
        case locked(keyID: UInt32)
        /// It was altered, or moved here from another place.
        case broken
    }

    let keyring: Keyring?

    package init(keyring: Keyring?) { self.keyring = keyring }

    package var hasKeyring: Bool { keyring != nil }

    // MARK: Opening

    func content(of json: Bytes, in property: Bytes, of object: ObjectKey) -> Content {
        guard let sealed = SealedValue(json: json) else { return SealedValue.mayBe(json) ? .broken : .unsealed }
        guard let box = Bytes(base64: sealed.base64), let keyID = SealingKey.id(in: box) else { return .broken }
        guard let keys = keyring?.keys else { return .locked(keyID: keyID) }
        let place = Self.place(of: property, in: object)
        guard let key = keys.last(where: { $0.id == keyID }) else {
            let namesWrongKey = keys.contains { $0.open(box, in: place) != nil }
            return namesWrongKey ? .broken : .locked(keyID: keyID)
        }
        guard let value = key.open(box, in: place), JSONScanner.isCanonical(value) else { return .broken }
        return .opened(value, keyID: keyID)
    }

    /// The plain value of any cell, or the cell's own if it does not open.
    package func shown(_ json: Bytes, in name: Bytes, of object: ObjectKey) -> Bytes {
        guard case .opened(let value, _) = content(of: json, in: name, of: object) else { return json }
        return value
    }

    /// The same cells as people should see them.
    package func shown(_ state: ObjectState, of object: ObjectKey) -> ObjectState {
        guard keyring != nil else { return state }
        var opened = state
        for (index, cell) in state.cells.enumerated() {
            opened.cells[index].value = shown(cell.value, in: cell.name, of: object)
        }
        return opened
    }

    /// The plain value of an earlier cell that is to be written again. It throws if that is sealed and does not open.
    func valueToWriteAgain(_ json: Bytes, in name: Bytes, of object: StoredObject) throws(TidemarkError) -> Bytes {
        guard let attribute = object.sealedAttribute(name) else { return json }
        switch content(of: json, in: name, of: object.key) {
        case .unsealed: return json
        case .opened(let value, _): return value
        case .locked(let keyID): throw refusal(of: attribute, in: object, because: lacking(keyID))
        case .broken:
            throw refusal(of: attribute, in: object, because: "the earlier value was altered, and does not open.")
        }
    }

    // MARK: Sealing

    /// Nil without a keyring. Null stays null.
    func sealed(_ value: Bytes, in property: Bytes, of object: ObjectKey, resealings: Int = 0) -> Bytes? {
        guard !value.isNull else { return value }
        guard let key = keyring?.newest else { return nil }
        var sealed = SealedValue(base64: key.seal(value, in: Self.place(of: property, in: object)).base64)
        sealed.resealings = resealings
        return sealed.json
    }

    /// The fields of a local write as their cells hold them. It throws for a value that it cannot seal, and for one that would
    /// replace what this process cannot read.
    func sealing(_ fields: [Field], of object: StoredObject) throws(TidemarkError) -> [Field] {
        guard object.entity?.hasSealedAttributes == true else { return fields }
        return try fields.map { field throws(TidemarkError) in
            guard let attribute = object.sealedAttribute(field.name) else { return field }
            if let stored = object.state[field.name]?.value,
                case .locked(let keyID) = content(of: stored, in: field.name, of: object.key)
            {
                throw refusal(of: attribute, in: object, because: lacking(keyID))
            }
            if field.value.mayReferToFile, !FileHash.all(in: field.value).isEmpty {
                let reason =
                    "it cannot refer to a file, since a hub must see that to keep the file. Use a file attribute."
                throw refusal(of: attribute, in: object, because: reason)
            }
            guard let value = sealed(field.value, in: field.name, of: object.key) else {
                throw refusal(of: attribute, in: object, because: lacking(nil))
            }
            return Field(name: field.name, value: value)
        }
    }

    /// Why a key is not at hand, and what to do.
    func lacking(_ keyID: UInt32?) -> String {
        guard let keyring, let keyID else {
            return "no keyring was given. Name one with --keyring, or give the container one."
        }
        return
            "\(keyring) lacks the key \(keyID.asKeyID). Copy the newest keyring from the device that wrote the value."
    }

    private func refusal(of attribute: Property, in object: StoredObject, because reason: String) -> TidemarkError {
        let failure = ValidationFailure(
            .sealed, object.objectID, property: attribute.name, "it is sealed, and \(reason)")
        return TidemarkError(.forbidden, failures: [failure])
    }

    /// What a value is bound to. These are original names, so a renaming changes nothing.
    private static func place(of property: Bytes, in object: ObjectKey) -> [UInt8] {
        var place = [UInt8](capacity: object.entity.count + object.id.count + property.count + 6)
        place.append(sized: object.entity)
        place.append(sized: object.id)
        place.append(sized: property)
        return place
    }
}

extension StoredObject {
    /// The attribute that a cell belongs to, if that is sealed.
    func sealedAttribute(_ name: Bytes) -> Property? {
        guard let entity, entity.hasSealedAttributes, let attribute = entity.property(originallyNamed: name) else {
            return nil
        }
        return attribute.isSealed ? attribute : nil
    }
}

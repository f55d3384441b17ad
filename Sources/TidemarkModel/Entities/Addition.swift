import TidemarkBase
import TidemarkMerge

/// An amount to add to a counter, which has been checked against the model.
package struct Addition: Sendable {
    /// Why nothing can be added. It goes on from the object and the property.
    package struct Refusal: Error {
        package let reason: String
    }

    /// As many digits as Swift's `Decimal` holds, on either side of the point.
    private static let maxDecimalDigits: Int = 38

    package let counter: Property
    package let amount: Amount

    /// `json` is a number, or a string that holds one.
    package init(_ json: Bytes, to name: Bytes, of entity: Entity?) throws(Refusal) {
        let property = entity?.property(named: name) ?? entity?.property(originallyNamed: name)
        guard let property, property.spec.merge == .counter else {
            let hint = property == nil ? name.string.suggestion(among: entity?.properties.map(\.name) ?? []) : ""
            let remedy = #"Declare it in the model as an integer or a decimal with "merge": "counter"."#
            throw Refusal(reason: "it is no counter. \(remedy)\(hint)")
        }
        guard let given = Amount(json: json), Self.fits(given) else {
            let digits = Self.maxDecimalDigits
            throw Refusal(reason: "\(json.string.excerpt) cannot be added. Give a number of up to \(digits) digits.")
        }
        guard let typed = property.columnType.read(given.json), let amount = Amount(json: typed.json) else {
            throw Refusal(reason: "\(given) cannot be added. Give \(property.columnType.expectation).")
        }
        counter = property
        self.amount = amount
    }

    /// For an amount that was checked when it was first added.
    package init(_ amount: Amount, to counter: Property) {
        self.counter = counter
        self.amount = amount
    }

    /// What the counter shows after the add, given the JSON that it shows now. Null counts as zero.
    package func applied(to json: Bytes) throws(Refusal) -> AttributeType.Value {
        guard let start = json.isNull ? .zero : Amount(json: json) else {
            throw Refusal(reason: "nothing can be added to \(json.string.excerpt). Set it to a number first.")
        }
        let sum = start + amount
        guard Self.fits(sum), let value = counter.reading(sum.json) else {
            throw Refusal(reason: "adding \(amount) would make \(sum), which it cannot hold. Add less, or set it.")
        }
        return value
    }

    private static func fits(_ amount: Amount) -> Bool { max(amount.wholeDigits, amount.places) <= maxDecimalDigits }
}

extension ObjectState {
    /// The JSON that an attribute shows before it is read as its type: its cell with any adds. Nil if it has neither.
    package func json(of attribute: Property) -> Bytes? {
        let stored = self[attribute.originalName]?.value
        let counter = Counter(attribute.originalName, in: self)
        guard counter.added != nil else { return stored }
        return counter.value(from: stored.map { attribute.reading($0)?.json ?? $0 })
    }
}

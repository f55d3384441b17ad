/// Why a value cannot be taken as its attribute's type. The reason goes on from the value: "is not a UUID."
package struct Misspelling: Error {
    package let reason: String

    package init(_ reason: String) { self.reason = reason }
}

/// How often something happened that a person should hear of, and the first case.
package struct Occurrences: Sendable {
    package private(set) var count: Int = 0
    package private(set) var example: String?

    package init() {}

    package mutating func note(_ description: @autoclosure () -> String) {
        count += 1
        if example == nil { example = description() }
    }
}

import TidemarkBase
import TidemarkProtocol

// The history as the commands and the socket give it.

extension LogPage.Entry {
    fileprivate var members: [(name: String, value: JSONValue)] {
        [("number", JSONValue(number)), ("by", JSONValue(orNull: author)), ("at", JSONValue(time.rfc3339))]
    }

    package var json: JSONValue {
        JSONValue(members: members + [("objects", JSONValue(objects)), ("carried", JSONValue(carried))])
    }
}

extension RecordedChange {
    package var json: JSONValue {
        JSONValue(
            members: entry.members + [("change", JSONValue(kind.rawValue)), ("values", values), ("replaced", replaced)])
    }
}

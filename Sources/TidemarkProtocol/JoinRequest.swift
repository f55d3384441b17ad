import TidemarkBase
import TidemarkOS

/// What a device posts to register a token of its own making. It may be repeated without using up anything.
///
/// It is plain JSON, since anyone may send it and nothing in it should inflate.
package struct JoinRequest: Equatable, Sendable {
    /// The last segment of its path.
    package static let operation: String = "join"
    package static let mediaType: String = "application/json"
    package static let maxBytes: Int = 2048
    /// It leaves the hub room to make the name unique.
    private static let maxNameBytes: Int = 100

    /// What `isValidName` asks for, in words for a person.
    package static let nameRule: String = "A device's name has 1 to \(maxNameBytes) bytes and no control characters."

    /// The invitation's secret.
    package let secret: Bytes
    package let token: String
    /// The name that the device would like.
    package let name: String

    package init(secret: Bytes, token: String, name: String) {
        self.secret = secret
        self.token = token
        self.name = name
    }

    package static func isValidName(_ name: String) -> Bool {
        (1...maxNameBytes).contains(name.utf8.count) && name.printable() == name
    }

    package static func path(space: String) -> String { "/v\(Wire.version)/spaces/\(space)/\(operation)" }

    package func encoded() -> Bytes {
        let body: JSONValue = [
            "secret": JSONValue(secret.base64.string), "token": JSONValue(token), "name": JSONValue(name),
        ]
        return body.json
    }

    package init(decoding body: Bytes) throws(Wire.Fault) {
        guard body.count <= Self.maxBytes, let fields = try? body.jsonFields() else { throw .foreign }
        let members = Header(fields: fields)
        secret = try members.required("secret") { $0.string.flatMap { Bytes(base64: Bytes($0)) } }
        token = try members.required("token") { $0.string.flatMap { TokenText.isWellFormed($0) ? $0 : nil } }
        name = try members.required("name") { $0.string.flatMap { Self.isValidName($0) ? $0 : nil } }
    }
}

/// What a hub answers once it has the token.
package struct JoinReply: Equatable, Sendable {
    /// The name that the token has on the hub.
    package let name: String

    package init(name: String) { self.name = name }

    package var json: JSONValue { ["joined": JSONValue(name)] }

    package init(decoding body: Bytes) throws(Wire.Fault) {
        guard let fields = try? body.jsonFields(), fields["joined"] != nil else { throw .foreign }
        name = Wire.excerpt(of: try Header(fields: fields).required("joined", \.string))
    }
}

/// The form of every token, whether a hub or a device makes it: a prefix and 256 random bits.
package enum TokenText {
    private static let prefix: String = "tm_"
    private static let digits: Int = 64

    package static func random() -> String {
        prefix + (0..<digits / 16).map { _ in Environment.system.random().hexadecimal }.joined()
    }

    static func isWellFormed(_ text: String) -> Bool {
        let rest = text.utf8.dropFirst(prefix.utf8.count)
        return text.hasPrefix(prefix) && rest.count == digits && rest.allSatisfy { $0.hexadecimalValue != nil }
    }
}

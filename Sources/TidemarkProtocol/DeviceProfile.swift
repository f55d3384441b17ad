import TidemarkBase

/// The part of a replica's report that rarely changes, and so is in few of its requests.
///
/// Its texts are short and safe to print, whatever was sent.
package struct DeviceProfile: Equatable, Sendable {
    private static let maxScalars: Int = 40

    /// The release of Tidemark that it runs.
    package let version: String
    /// The fingerprint of its store's model, if that has one.
    package let model: String?
    /// The id in its store's stamps.
    package let replica: String

    package init(version: String, model: String?, replica: String) {
        self.version = Self.shortened(version)
        self.model = model.map(Self.shortened)
        self.replica = Self.shortened(replica)
    }

    package var json: JSONValue { [JSONValue(version), JSONValue(orNull: model), JSONValue(replica)] }

    /// Reads what `json` wrote. A later release may add elements.
    package init?(json: JSONValue) {
        guard let parts = json.elements, parts.count >= 3 else { return nil }
        guard let version = parts[0].string, let replica = parts[2].string else { return nil }
        self.init(version: version, model: parts[1].string, replica: replica)
    }

    private static func shortened(_ text: String) -> String {
        String(Wire.excerpt(of: text).unicodeScalars.prefix(maxScalars))
    }
}

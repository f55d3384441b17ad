import TidemarkModel

/// A property as a program names it, perhaps of a related object.
enum PropertyName: Sendable {
    case path(AnyKeyPath & Sendable)
    /// Names with dots between them.
    case text(String)

    var description: String {
        switch self {
        case .path(let path): Probe.title(of: path)
        case .text(let text): text.quoted
        }
    }

    /// Throws if there is no such stored property.
    func operand(from start: PathWalk, undeclared: PathWalk.UndeclaredNames?) throws -> Operand {
        var walk = start
        switch self {
        case .path(let path):
            for name in try Probe.names(of: path) { try walk.step(name) }
        case .text(let text):
            for name in text.split(separator: ".") { try walk.step(String(name), undeclared: undeclared) }
        }
        return try walk.operand()
    }
}

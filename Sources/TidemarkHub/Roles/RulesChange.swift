import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkRoles

/// A replacement of a space's rules, which can say what it would do to each token before it is made.
package struct RulesChange {
    /// What changes for one token.
    package struct Effect {
        package let token: String
        package let role: String
        package let difference: RightsDifference
        /// The names that the new rules use and the token has no value for. Those rules match nothing for it.
        package let missingValues: [String]
    }

    private static let maxNames: Int = 5

    /// One for each token whose rights change, by name.
    package private(set) var effects: [Effect] = []
    /// Whether the space has these rules already.
    package let changesNothing: Bool

    private let book: RuleBook
    private let spaceName: String
    private let storage: any HubStorage

    /// Throws if the rules drop a role that a token has, or that a live invitation gives. Messages call them `name`.
    package init(to book: RuleBook, named name: String, in space: String, of storage: any HubStorage) throws {
        self.book = book
        self.storage = storage
        spaceName = space
        let earlier = try storage.read(space: space, Self.soundRules)?.book ?? RuleBook()
        changesNothing = earlier == book
        var orphans: [String: [String]] = [:]
        for grant in try storage.grants() where grant.space == space {
            guard let assignment = grant.assignment else { continue }
            guard let role = book.roles[assignment.role] else {
                orphans[assignment.role, default: []].append(grant.name)
                continue
            }
            let difference = RightsDifference(for: assignment, from: earlier.roles[assignment.role], to: role)
            guard !difference.isEmpty else { continue }
            let missing = role.variables.subtracting(assignment.values.keys).sorted()
            effects.append(
                Effect(token: grant.name, role: assignment.role, difference: difference, missingValues: missing))
        }
        var promised: [String: [String]] = [:]
        let now = Environment.system.now()
        for invitation in try storage.invitations()
        where invitation.space == space && invitation.state(at: now) == .live {
            guard let role = invitation.access.assignment?.role, book.roles[role] == nil else { continue }
            promised[role, default: []].append(invitation.id)
        }
        let faults = Self.faults(aboutTokens: orphans) + Self.faults(aboutInvitations: promised)
        guard faults.isEmpty else { throw RuleBook.error(for: faults, name: name) }
    }

    /// Stores the rules and indexes the space for them, in one transaction. Every device whose rights change hears of it.
    package func apply(environment: Environment = .system) throws {
        try storage.write(space: spaceName) { space in
            let earlier = Self.soundRules(of: space)
            guard earlier?.book != book else { return }
            let rules = SpaceRules(book, after: earlier, revision: Int(environment.random() >> 12))
            try Self.index(space, by: Facets(rules.facets.all.subtracting(earlier?.facets.all ?? [])))
            try space.setRules(rules.stored)
        }
    }

    /// Damaged rules count as none here, since applying rules is how they are mended.
    private static func soundRules(of space: any SpaceReader) -> SpaceRules? {
        space.storedRules.flatMap { try? SpaceRules(stored: $0) }
    }

    /// The rows of a facet that is no longer used stay right, and go with their versions. So only new facets take work.
    private static func index(_ space: any SpaceWriter, by facets: Facets) throws {
        guard !facets.all.isEmpty else { return }
        var index = IndexWriter(of: facets, in: space)
        try space.scanEntries(0...space.head.position, skippingDisplaced: true) { key, entry in
            try index.add(key, ObjectState(stored: space.state(of: entry), of: key), at: entry.position)
            return true
        }
        try index.flush()
    }

    private static func faults(aboutTokens namesByRole: [String: [String]]) -> [String] {
        namesByRole.sorted { $0.key < $1.key }.map { role, names in
            "roles: \(role.quoted) is missing, and is the role of \(listing(names)). "
                + "Keep it, or first change or revoke those tokens."
        }
    }

    private static func faults(aboutInvitations idsByRole: [String: [String]]) -> [String] {
        idsByRole.sorted { $0.key < $1.key }.map { role, ids in
            "roles: \(role.quoted) is missing, and is given by \(ids.count.counting("live invitation")): \(listing(ids)). "
                + "Keep it, or first run 'tidemark hub invite revoke ID'."
        }
    }

    private static func listing(_ names: [String]) -> String {
        let first = names.prefix(maxNames).map(\.quoted).joined(separator: ", ")
        return names.count > maxNames ? "\(first) and \((names.count - maxNames).grouped) more" : first
    }
}

extension HubStorage {
    /// Nil if the space has no rules.
    package func rules(ofSpace name: String) throws -> SpaceRules? {
        try read(space: name) { space in try space.storedRules.map(SpaceRules.init(stored:)) }
    }

    /// The cells of the object that holds a space's published model, or nil if it has none.
    package func publishedModel(ofSpace name: String) throws -> ObjectState? {
        try read(space: name) { space in
            guard let entry = try space.entries(of: [.publishedModel])[0].last else { return nil }
            return try ObjectState(stored: space.state(of: entry), of: .publishedModel)
        }
    }
}

import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkOS
import TidemarkProtocol
import TidemarkSync

extension Command {
    static let hubInvite: Command = Command(
        name: "hub invite", summary: "Make an invitation for 'tidemark join', and print it this once.",
        options: [.data, .url, .invitedSpace, .role, .set, .readOnly, .uses, .invitationExpires, .invitedAuthority],
        details: "The line holds the address, the space, a secret and any certificates. The hub keeps only a hash.",
        examples: [
            "tidemark hub invite --url https://hub.example --data hub.db > invitation",
            "tidemark hub invite --url https://hub.example --role till --set shop=north --uses 20 --data hub.db",
        ]
    ) { invocation in
        var terms = try invocation.invitationTerms()
        let storage = try invocation.hubStorage(creating: true)
        terms.access = try storage.spelled(terms.access, inSpace: terms.space)
        let (invitation, code) = try storage.invite(on: terms)
        do {
            try Console.print(code.text)
        } catch {
            // Nobody saw it, so it would only keep its role in the rules.
            try storage.revokeInvitation(hash: invitation.hash, at: Environment.system.now())
            throw error
        }
        let devices = invitation.uses.counting("device")
        Console.notice("The invitation \(invitation.id) is for \(devices), until \(invitation.expires.rfc3339).")
    }

    static let hubInviteList: Command = Command(
        name: "hub invite list", summary: "List the invitations, the oldest first.",
        options: [.data, .selectedSpace, .json], examples: ["tidemark hub invite list --data hub.db"]
    ) { invocation in
        let invitations = try invocation.selectedInvitations(in: invocation.hubStorage())
        let now = Environment.system.now()
        if try invocation.isSet(.json) {
            return try Console.print(json: JSONValue(invitations.map { $0.json(at: now) }))
        }
        guard !invitations.isEmpty else { return Console.notice("There are no invitations.") }
        try Console.print(Help.columns(invitations.map { ($0.id, $0.text(at: now)) }, indent: ""))
    }

    static let hubInviteRevoke: Command = Command(
        name: "hub invite revoke", summary: "Make an invitation useless.", operands: "ID|CODE|-", operandCount: 1...1,
        options: [.data, .selectedSpace], details: "The devices that have joined with it keep their tokens.",
        examples: ["tidemark hub invite revoke 3f9c2a71d04e --data hub.db"]
    ) { invocation in
        let storage = try invocation.hubStorage()
        let invitation = try invocation.namedInvitation(in: storage)
        try storage.revokeInvitation(hash: invitation.hash, at: Environment.system.now())
    }
}

extension Invitation {
    /// All about it but its id, in one line.
    fileprivate func text(at now: Instant) -> String {
        let parts = [
            state(at: now).rawValue, access.name, access.assignment?.valuesText ?? "", "space " + space,
            "used \(used.grouped) of \(uses.grouped)", "made " + created.rfc3339, "expires " + expires.rfc3339,
        ]
        return parts.filter { !$0.isEmpty }.joined(separator: ", ")
    }

    fileprivate func json(at now: Instant) -> JSONValue {
        [
            "id": JSONValue(id), "state": JSONValue(state(at: now).rawValue), "space": JSONValue(space),
            "role": JSONValue(access.name), "values": access.assignment?.valuesJSON ?? [:], "uses": JSONValue(uses),
            "used": JSONValue(used), "created": JSONValue(created.rfc3339), "expires": JSONValue(expires.rfc3339),
        ]
    }
}

extension Invocation {
    private static let maxPEMBytes: Int = 1 << 20

    fileprivate func invitationTerms() throws -> InvitationTerms {
        let url = try required(.url)
        try blaming(.url) { try SyncConfiguration(hub: url).check() }
        var terms = InvitationTerms(hub: url, space: self[.invitedSpace] ?? "default")
        terms.access = try access()
        terms.lifetime = try age(.invitationExpires)
        let uses = try parsed(.uses, as: "a number from 1 to \(Invitation.maxUses.grouped)") { text in
            Int(text).flatMap { (1...Invitation.maxUses).contains($0) ? $0 : nil }
        }
        if let uses { terms.uses = uses }
        if let path = self[.invitedAuthority] {
            terms.certificates = try blaming(.invitedAuthority) { try Self.certificates(inFile: path) }
        }
        return terms
    }

    private static func certificates(inFile path: String) throws -> [Bytes] {
        let text: Bytes
        do {
            text = try File(path: path).readAll(limit: maxPEMBytes)
        } catch {
            throw error.explained(.usage, "\(path.printable()) cannot be read", remedy: "Check the path and its mode.")
        }
        let remedy = "Name a PEM file with the hub's certificate, or that of the authority that signed it."
        guard let certificates = PEM.certificates(in: text), !certificates.isEmpty else {
            throw TidemarkError(.usage, "\(path.printable()) holds no certificate, or a broken one. \(remedy)")
        }
        guard certificates.reduce(0, { $0 + $1.count }) <= InvitationCode.maxCertificateBytes else {
            let limit = InvitationCode.maxCertificateBytes >> 10
            throw TidemarkError(.usage, "\(path.printable()) holds more than \(limit) KiB of certificates. \(remedy)")
        }
        return certificates
    }

    fileprivate func selectedInvitations(in storage: any HubStorage) throws -> [Invitation] {
        let space = self[.selectedSpace]
        return try storage.invitations().filter { space == nil || $0.space == space }
    }

    fileprivate func namedInvitation(in storage: any HubStorage) throws -> Invitation {
        let word = operands[0]
        let isCode = word == "-" || InvitationCode.resembles(word)
        let hash = try isCode ? InvitationCode.hash(ofSecret: invitationCode().secret) : nil
        let found = try selectedInvitations(in: storage).first { $0.hash == hash || $0.id == word }
        guard let found else {
            let cause = isCode ? "This hub does not know that invitation." : "There is no invitation \(word.quoted)."
            throw TidemarkError(.notFound, "\(cause) See 'tidemark hub invite list'.")
        }
        return found
    }
}

extension Option {
    fileprivate static let url: Option = Option("url", "URL", "The address at which devices reach the hub.")
    fileprivate static let invitedSpace: Option = Option(
        "space", "NAME", "The space that it is for ('default').", isSetting: true)
    fileprivate static let selectedSpace: Option = Option("space", "NAME", "Only the invitations to this space.")
    fileprivate static let uses: Option = Option("uses", "N", "How many devices may join with it (1).")
    fileprivate static let invitationExpires: Option = Option(
        "expires", "AGE", "For how long it works (7d). The tokens that it gives do not expire.")
    fileprivate static let invitedAuthority: Option = Option(
        "ca-file", "FILE", "PEM certificates for the devices to trust in place of the system's.")
}

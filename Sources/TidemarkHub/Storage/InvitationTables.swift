import TidemarkBase

/// A device that asks to join.
package struct Applicant: Sendable {
    /// The hash of its invitation's secret.
    let invitation: Bytes
    let space: String
    /// The hash of the token that it has made.
    let token: Bytes
    /// The name that it would like.
    let name: String

    /// The names to try, in order. A suffix from the token takes one step however many machines share a host name.
    fileprivate var possibleNames: [String] { [name] + [3, 12].map { "\(name)-\(token.prefix($0).hexadecimal)" } }
}

/// The name of an applicant's token, with the invitation that it has used, unless it was registered before.
package typealias Redemption = (name: String, usedInvitation: Invitation?)

extension FleetTables {
    package func addInvitation(_ invitation: Invitation) throws -> Bool {
        let isLive = "revoked IS NULL AND used < uses AND expires > $1"
        let forgetting = """
            DELETE FROM tidemark_invitations WHERE NOT (\(isLive)) AND hash NOT IN (
                SELECT hash FROM tidemark_invitations WHERE NOT (\(isLive))
                ORDER BY created DESC LIMIT \(Invitation.maxEnded))
            """
        let now = SQLValue.integer(invitation.created.microseconds)
        let values: [SQLValue] = [
            .blob(invitation.hash), SQLValue(invitation.space), SQLValue(invitation.access.storedName),
            .textOrNull(invitation.access.assignment?.json.description), now, .integer(invitation.expires.microseconds),
            .integer(invitation.uses),
        ]
        return try writing(isDurable: true, announcing: nil) { run in
            _ = try run(forgetting, [now])
            let live = try run("SELECT count(*) FROM tidemark_invitations WHERE \(isLive)", [now]).first?[0].integer
            guard live ?? 0 < Invitation.maxLive else { return false }
            _ = try run("INSERT INTO tidemark_invitations VALUES ($1, $2, $3, $4, $5, $6, $7, 0, NULL)", values)
            return true
        }
    }

    package func invitations() throws -> [Invitation] {
        try rows(ifThereIs: "tidemark_invitations", "SELECT * FROM tidemark_invitations ORDER BY created, hash")
            .map(Self.invitation)
    }

    package func invitationHashes() throws -> [Bytes] {
        try rows(ifThereIs: "tidemark_invitations", "SELECT hash FROM tidemark_invitations").compactMap(\.[0].bytes)
    }

    package func revokeInvitation(hash: Bytes, at now: Instant) throws {
        let sql = "UPDATE tidemark_invitations SET revoked = $1 WHERE hash = $2 AND revoked IS NULL"
        try writing(isDurable: true, announcing: nil) { run in
            _ = try run(sql, [.integer(now.microseconds), .blob(hash)])
        }
    }

    package func redeem(_ applicant: Applicant, at now: Instant) throws -> Redemption {
        let key: [SQLValue] = [.blob(applicant.invitation), SQLValue(applicant.space)]
        let isWanted = "hash = $1 AND space = $2"
        // A refusal or a repetition takes no lock.
        let found = try rows(
            ifThereIs: "tidemark_invitations", "SELECT * FROM tidemark_invitations WHERE \(isWanted)", key)
        if let name = try reading({ try Self.registeredName(of: applicant, $0) }) { return (name, nil) }
        _ = try Self.liveInvitation(in: found, at: now)

        return try writing(isDurable: true, announcing: nil) { run in
            // This locks the row, so that the processes of a hub take turns with one invitation.
            let locked = try run("UPDATE tidemark_invitations SET used = used WHERE \(isWanted) RETURNING *", key)
            if let name = try Self.registeredName(of: applicant, run) { return (name, nil) }
            let invitation = try Self.liveInvitation(in: locked, at: now)
            _ = try run("UPDATE tidemark_invitations SET used = used + 1 WHERE \(isWanted)", key)
            for name in applicant.possibleNames {
                let grant = Grant(
                    name: name, hash: applicant.token, space: invitation.space, access: invitation.access,
                    created: now.wholeSeconds, tellsRights: true)
                if try Self.insert(grant, run) { return (name, invitation) }
            }
            throw HubRefusal(code: .malformedMessage, detail: "That token cannot be registered. Make another.")
        }
    }

    /// The name that the applicant's token has in its space already. It throws if the token was revoked.
    private static func registeredName(of applicant: Applicant, _ run: Run) throws -> String? {
        let key: [SQLValue] = [.blob(applicant.token), SQLValue(applicant.space)]
        if let row = try run("SELECT name FROM tidemark_tokens WHERE hash = $1 AND space = $2", key).first {
            return row[0].string
        }
        guard try hasTable("tidemark_revoked", run) else { return nil }
        let isRevoked = try !run("SELECT 1 FROM tidemark_revoked WHERE hash = $1", [.blob(applicant.token)]).isEmpty
        guard isRevoked else { return nil }
        throw HubRefusal(code: .revokedToken, detail: "The token that this device got by that invitation was revoked.")
    }

    private static func liveInvitation(in rows: [[SQLValue]], at now: Instant) throws -> Invitation {
        guard let row = rows.first else {
            let detail = "This hub does not know the invitation. It may be another hub's, or have ended long ago."
            throw HubRefusal(code: .unknownInvitation, detail: detail)
        }
        let invitation = try invitation(in: row)
        if let refusal = invitation.refusal(at: now) { throw refusal }
        return invitation
    }

    private static func invitation(in row: [SQLValue]) throws -> Invitation {
        guard let hash = row[0].bytes,
            let space = row[1].string,
            let access = Access(stored: row[2].string, assignment: row[3].bytes),
            let created = row[4].instant,
            let expires = row[5].instant,
            let uses = row[6].integer,
            let used = row[7].integer
        else {
            throw TidemarkError(.store, "The hub's list of invitations is damaged. Restore the hub from a backup.")
        }
        return Invitation(
            hash: hash, space: space, access: access, created: created, expires: expires, uses: uses, used: used,
            revoked: row[8].instant)
    }
}

import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkRoles
import TidemarkSQLite

@testable import TidemarkHub

@Suite struct InvitationCodeTests {
    private let code = InvitationCode(
        hub: "https://hub.example/tidemark", space: "north", secret: Bytes(Array(224...255)),
        certificates: [Bytes(Array(0...200)), "second"])

    @Test func spacesAndLineBreaksDoNoHarm() throws {
        let letters = Array(code.text)
        let lines = stride(from: 0, to: letters.count, by: 72).map { String(letters[$0...].prefix(72)) }
        for separator in ["", "\n", "\r\n", " ", "\r\n\t ", "\u{A0}"] {
            let text = "\u{FEFF} " + lines.joined(separator: separator) + "\r\n"
            #expect(try InvitationCode(parsing: Bytes(text)) == code)
        }
    }

    @Test func aCutOrAChangedLetterIsFoundAnywhere() {
        let letters = Array(code.text)
        // The last letter has bits that are not used.
        for index in "tmi1_".count..<letters.count - 1 {
            var changed = letters
            changed[index] = letters[index] == "A" ? "B" : "A"
            for text in [String(letters[...index]), String(changed)] {
                #expect(failure { _ = try InvitationCode(parsing: Bytes(text)) }.contains("cut short or altered"))
            }
        }
    }

    @Test func otherTextIsRefusedAndNeverQuoted() {
        #expect(failure { _ = try InvitationCode(parsing: " \n") }.contains("is empty"))
        let message = failure { _ = try InvitationCode(parsing: "tm_secret") }
        #expect(message.contains("no invitation") && !message.contains("secret"))
    }

    @Test func onlyCertificatesAreTakenFromAPEMFile() {
        let key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
        let text = key + PEM.text(of: code.certificates).replacing("\n", with: "\r\n")
        #expect(PEM.certificates(in: Bytes(text)) == code.certificates)
        #expect(PEM.certificates(in: Bytes(String(text.dropLast(10)))) == nil)
    }

    @Test func aJoinMessageIsChecked() throws {
        let request = JoinRequest(secret: code.secret, token: TokenText.random(), name: "till")
        #expect(try JoinRequest(decoding: request.encoded()) == request)
        for (token, name) in [("tm_weak", "till"), (request.token, "a\u{1B}[2J"), (request.token, "")] {
            let body = JoinRequest(secret: code.secret, token: token, name: name).encoded()
            #expect(throws: Wire.Fault.self) { try JoinRequest(decoding: body) }
        }
    }

    @Test func refusalsAreLimitedAndNeverHoldUpALiveInvitation() {
        let limiter = JoinLimiter()
        var lookups = 0
        func admits(_ hash: Bytes, at now: Double, refusing code: HubProblem.Code) -> Bool {
            let isAdmitted = limiter.admits(hash, at: now) {
                lookups += 1
                return ["live", "spent"]
            }
            if isAdmitted { limiter.note(code, of: hash, at: now) }
            return isAdmitted
        }
        #expect((0..<1000).count { admits(Bytes("guess \($0)"), at: 0, refusing: .unknownInvitation) } == 20)
        #expect((0..<1000).count { _ in admits("spent", at: 0, refusing: .spentInvitation) } == 20)
        #expect((0..<1000).allSatisfy { _ in admits("live", at: 0, refusing: .revokedToken) })
        #expect((0..<1000).count { admits(Bytes("guess \($0)"), at: 5, refusing: .unknownInvitation) } == 5)
        #expect(lookups == 2)
    }
}

@Suite(.serialized) struct InvitationStorageTests {
    typealias Kind = StorageContractTests.Kind
    typealias Backend = StorageContractTests.Backend

    private func invite(uses: Int = 1, access: Access = .readOnly, in storage: any HubStorage) throws -> Invitation {
        var terms = InvitationTerms(hub: "http://127.0.0.1:1", space: "s")
        terms.uses = uses
        terms.access = access
        return try storage.invite(on: terms).invitation
    }

    /// Returns the token's name, or the code of the refusal.
    private func redeem(
        _ invitation: Bytes, token: String, space: String = "s", at now: Instant = Environment.system.now(),
        in storage: any HubStorage
    ) -> String {
        let applicant = Applicant(invitation: invitation, space: space, token: Grant.hash(of: token), name: "till")
        do {
            return try storage.redeem(applicant, at: now).name
        } catch {
            return (error as? HubRefusal)?.code.rawValue ?? "\(error)"
        }
    }

    @Test(arguments: Kind.allCases)
    func eachRefusalHasItsCodeAndABackupKeepsThemAll(_ kind: Kind) throws {
        let backend = try Backend(kind)
        let storage = backend.first
        let once = try invite(in: storage)
        let live = try invite(uses: 5, in: storage)
        let revoked = try invite(in: storage)
        try storage.revokeInvitation(hash: revoked.hash, at: Environment.system.now())
        #expect(redeem(once.hash, token: "a", in: storage) == "till")
        let second = redeem(live.hash, token: "b", in: storage)
        #expect(second.hasPrefix("till-"))
        #expect(try storage.revokeToken(named: second))

        try storage.backUp(to: backend.scratch.path("copy.db"), replacing: false)
        let copy = try SQLiteStorage(path: backend.scratch.path("copy.db"))
        #expect(try copy.invitations() == storage.invitations())
        for storage in [backend.second, copy] {
            #expect(redeem(once.hash, token: "a", at: once.expires, in: storage) == "till")
            #expect(redeem(once.hash, token: "c", in: storage) == "spentInvitation")
            #expect(redeem(live.hash, token: "c", at: live.expires, in: storage) == "expiredInvitation")
            #expect(redeem(revoked.hash, token: "c", in: storage) == "revokedInvitation")
            #expect(redeem("wrong", token: "c", in: storage) == "unknownInvitation")
            #expect(redeem(live.hash, token: "c", space: "other", in: storage) == "unknownInvitation")
            #expect(redeem(live.hash, token: "b", in: storage) == "revokedToken")
            #expect(try storage.invitations().map(\.used).sorted() == [0, 1, 1])
            #expect(try storage.grants().map(\.access) == [.readOnly])
        }
    }

    @Test(arguments: Kind.allCases)
    func devicesThatJoinAtOnceTakeOneUseEach(_ kind: Kind) throws {
        let backend = try Backend(kind)
        let invitation = try invite(uses: 10, in: backend.first)
        let answers = Locked<[String]>([])
        // Each token is offered to both processes.
        let workers = (0..<30).map { number in
            Worker(name: "device") {
                let storage = number % 2 == 0 ? backend.first : backend.second
                let answer = redeem(invitation.hash, token: "token \(number / 2)", in: storage)
                answers.with { $0.append(answer) }
            }
        }
        for worker in workers { worker.join(seconds: .infinity) }
        let names = try backend.first.grants().map(\.name)
        #expect(names.count == 10)
        #expect(answers.current.sorted() == (names + names + Array(repeating: "spentInvitation", count: 10)).sorted())
    }

    @Test(arguments: Kind.allCases)
    func rulesKeepARoleThatALiveInvitationGives(_ kind: Kind) throws {
        let backend = try Backend(kind)
        func apply(role: String) throws {
            let book = try RuleBook(text: Bytes(#"{"roles": {"\#(role)": {"Sale": {}}}}"#), name: "rules")
            try RulesChange(to: book, named: "rules", in: "s", of: backend.first).apply()
        }
        try apply(role: "till")
        let invitation = try invite(access: .role(Assignment(role: "till")), in: backend.first)
        #expect(failure { try apply(role: "other") }.contains(invitation.id))
        try backend.first.revokeInvitation(hash: invitation.hash, at: Environment.system.now())
        try apply(role: "other")
        #expect(failure { _ = try invite(access: invitation.access, in: backend.first) }.contains("no role"))
    }

    @Test func endedInvitationsAndRevokedTokensAreBounded() throws {
        let storage = try SQLiteStorage(path: nil)
        let live = try invite(in: storage)
        for number in 0..<1005 {
            try storage.revokeInvitation(hash: invite(in: storage).hash, at: Environment.system.now())
            _ = try storage.issueToken(named: "t\(number)", space: "s", access: .readWrite)
            _ = try storage.revokeToken(named: "t\(number)")
        }
        _ = try invite(in: storage)
        #expect(try storage.invitations().count == 1002 && storage.invitations().contains(live))
        #expect(try Set(storage.fleet().devices.map(\.grant.name)) == Set((5..<1005).map { "t\($0)" }))
    }

    @Test func aHubOfFormatOneHasNoneUntilItCanUpgrade() throws {
        let scratch = try Scratch()
        let path = scratch.path("hub.db")
        try FileManager.default.copyItem(atPath: Scratch.project + "/Tests/TidemarkTests/Golden/1/hub.db", toPath: path)
        let otherWriter = try LockFile(database: path)
        try #require(try otherWriter.take(.writer))
        let storage = try SQLiteStorage(path: path)
        #expect(try storage.invitations().isEmpty && storage.revokedGrant(forHash: "none") == nil)
        #expect(redeem("wrong", token: "a", in: storage) == "unknownInvitation")
        #expect(try FleetStatus(of: storage, space: nil, now: Environment.system.now()).devices.count == 1)
        otherWriter.release(.writer)
    }
}

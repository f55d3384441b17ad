import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol

extension Invocation {
    /// The invitation that the operands spell, or that standard input holds if they are `-`.
    func invitationCode() throws -> InvitationCode {
        // A shell splits a code that was pasted with spaces or line breaks in it.
        guard operands == ["-"] else { return try InvitationCode(parsing: Bytes(operands.joined())) }
        if File.standardInput.isTerminal { Console.notice("Paste the invitation, then press Enter and Ctrl-D.") }
        let text: Bytes
        do {
            text = try File.standardInput.read(upTo: InvitationCode.maxTextBytes + 1)
        } catch {
            throw error.explained(.invalidData, "The invitation cannot be read", remedy: "Check the standard input.")
        }
        return try InvitationCode(parsing: text)
    }
}

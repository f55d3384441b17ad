// The fuzz targets of roles: the rules file, invitations, and a hub's answers to a role.
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// Rules that are taken print as a file that gives the same rules, and as rights that a device reads.
func rules(_ input: Bytes) throws {
    guard let book = try? RuleBook(text: input, name: "input") else { return }
    let again = try RuleBook(text: book.json.json, name: "output")
    precondition(again == book)
    for (name, role) in book.roles {
        let rights = Rights(Assignment(role: name, values: ["shop": ["north"]]), rules: role, revision: 1)
        precondition(Rights.decoding(rights.json)?.version == rights.version)
        _ = RightsDifference(for: Assignment(role: name), from: nil, to: role)
    }
}

/// What is taken as an invitation or as a request to join is written again as the same.
func invitation(_ input: Bytes) throws {
    if let code = try? InvitationCode(parsing: input) {
        let again = try InvitationCode(parsing: Bytes(code.text))
        precondition(again.text == code.text)
    }
    if let request = try? JoinRequest(decoding: input) {
        let again = try JoinRequest(decoding: request.encoded())
        precondition(again.encoded() == request.encoded())
    }
    // The checksum keeps a fuzzer from the parts of a code, so the input is also tried as one of them.
    _ = try? InvitationCode(
        parsing: Bytes(InvitationCode(hub: input.string, space: "s", secret: input, certificates: [input]).text))
}

private let secret: Bytes = "only-for-the-south"

/// The input is a header, a zero byte and objects. Whatever a till sends so, it must not learn or change a sale of the south.
func pushWithRole(_ input: Bytes) throws {
    let hub = Hub(storage: try SQLiteStorage(path: nil))
    let file: Bytes =
        #"{"roles": {"till": {"E": {"where": {"p": "$shop"}, "keep": {"t": "1d"}, "create": true, "write": true}}}}"#
    try RulesChange(to: RuleBook(text: file, name: ""), named: "", in: "s", of: hub.storage).apply()
    let hidden = ObjectKey(entity: "E", id: "s")
    let state = ObjectState(creating: [Field(name: "p", value: secret.jsonString)], at: Stamp(time: 1, replica: 1))
    var objects: [UInt8] = []
    objects.append(object: hidden, encodedState: state.encoded)
    var first = HubRequest(.push, cursor: 0, checkpoints: [])
    first.objects = Bytes(objects)
    _ = try hub.answer(first, space: "s")

    let access = Access.role(Assignment(role: "till", values: ["shop": ["b"]]))
    _ = try hub.storage.issueToken(named: "till", space: "s", access: access)
    let grant = try hub.storage.grant(named: "till")
    let rights = try hub.answer(HubRequest(.wait, cursor: 0, checkpoints: []), space: "s", grant: grant).rights
    guard let end = input.offset(of: 0) else { return }
    let body = try Wire.pack(header: JSONValue(canonical: input.slice(0..<end)), objects: input.slice(from: end + 1))
    for operation: HubRequest.Operation in [.push, .pull, .digest, .wait] {
        guard var request = try? HubRequest(operation, decoding: body) else { continue }
        request.capabilities.insert(.roles)
        request.scope.rightsVersion = rights?.version
        do {
            let reply = try HubReply(decoding: hub.answer(request, space: "s", grant: grant).encoded())
            _ = try WireObject.all(in: reply.objects)
            precondition(!reply.objects.contains(run: secret) || input.contains(run: secret))
        } catch Wire.Fault.malformed where operation != .pull {}
    }
    let all = try WireObject.all(in: hub.answer(HubRequest(.pull, cursor: 0, checkpoints: []), space: "s").objects)
    precondition(all.first { $0.key == hidden }?.encodedState == state.encoded)
}

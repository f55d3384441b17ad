import TidemarkBase

/// Which devices the fleet page lists, as its address says. An empty text selects all.
struct FleetFilter {
    /// The choices of state, by their values in the address.
    static let states: [(value: String, label: String)] =
        FleetDevice.State.allCases.map { ($0.rawValue, label(of: $0)) }
        + FleetDevice.Trouble.allCases.map { ($0.rawValue, label(of: $0)) }

    let role: String
    let state: String
    /// Each of its words must occur in something that is shown of the device, in either case.
    let text: String
    /// From 1.
    let page: Int

    init(query: [(name: String, value: String)]) {
        func value(_ name: String) -> String {
            String((query.last { $0.name == name }?.value ?? "").unicodeScalars.prefix(200)).trimmed
        }
        role = value("role")
        state = value("state")
        text = value("q")
        page = max(Int(value("page")) ?? 1, 1)
    }

    var selectsAll: Bool { role.isEmpty && state.isEmpty && text.isEmpty }

    func select(from devices: [FleetDevice]) -> [FleetDevice] {
        let words = text.lowercased().split(separator: " ").map { Bytes(String($0)) }
        return devices.filter { device in
            guard role.isEmpty || role == device.grant.access.name, hasState(device) else { return false }
            if words.isEmpty { return true }
            let searched = Self.searchedText(of: device)
            return words.allSatisfy(searched.contains(run:))
        }
    }

    /// The relative address of one page of this selection.
    func address(ofPage page: Int) -> String {
        let parameters = [("q", text), ("role", role), ("state", state), ("page", String(page))]
        return "?" + parameters.filter { !$1.isEmpty }.map { "\($0)=\(Self.escaped($1))" }.joined(separator: "&")
    }

    private func hasState(_ device: FleetDevice) -> Bool {
        if let trouble = FleetDevice.Trouble(rawValue: state) { return device.has(trouble) }
        return state.isEmpty || state == device.state.rawValue
    }

    private static func searchedText(of device: FleetDevice) -> Bytes {
        let profile = device.details.profile
        let known = [device.grant.assignment?.valuesText, profile?.version, profile?.model, profile?.replica]
        let parts = [device.name, device.space, device.grant.access.name] + device.troubles + known.compactMap { $0 }
        return Bytes(parts.joined(separator: " ").lowercased())
    }

    private static func escaped(_ text: String) -> String {
        text.utf8.map { byte in
            let character = Character(Unicode.Scalar(byte))
            let isPlain = character.isASCII && (character.isLetter || character.isNumber)
            return isPlain ? String(character) : "%" + [byte].hexadecimal
        }.joined()
    }

    private static func label(of state: FleetDevice.State) -> String {
        switch state {
        case .well: "Well"
        case .troubled: "In trouble"
        case .revoked: "Revoked"
        }
    }

    private static func label(of trouble: FleetDevice.Trouble) -> String {
        switch trouble {
        case .expired: "Token expired"
        case .unknownRole: "Role missing"
        case .blocked: "Blocked"
        case .refusals: "Refused objects"
        case .shared: "Token shared"
        case .silent: "Silent"
        case .behind: "Far behind"
        case .clock: "Clock wrong"
        case .conflicts: "Conflicts"
        case .neverSeen: "Never seen"
        }
    }
}

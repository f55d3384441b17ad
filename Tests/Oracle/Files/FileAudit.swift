/// Follows which files the hub and each device have, and requires that none goes while it is needed. A file is its hash.
package struct FileAudit {
    /// What one party has at one moment.
    package struct View {
        package enum Kind: Equatable {
            case hub(historyDays: Int)
            case store
            /// A store that fetches on demand, and may drop what the hub has.
            case cache
        }

        package let kind: Kind
        package let files: Set<String>
        /// What its objects refer to, the deleted ones too.
        package let referred: Set<String>
        /// What its conflict list refers to.
        package let listed: Set<String>
        package let seconds: Int

        package init(kind: Kind, files: Set<String>, referred: Set<String>, listed: Set<String>, seconds: Int) {
            self.kind = kind
            self.files = files
            self.referred = referred
            self.listed = listed
            self.seconds = seconds
        }
    }

    private static let day: Int = 86_400

    /// Whether every clock is right and nothing has been put back, so that the day's grace can be timed.
    package var isCalm: Bool = true

    private var views: [String: View] = [:]
    /// By party and file, when it was last seen to be referred to.
    private var lastReferred: [String: [String: Int]] = [:]
    private var everOnHub: Set<String> = []
    /// The files of which a restore has taken a copy that may have been relied on.
    private var endangered: Set<String> = []
    /// By party, the files that it has dropped with good reason, such as an erasure, and that no hub has had.
    private var droppedUnsent: [String: Set<String>] = [:]
    /// The files that a device has come to refer to without having their bytes.
    private var referredBlindly: Set<String> = []
    private var filesByObject: [String: Set<String>] = [:]
    private var deletedObjects: Set<String> = []

    package init() {}

    /// The hashes in some texts of JSON.
    package static func hashes(in texts: [String]) -> Set<String> {
        Set(texts.flatMap { $0.split(separator: "\"") }.filter { $0.utf8.count == 64 }.map(String.init))
    }

    package mutating func noteReference(to hash: String, from object: String, hasBytes: Bool) {
        filesByObject[object, default: []].insert(hash)
        if !hasBytes { referredBlindly.insert(hash) }
    }

    /// A deleted object may come to be erased, and then its files go at once.
    package mutating func noteDelete(of object: String) { deletedObjects.insert(object) }

    package mutating func noteRestore(of party: String, to view: View) {
        endangered.formUnion(views[party]?.files.subtracting(view.files) ?? [])
        // What comes back may refer to files that have rightly gone since.
        endangered.formUnion(view.referred.subtracting(view.files))
        // The restore may throw away the write for which the only copy went, before the hub has heard of that write.
        endangered.formUnion(droppedUnsent[party] ?? [])
        views[party] = view
    }

    /// Takes what a party has now, and requires a reason for each file that it has lost since the last look.
    package mutating func observe(_ view: View, of party: String) throws {
        for hash in views[party]?.files.subtracting(view.files) ?? [] {
            try requireReason(toDrop: hash, from: view, of: party)
            if !everOnHub.contains(hash) { droppedUnsent[party, default: []].insert(hash) }
        }
        for hash in view.referred.union(view.listed) { lastReferred[party, default: [:]][hash] = view.seconds }
        if case .hub = view.kind { everOnHub.formUnion(view.files) }
        views[party] = view
    }

    private func requireReason(toDrop hash: String, from view: View, of party: String) throws {
        let complaint = "\(party) has dropped \(hash.prefix(4))"
        try require(!view.listed.contains(hash), "\(complaint), which its conflict list refers to")
        if view.kind == .cache, everOnHub.contains(hash) { return }
        try require(!view.referred.contains(hash), "\(complaint), which it refers to")
        let mayBeErased = deletedObjects.contains { filesByObject[$0, default: []].contains(hash) }
        guard isCalm, !mayBeErased, let last = lastReferred[party]?[hash] else { return }
        let days = if case .hub(let historyDays) = view.kind { historyDays + 1 } else { 1 }
        try require(
            view.seconds - last >= days * Self.day,
            "\(complaint) only \(view.seconds - last) s after its last reference")
    }

    /// Once all is healed, requires that the hub has each file that it refers to. Returns those that are excused: a restore has
    /// taken the file, or it was referred to without its bytes, and no device that refers to it has it.
    package func audit(hub: View, devices: [View]) throws -> Set<String> {
        let lacking = hub.referred.subtracting(hub.files)
        for hash in lacking {
            let couldBeSent = devices.contains { $0.files.contains(hash) && $0.referred.contains(hash) }
            try require(!couldBeSent, "the hub lacks \(hash.prefix(4)), which a device has and refers to")
            try require(endangered.contains(hash) || referredBlindly.contains(hash), "\(hash.prefix(4)) is lost")
        }
        return lacking
    }
}

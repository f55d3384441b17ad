import FoundationEssentials
import Tidemark
import TidemarkBase
import TidemarkOS

extension Command {
    static let conflicts: Command = Command(
        name: "conflicts", summary: "List what merges discarded, held, hid or broke.",
        options: [.json],
        details: "Each is listed on one of the two devices. See also 'conflicts restore' and 'conflicts dismiss'.",
        examples: ["tidemark conflicts"]
    ) { invocation in
        let isJSON = try invocation.isSet(.json)
        let hasEntries = Locked(false)
        try invocation.container().store.stream(to: Console.write) { snapshot, emit in
            try snapshot.scanConflicts { entry in
                let conflict = Conflict(entry)
                let isFirst = !hasEntries.with { exchange(&$0, with: true) }
                if isJSON {
                    try emit(Bytes((isFirst ? "[" : ",") + conflict.json.description))
                } else {
                    try emit(Console.line(conflict.text(thisReplica: snapshot.replica.hexadecimal)))
                }
            }
        }
        if isJSON {
            try Console.print(hasEntries.current ? "]" : "[]")
        } else if hasEntries.current {
            Console.notice(
                "Settle one with 'tidemark conflicts restore N' or 'tidemark conflicts dismiss N'.")
        } else {
            Console.notice("There are no conflicts.")
        }
    }

    static let conflictsRestore: Command = Command(
        name: "conflicts restore", summary: "Write a discarded value again, or bring its object back.",
        operands: "N", operandCount: 1...1,
        examples: ["tidemark conflicts restore 1"]
    ) { invocation in
        let number = try invocation.conflictNumber()
        try invocation.withContext { context in
            var entry: Conflict?
            try context.read { try $0.scanConflicts(number: number) { entry = Conflict($0) } }
            try context.restoreConflict(number)
            if let entry { try Console.print(entry.textOnceRestored) }
        }
    }

    static let conflictsDismiss: Command = Command(
        name: "conflicts dismiss", summary: "Take entries off this device's list.",
        operands: "N|all", operandCount: 1...1,
        examples: ["tidemark conflicts dismiss 1", "tidemark conflicts dismiss all"]
    ) { invocation in
        let number = invocation.operands[0] == "all" ? nil : try invocation.conflictNumber()
        try invocation.withContext { context in
            if let number {
                try context.dismissConflict(number)
            } else {
                try context.dismissAllConflicts()
            }
        }
    }
}

extension Invocation {
    fileprivate func conflictNumber() throws -> Int {
        guard let number = Int(operands[0]) else {
            throw TidemarkError(
                .usage, "\(operands[0].quoted) is no entry's number. See 'tidemark conflicts'.")
        }
        return number
    }
}

extension Conflict {
    /// The entry as the list prints it: a line about what happened, and one for each write.
    fileprivate func text(thisReplica: String) -> String {
        var subject = objectID.description
        if let property { subject += ", \(property.excerpt)" }
        if let member { subject += ", member \(member.quoted)" }
        var text = "\(number)  \(kind.rawValue)  \(subject): \(explanation)"
        if let keptOrigin {
            let label = kind == .deleted ? "deleted" : "kept"
            text += "\n    \(label): \(keptOrigin.text(thisReplica: thisReplica))"
        }
        if let discardedOrigin {
            text += "\n    discarded: \(discardedOrigin.text(thisReplica: thisReplica))"
        }
        return text
    }

    /// What restoring the entry has done.
    fileprivate var textOnceRestored: String {
        if isLostAdd, let property { return "The \(discarded) counts in \(property.quoted) of \(objectID) again." }
        guard kind == .overwritten else {
            return "\(objectID) is back for good. What its delete cascaded to or nulled is not."
        }
        guard let property else { return "Deleted \(objectID) again." }
        return "Restored \(property.quoted) of \(objectID)."
    }
}

extension Conflict.Origin {
    fileprivate func text(thisReplica: String) -> String {
        let device = replica == thisReplica ? "this device" : device?.quoted ?? replica
        return "\(time ?? "at an impossible time") on \(device)"
    }
}

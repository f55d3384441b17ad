import Tidemark
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// What `verify` found.
package struct VerificationReport: Sendable {
    /// How many objects differ.
    package var differences: Int = 0
    /// False if only the file was checked, as for a store without a hub.
    package var wasCompared: Bool = false
}

extension SingleSync {
    /// Checks the database and its files, syncs, and compares the stored values with the hub's. It names each object that differs.
    ///
    /// A write that the hub refuses is a difference. A repair cannot mend that, and then throws the hub's reason.
    package func verify(repairing: Bool, asksHub: Bool, onDifference: @escaping (ObjectID, String) throws -> Void)
        throws
        -> VerificationReport
    {
        try store.read { try $0.checkFile() }
        var named: Set<ObjectKey> = []
        func name(_ key: ObjectKey, _ object: ObjectID, _ explanation: String) throws {
            if named.insert(key.detached()).inserted { try onDifference(object, explanation) }
        }
        // Columns go first, since a pull writes rows anew and would replace a wrong one unlisted.
        for (key, object) in try verifyColumns(repairing: repairing) {
            try name(key, object, "a column or a link shows what its stored values do not say")
        }
        let files = FileVerification(by: self, repairing: repairing, name: name)
        try files.checkStore()
        let hasHub = try asksHub && hasHub
        if hasHub {
            try verifyAgainstHub(repairing: repairing) { difference in
                try name(difference.key, difference.object, difference.explanation)
            }
            try files.sendFiles()
        }
        try files.replaceDamaged()
        return VerificationReport(differences: named.count, wasCompared: hasHub)
    }

    /// Returns the objects whose columns or links do not follow from their cells.
    private func verifyColumns(repairing: Bool) throws -> [(ObjectKey, ObjectID)] {
        var wrong: [(ObjectKey, ObjectID)] = []
        try store.read { snapshot in
            try snapshot.objectsWithWrongColumns { wrong.append(($0, snapshot.objectID(of: $0))) }
        }
        guard repairing else { return wrong }
        try store.write(.repair, author: "repair") { transaction in
            for (key, _) in wrong { try transaction.repairer.repairColumns(of: key) }
            try transaction.repairer.recount()
        }
        return wrong
    }

    /// Runs a round and compares. After a repair it runs another, which sends what the hub lacked.
    private func verifyAgainstHub(repairing: Bool, onDifference: (Difference) throws -> Void) throws {
        let session = try openSession()
        try session.retrying {
            var refusal = try refusalOfRound(in: session)
            var hasRepaired = false
            try session.compareWithHub { differences in
                try differences.forEach(onDifference)
                guard repairing, !differences.isEmpty else { return }
                try store.write(.repair, author: "repair") { transaction in
                    for difference in differences {
                        try transaction.repairer.repair(difference.key, from: difference.hubState)
                    }
                }
                hasRepaired = true
            }
            if hasRepaired { refusal = try refusalOfRound(in: session) }
            guard let refusal else { return }
            let lastTried = session.stateMachine.scannedThrough
            try reportUnsent(through: lastTried, refusal: refusal, to: onDifference)
            if repairing {
                throw TidemarkError(
                    .hub, "The hub does not take every write, which no repair can mend. \(refusal.reason)")
            }
        }
    }

    /// Runs a round, and returns why the hub left some writes unacknowledged, if it did.
    private func refusalOfRound(in session: Session) throws -> SyncFault? {
        switch try session.round() {
        case .caughtUp:
            guard try store.read({ try $0.refusalCount(of: .forbiddenResend) }) > 0 else { return nil }
            return SyncFault(.blocking, "This device may not send it again. Sync the device that wrote it.")
        case .withUnsentObjects(let fault): return fault
        case .interrupted(let fault): throw fault
        }
    }

    /// Reports the objects that a round tried to send, and that are still pending.
    private func reportUnsent(through change: Int, refusal: SyncFault, to report: (Difference) throws -> Void) throws {
        let explanation = "it has a write that the hub has not taken. \(refusal.reason)"
        var unsent: [Difference] = []
        try store.read { snapshot in
            try snapshot.scanPending(after: PendingCursor(), through: change) { pending in
                let key = pending.key.detached()
                let object = snapshot.objectID(of: key)
                unsent.append(
                    Difference(key: key, object: object, explanation: explanation, hubState: ObjectState()))
                return true
            }
        }
        try unsent.forEach(report)
    }
}

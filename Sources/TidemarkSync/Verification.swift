import Tidemark
import TidemarkProtocol

/// What `verify` found.
package struct VerificationReport: Sendable {
    package var differences: Int = 0
    /// False for a store without a hub, of which only the file is checked.
    package var wasCompared: Bool = false
}

extension SingleSync {
    /// Checks the file, syncs, and compares the stored values with the hub's. It names each object that differs.
    package func verify(repairing: Bool, onDifference: (ObjectID, String) throws -> Void) throws -> VerificationReport {
        var report = VerificationReport()
        try store.read { try $0.checkFile() }
        if try configuration.hub != nil || store.read({ try $0.syncRecord().hub }) != nil {
            let session = try openSession()
            var named: Set<ObjectKey> = []
            try retrying(session) {
                if case .interrupted(let fault) = try session.round() { throw fault }
                try session.compareWithHub { differences in
                    for difference in differences where named.insert(difference.key.detached()).inserted {
                        try onDifference(difference.object, difference.explanation)
                    }
                    guard repairing, !differences.isEmpty else { return }
                    try store.write(author: "repair") { transaction in
                        for difference in differences {
                            try transaction.repair(difference.key, from: difference.hubState)
                        }
                    }
                }

                if repairing, !named.isEmpty, case .interrupted(let fault) = try session.round() { throw fault }
            }
            (report.wasCompared, report.differences) = (true, named.count)
        }
        var wrong: [(ObjectKey, ObjectID)] = []
        try store.read { snapshot in
            try snapshot.objectsWithWrongColumns { wrong.append(($0, snapshot.objectID(of: $0))) }
        }
        if repairing {
            try store.write(author: "repair") { transaction in
                for (key, _) in wrong { try transaction.load(key).map(transaction.rebuild) }
                try transaction.recount()
            }
        }
        for (_, object) in wrong {
            try onDifference(object, "a column or a link shows what its stored values do not say")
        }
        report.differences += wrong.count
        return report
    }
}

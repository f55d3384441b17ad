import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

/// Decides which requests say who this device is, so that most carry no byte for it.
///
/// The profile goes in the first request, after a change or a failure, and now and then in case the hub has lost it. The
/// instance goes with it, and in each long poll, by which a hub sees two daemons take turns with one token.
final class Introduction {
    private static let secondsBetweenRepeats: Double = 600

    private var told: DeviceProfile?
    private var toldAt: Double = 0
    /// The store's model as last seen, since its fingerprint takes a pass over it.
    private var model: Model?
    private var fingerprint: String?

    /// Adds what is due to the report of a request.
    func complete(_ report: inout HubRequest.Report, of operation: HubRequest.Operation, from snapshot: Snapshot) {
        if snapshot.model !== model {
            model = snapshot.model
            fingerprint = model?.fingerprint
        }
        let replica = snapshot.replica.hexadecimal
        let profile = DeviceProfile(version: productVersion, model: fingerprint, replica: replica)
        let isDue = profile != told || monotonicSeconds() - toldAt > Self.secondsBetweenRepeats
        if isDue { report.profile = profile }
        guard isDue || operation == .wait else { return }
        let hash = blake2b(Array(replica.utf8) + Machine.boot, length: 16)
        report.instance = hash.prefix(3).reduce(0) { $0 << 8 | Int($1) }
    }

    /// Notes that a request with this report is ready to go.
    func noteSending(_ report: HubRequest.Report?) {
        guard let profile = report?.profile else { return }
        told = profile
        toldAt = monotonicSeconds()
    }

    /// Notes that a request may not have arrived.
    func noteFailure() { told = nil }
}

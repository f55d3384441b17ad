import TidemarkBase
import TidemarkSQLite

/// What a store holds and how its sync stands. Reading it never touches the network.
public struct StoreStatus: Equatable, Sendable {
    /// How sync stands.
    public enum State: String, CaseIterable, Sendable {
        /// The store has no hub.
        case local
        /// The last round of sync ended caught up, and nothing is pending.
        case synced
        /// There are writes that the hub has not acknowledged, or no round of sync has ended yet.
        case pending
        /// A round of sync is running.
        case syncing
        /// The hub cannot be reached; sync will try again.
        case offline
        /// Sync or the store needs a person.
        case blocked
    }

    /// How sync stands.
    public let state: State
    /// When offline or blocked: what happened and what to do.
    public let reason: String?
    /// The latest thing that sync noticed and dealt with by itself, such as a restored hub.
    public let notice: String?
    /// What a person should look at although sync goes on, such as names on which two devices' models disagree.
    public let warnings: [String]
    /// The address of the hub that the store remembers.
    public let hub: String?
    /// The space that the store remembers.
    public let space: String?
    /// The id in this store's stamps.
    public let replica: String
    /// How many objects are visible.
    public let objects: Int
    /// How many objects have writes or files that the hub has not acknowledged.
    public let pending: Int
    /// How many of those the hub has refused. They stay in the store until they are taken or discarded.
    public let refused: Int
    /// The role of this device's token as of the last contact, or nil if it holds the whole space.
    public let role: String?
    /// What this device may do, as of the last contact.
    public let rights: AccessRights
    /// How many entries the conflict list has.
    public let conflicts: Int
    /// This device's clock minus the hub's, as of the last round of sync.
    public let clockOffsetSeconds: Int

    /// While a long pull is under way, the share of it that has arrived.
    public let pullProgress: Double?

    /// How many files are unsent and missing, and how their transfer is going.
    public let files: FileStatus

    /// How the store stands with each side hub. All else here speaks of the main hub.
    public let sideHubs: [SideHubStatus]

    /// Whether a daemon serves the store.
    public let hasDaemon: Bool
    /// A short hash of the store's model, which is equal on every device that has that model.
    public let modelFingerprint: String?
    /// By entity, how many objects are visible. An entity without any is left out.
    public var entities: [String: Int] { Dictionary(entityCounts.map { ($0.name, $0.count) }, uniquingKeysWith: +) }
    /// While files are being sent or fetched, how far that has come.
    public var fileProgress: FileProgress? { files.progress }

    package let entityCounts: [EntityCount]
    package let oldestPendingWrite: Instant?
    package let lastCaughtUp: Instant?
    /// The process that has held the writer's lock for long enough to be worth a mention.
    package let longWrite: LockHolder?

    package struct EntityCount: Equatable, Sendable {
        package let name: String
        package let count: Int
    }

    /// How sync stands, in one line for a person. Its times are absolute, so it stays true for as long as it is shown.
    public var summary: String {
        let since = oldestPendingWrite.map { ", since \($0.wholeSeconds.rfc3339)" } ?? ""
        let parts = [
            pullProgress.map { "\(Int($0 * 100))% pulled" },
            pending > 0 && state != .local ? "\(pending.counting("object")) to send\(since)" : nil,
            files.unsent > 0 && state != .local ? "\(files.unsent.counting("file")) to send" : nil,
            files.progress.map { "\(Int($0.share * 100))% of \(ByteSize.text($0.totalBytes)) of files moved" },
            state == .local ? "no hub is set" : nil,
            state == .local || state == .synced ? objects.counting("object") : nil,
            state == .pending && lastCaughtUp == nil ? "never synced" : nil,
            conflicts > 0 ? conflicts.counting("conflict") : nil,
            warnings.isEmpty ? nil : warnings.count.counting("warning"),
        ].compactMap { $0 }
        return state.rawValue + (parts.isEmpty ? "" : ": " + parts.joined(separator: "; "))
            + (reason.map { ". " + $0 } ?? "")
    }

    /// All of it, as `tidemark status --json` prints it.
    public var json: JSONValue {
        [
            "state": JSONValue(state.rawValue), "reason": JSONValue(orNull: reason), "hub": JSONValue(orNull: hub),
            "space": JSONValue(orNull: space), "replica": JSONValue(replica), "daemon": JSONValue(hasDaemon),
            "objects": JSONValue(objects),
            "entities": JSONValue(members: entityCounts.map { ($0.name, JSONValue($0.count)) }),
            "pending": JSONValue(pending), "oldestPending": JSONValue(orNull: oldestPendingWrite?.rfc3339),
            "conflicts": JSONValue(conflicts), "model": JSONValue(orNull: modelFingerprint),
            "lastSync": JSONValue(orNull: lastCaughtUp?.wholeSeconds.rfc3339),
            "clockOffsetSeconds": JSONValue(clockOffsetSeconds), "notice": JSONValue(orNull: notice),
            "summary": JSONValue(summary), "pullProgress": pullProgress.map { JSONValue($0) } ?? .null,
            "warnings": JSONValue(warnings.map { JSONValue($0) }), "role": JSONValue(orNull: role),
            "rights": rights.json, "refused": JSONValue(refused), "files": files.json,
            "fileProgress": files.progress?.json ?? .null, "hubs": JSONValue(sideHubs.map(\.json)),
        ]
    }
}

extension Store {
    private static let secondsOfALongWrite: Double = 5

    package func status() throws -> StoreStatus {
        let isTransferring = isHeld(.fileSync)
        let isSyncing = isHeld(.sync) || isTransferring
        let hasDaemon = isHeld(.daemon)
        let holder = database.lockHolder
        let obstacle = try obstacleToWrites(holder: holder)
        let longWrite = holder.flatMap { !$0.isStopped && ($0.heldSeconds ?? 0) >= Self.secondsOfALongWrite ? $0 : nil }
        return try read { snapshot in
            let files = try FileStatus(in: snapshot, isTransferring: isTransferring)
            var record = try snapshot.syncRecord()
            record.problem = record.problem ?? files.problem
            var pending = try snapshot.pendingSummary()
            let withOnlyFiles = try UnsentFiles(in: snapshot)?.objectCounts()
            pending.count += withOnlyFiles?.all ?? 0
            pending.oldest = [pending.oldest, files.oldestUnsent].compactMap { $0 }.min()
            let entities = try snapshot.counts().map {
                StoreStatus.EntityCount(name: $0.name.string, count: $0.count)
            }
            let state =
                obstacle == nil ? Self.state(of: record, hasPending: pending.count > 0, isSyncing: isSyncing) : .blocked
            let rights = try snapshot.scope().rights
            let refused =
                try snapshot.refusalCount(of: .forbidden) + snapshot.refusalCount(of: .other)
                + (withOnlyFiles?.refused ?? 0)
            var warnings = try snapshot.lookalikeWarnings()
            warnings += try [
                snapshot.sealingWarning(), snapshot.warningOfSealedRules(in: rights), snapshot.modelWarning(),
                Self.resendWarning(in: snapshot), files.warning,
            ].compactMap { $0 }
            for name in rights.missingValues {
                let remedy = "Its operator can give it one with 'tidemark hub token set'."
                warnings.append(
                    "This device's token has no value for $\(name), so those rules match nothing. \(remedy)")
            }
            if hasDaemon { warnings += try snapshot.daemonWarnings().map(\.text) }
            if let longWrite { warnings.append(longWrite.explanation) }
            return StoreStatus(
                state: state, reason: obstacle ?? record.problem?.reason, notice: record.notice,
                warnings: warnings,
                hub: record.hub,
                space: record.space,
                replica: snapshot.replica.hexadecimal, objects: entities.reduce(0) { $0 + $1.count },
                pending: pending.count, refused: refused, role: rights.assignment?.role,
                rights: AccessRights(rights: rights, model: snapshot.model), conflicts: try snapshot.conflictCount(),
                clockOffsetSeconds: record.clockOffsetSeconds ?? 0, pullProgress: record.progress.pulledShare,
                files: files,
                sideHubs: try SideHubStatus.all(in: snapshot), hasDaemon: hasDaemon,
                modelFingerprint: snapshot.model?.fingerprint, entityCounts: entities,
                oldestPendingWrite: pending.oldest, lastCaughtUp: record.lastSync, longWrite: longWrite)
        }
    }

    private static func resendWarning(in snapshot: Snapshot) throws -> String? {
        let count = try snapshot.refusalCount(of: .forbiddenResend)
        guard count > 0 else { return nil }
        guard !snapshot.roams else {
            return
                "This device has values of \(count.counting("object")) from another hub, which its role may not pass on. They are kept here."
        }
        return "Since it was restored or replaced, the hub lacks values of \(count.counting("object")) that this "
            + "device may not send. They are kept here. Sync the device that wrote them."
    }

    private static func state(of record: SyncRecord, hasPending: Bool, isSyncing: Bool) -> StoreStatus.State {
        guard record.hub != nil else { return .local }
        if let problem = record.problem { return problem.isBlocking ? .blocked : .offline }
        if isSyncing { return .syncing }
        let isCaughtUp = record.lastSync != nil && record.progress.caughtUpAt >= record.progress.cursor
        return isCaughtUp && !hasPending ? .synced : .pending
    }

    /// What keeps the store from being written until a person acts.
    private func obstacleToWrites(holder: LockHolder?) throws -> String? {
        do {
            try database.checkInPlace()
        } catch {
            guard let loss = database.loss else { throw error }
            return loss.message
        }
        if isHeld(.witnessOfDamage) {
            return
                "The store is damaged, so nothing more is written to it. Restore it from a backup, or sync into a new file."
        }
        if isHeld(.witnessOfLoss) {
            return "The daemon has lost the store's files, and does nothing more. Read its log, and start it again."
        }
        guard let holder, holder.isStopped else { return nil }
        return holder.explanation
    }

    private func isHeld(_ role: LockFile.Role) -> Bool {
        database.path.map { LockFile.isHeld(role, database: $0) } ?? false
    }
}

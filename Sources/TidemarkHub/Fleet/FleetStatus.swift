import TidemarkBase
import TidemarkService

/// The state of a hub's devices at one moment, the troubled ones first.
///
/// The fleet page, `hub status` and the metrics all show this, so they agree.
package struct FleetStatus {
    /// The requests of one minute.
    typealias Requests = (pushes: Int, pulls: Int)

    static let chartMinutes: Int = 60

    /// Every token that can sync, and those that were revoked.
    package let listed: [FleetDevice]
    /// The position of each space's head.
    let heads: [String: Int]
    /// The requests in each minute of the chart, oldest first.
    let traffic: [Requests]
    package let now: Instant
    /// The one space that it covers, or nil if it covers all.
    let space: String?

    /// Those that are not revoked.
    package var devices: [FleetDevice] { listed.filter { $0.state != .revoked } }
    /// Whether a list must say which space each device is of.
    let hasSeveralSpaces: Bool

    /// Reads the fleet, or only the device with an id. Given a space, it reveals nothing of any other.
    package init(of storage: any HubStorage, space: String?, deviceID: String? = nil, now: Instant) throws {
        func isCovered(_ name: String?) -> Bool { space == nil || name == space }

        let fleet = try storage.fleet()
        let records = fleet.devices.filter { record in
            let isWanted = deviceID == nil || deviceID == FleetDevice.id(of: record.grant)
            return isWanted && record.grant.access != .admin && isCovered(record.grant.space)
        }
        let recordsBySpace = Dictionary(grouping: records) { $0.grant.space ?? "" }
        var devices: [FleetDevice] = []
        for (name, records) in recordsBySpace {
            devices += try Self.devices(records, inSpace: name, head: fleet.heads[name] ?? 0, of: storage, now: now)
        }
        let ranked = devices.map { (rank: -$0.urgency, device: $0) }
        listed = ranked.sorted {
            ($0.rank, $0.device.space, $0.device.name) < ($1.rank, $1.device.space, $1.device.name)
        }
        .map(\.device)
        hasSeveralSpaces = recordsBySpace.count > 1
        heads = fleet.heads.filter { isCovered($0.key) }
        traffic = Self.requestsByMinute(fleet.traffic.filter { isCovered($0.space) }, now: now)
        self.now = now
        self.space = space
    }

    private static func devices(
        _ records: [TokenRecord], inSpace name: String, head: Int, of storage: any HubStorage, now: Instant
    ) throws -> [FleetDevice] {
        var devices: [FleetDevice] = []
        var withRoles: [TokenRecord] = []
        for record in records {
            if record.revoked != nil {
                devices.append(FleetDevice(record, behind: 0, now: now))
            } else if record.grant.assignment == nil {
                devices.append(FleetDevice(record, behind: max(head - (record.contact?.cursor ?? 0), 0), now: now))
            } else {
                withRoles.append(record)
            }
        }
        guard !withRoles.isEmpty else { return devices }
        try storage.read(space: name) { space in
            var backlogs = Backlogs(in: space, countingUpTo: FleetDevice.maxBehind + 1)
            for record in withRoles {
                let behind = try backlogs.changes(for: record.grant, after: record.contact?.cursor ?? 0, at: now)
                devices.append(FleetDevice(record, behind: behind, now: now))
            }
        }
        return devices
    }

    private static func requestsByMinute(_ traffic: [Traffic], now: Instant) -> [Requests] {
        var minutes = [Requests](repeating: (0, 0), count: chartMinutes)
        let firstMinute = now.unixMinutes - chartMinutes + 1
        for row in traffic {
            let index = row.minute - firstMinute
            guard minutes.indices.contains(index) else { continue }
            minutes[index].pushes += row.pushes
            minutes[index].pulls += row.pulls
        }
        return minutes
    }

    /// One line for the whole fleet, such as "2 of 40 devices in trouble".
    package var summary: String {
        if devices.isEmpty { return "No device has a token yet" }
        let total = devices.count.counting("device")
        let troubled = devices.count { $0.state == .troubled }
        return troubled == 0 ? "\(total), all well" : "\(troubled.grouped) of \(total) in trouble"
    }

    /// What `hub status --json` prints.
    package var json: JSONValue {
        let revoked = listed.filter { $0.state == .revoked }
        let spaces = heads.sorted { $0.key < $1.key }.map { name, head -> JSONValue in
            ["name": JSONValue(name), "changes": JSONValue(head)]
        }
        return [
            "devices": JSONValue(devices.map(\.json)), "spaces": JSONValue(spaces),
            "revoked": JSONValue(revoked.map(\.json)),
        ]
    }

    /// Adds the fleet's figures. A device that has no value for a figure is left out of it.
    func add(to metrics: inout Metrics) {
        let devices = devices
        func add(_ name: String, _ help: String, _ value: (FleetDevice) -> Int?) {
            metrics.add(
                "hub_device_" + name, help,
                devices.compactMap { device in
                    value(device).map { (["device": device.name, "space": device.space], Double($0)) }
                })
        }
        metrics.add("hub_devices", "Tokens that can sync.", devices.count)
        metrics.add(
            "hub_changes_total", "Object versions committed, by space.",
            heads.sorted { $0.key < $1.key }.map { (["space": $0.key], Double($0.value)) })
        add("troubles", "How many things are wrong with a device.") { $0.troubles.count }
        add("last_seen_timestamp_seconds", "When a device last called.") { $0.lastSeen?.unixSeconds }
        add("behind_changes", "Changes that a device should have and has not pulled.") { $0.behind }
        add("refused_objects", "Objects of a device that the hub has refused.") { $0.details.refused }
        add("conflicts", "Entries of a device's conflict list.") { $0.conflicts }
        add("clock_offset_seconds", "A device's clock minus the hub's.") { $0.clockOffsetSeconds }
    }
}

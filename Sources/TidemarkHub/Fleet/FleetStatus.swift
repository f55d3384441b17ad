import TidemarkBase
import TidemarkService

/// The state of a hub's devices at one moment, the troubled ones first.
///
/// The fleet page, `hub status` and the metrics all show this, so they agree.
package struct FleetStatus {
    /// The requests of one minute.
    typealias Requests = (pushes: Int, pulls: Int)

    /// A token that can sync, with what its device last reported.
    package struct Device {
        package let name: String
        package let space: String
        package let access: Access
        package let lastSeen: Instant?
        /// How many changes of its space it has not pulled.
        package let behind: Int
        package let conflicts: Int
        package let clockOffsetSeconds: Int
        /// What is wrong with it, the worst first.
        package fileprivate(set) var troubles: [String] = []
        /// It has a bit for each kind of trouble, and a worse kind has a higher bit.
        fileprivate var severity: Int = 0
    }

    static let chartMinutes: Int = 60
    /// A daemon calls at least once a minute.
    private static let silenceSeconds: Double = 300
    private static let maxBehind: Int = 10_000
    private static let maxClockOffsetSeconds: Int = 59

    package let devices: [Device]
    /// The position of each space's head.
    let heads: [String: Int]
    /// The requests in each minute of the chart, oldest first.
    let traffic: [Requests]
    let now: Instant
    /// The one space that it covers, or nil if it covers all.
    let space: String?

    /// Reads the fleet. Given a space, it reveals nothing of any other.
    package init(of storage: any HubStorage, space: String?, now: Instant) throws {
        func isCovered(_ name: String?) -> Bool { space == nil || name == space }

        let fleet = try storage.fleet()
        var devices: [Device] = []
        for (grant, contact) in fleet.devices where grant.access != .admin && isCovered(grant.space) {
            let head = fleet.heads[grant.space ?? ""] ?? 0
            devices.append(Self.device(grant, contact, head: head, now: now))
        }
        self.devices = devices.sorted(by: Self.isListedBefore)
        heads = fleet.heads.filter { isCovered($0.key) }
        traffic = Self.requestsByMinute(fleet.traffic.filter { isCovered($0.space) }, now: now)
        self.now = now
        self.space = space
    }

    private static func isListedBefore(_ first: Device, _ second: Device) -> Bool {
        if first.severity != second.severity { return first.severity > second.severity }
        return (first.space, first.name) < (second.space, second.name)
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

    private static func device(_ grant: Grant, _ contact: Contact?, head: Int, now: Instant) -> Device {
        var device = Device(
            name: grant.name, space: grant.space ?? "", access: grant.access,
            lastSeen: contact?.time.wholeSeconds, behind: max(head - (contact?.cursor ?? 0), 0),
            conflicts: contact?.conflicts ?? 0, clockOffsetSeconds: contact?.clockOffsetSeconds ?? 0)
        let refusal = contact?.refusal ?? ""
        let silence = now.seconds(since: contact?.time ?? now)
        let clockError = abs(device.clockOffsetSeconds)
        let clockDirection = device.clockOffsetSeconds > 0 ? "fast" : "slow"

        // The worst trouble comes first.
        let checks: [(isTroubled: Bool, text: String)] = [
            (!refusal.isEmpty, refusal),
            (silence > silenceSeconds, "Silent for \(Int(max(silence, 0)).asSpan)"),
            (contact != nil && device.behind > maxBehind, "Far behind"),
            (clockError > maxClockOffsetSeconds, "Clock \(clockError.asSpan) \(clockDirection)"),
            (device.conflicts > 0, device.conflicts.counting("conflict")),
            (contact == nil, "Never seen"),
        ]
        for check in checks {
            device.severity <<= 1
            guard check.isTroubled else { continue }
            device.severity |= 1
            device.troubles.append(check.text)
        }
        return device
    }

    /// One line for the whole fleet, such as "2 of 40 devices in trouble".
    package var summary: String {
        if devices.isEmpty { return "No device has a token yet" }
        let total = devices.count.counting("device")
        let troubled = devices.count { !$0.troubles.isEmpty }
        return troubled == 0 ? "\(total), all well" : "\(troubled.grouped) of \(total) in trouble"
    }

    /// How long ago the device called, in words.
    package func lastContact(of device: Device) -> String {
        guard let lastSeen = device.lastSeen else { return "never" }
        let seconds = max(Int(now.seconds(since: lastSeen)), 0)
        return seconds.asSpan + " ago"
    }

    /// What `hub status --json` prints.
    package var json: JSONValue {
        let listed = devices.map { device -> JSONValue in
            [
                "name": JSONValue(device.name), "space": JSONValue(device.space),
                "role": JSONValue(device.access.name),
                "lastSeen": JSONValue(orNull: device.lastSeen?.rfc3339),
                "behind": JSONValue(device.behind),
                "conflicts": JSONValue(device.conflicts),
                "clockOffsetSeconds": JSONValue(device.clockOffsetSeconds),
                "troubles": JSONValue(device.troubles.map { JSONValue($0) }),
            ]
        }
        let spaces = heads.sorted { $0.key < $1.key }.map { name, head -> JSONValue in
            ["name": JSONValue(name), "changes": JSONValue(head)]
        }
        return ["devices": JSONValue(listed), "spaces": JSONValue(spaces)]
    }

    /// Adds the fleet's figures. A device that has no value for a figure is left out of it.
    func add(to metrics: inout Metrics) {
        func add(_ name: String, _ help: String, _ value: (Device) -> Int?) {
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
        add("behind_changes", "Changes of its space that a device has not pulled.") { $0.behind }
        add("conflicts", "Entries of a device's conflict list.") { $0.conflicts }
        add("clock_offset_seconds", "A device's clock minus the hub's.") { $0.clockOffsetSeconds }
    }
}

import TidemarkBase
import TidemarkProtocol

/// A reason for which the hub did not take some objects of a push.
package struct RefusalNote: Equatable, Sendable {
    package let reason: String
    /// How many objects of that push it was given for.
    package let objects: Int
    package let time: Instant
}

/// A request that said which store, in which boot of its machine, it came from.
struct Sighting: Equatable, Sendable {
    let instance: Int
    let time: Instant
}

/// What some requests of one token have added to its `DeviceDetails`. Its size is bounded.
struct DeviceNews: Equatable, Sendable {
    private static let maxSightings: Int = 16

    var profile: DeviceProfile?
    var refused: Int?
    /// The latest first.
    var refusals: [RefusalNote] = []
    /// The latest last.
    var sightings: [Sighting] = []

    func followed(by later: DeviceNews) -> DeviceNews {
        let changes = later.sightings.drop { $0.instance == sightings.last?.instance }
        return DeviceNews(
            profile: later.profile ?? profile, refused: later.refused ?? refused,
            refusals: DeviceDetails.latest(of: later.refusals + refusals),
            sightings: (sightings + changes).suffix(Self.maxSightings))
    }
}

/// What the hub has gathered about the device behind a token. Its size is bounded, and only people who watch the fleet use it.
package struct DeviceDetails: Equatable, Sendable {
    private static let maxRefusals: Int = 5
    private static let maxInstances: Int = 8
    /// One device does not go through `maxInstances` boots or stores in this time.
    private static let crowdSeconds: Double = 600
    /// For how long a token counts as shared after the last sign of that.
    private static let sharedSeconds: Double = 86_400

    /// Nil for a device of release 1.
    package private(set) var profile: DeviceProfile?
    /// How many of its objects it says that the hub has refused.
    package private(set) var refused: Int = 0
    /// The hub's latest reasons, the latest first.
    package private(set) var refusals: [RefusalNote] = []
    /// When each of the latest instances took over, the latest last.
    private var instances: [Sighting] = []
    private var lastShared: Instant?

    package init() {}

    /// Whether more than one device uses the token.
    func isShared(at now: Instant) -> Bool {
        lastShared.map { now.seconds(since: $0) < Self.sharedSeconds } ?? false
    }

    mutating func add(_ news: DeviceNews) {
        profile = news.profile ?? profile
        refused = news.refused ?? refused
        refusals = Self.latest(of: news.refusals + refusals)
        for sighting in news.sightings { add(sighting) }
    }

    /// A reboot, a restore or a new store replaces one instance by another for good. Only devices that share a token take
    /// turns, or come in a crowd.
    private mutating func add(_ sighting: Sighting) {
        if let latest = instances.last {
            // The processes of a hub write at different times, so an old request may come after a newer one.
            guard sighting.instance != latest.instance, sighting.time >= latest.time else { return }
        }
        if let earlier = instances.firstIndex(where: { $0.instance == sighting.instance }) {
            instances.remove(at: earlier)
            lastShared = sighting.time
        }
        instances.append(sighting)
        guard instances.count > Self.maxInstances else { return }
        let oldest = instances.removeFirst()
        if sighting.time.seconds(since: oldest.time) < Self.crowdSeconds { lastShared = sighting.time }
    }

    /// The first few that differ in their reasons.
    static func latest(of refusals: [RefusalNote]) -> [RefusalNote] {
        var reasons: Set<String> = []
        return Array(refusals.filter { reasons.insert($0.reason).inserted }.prefix(maxRefusals))
    }

    // MARK: As stored

    var stored: String {
        let json: JSONValue = [
            "profile": profile?.json ?? .null, "refused": JSONValue(refused),
            "refusals": JSONValue(
                refusals.map { [JSONValue($0.time.microseconds), JSONValue($0.objects), JSONValue($0.reason)] }),
            "instances": JSONValue(instances.map { [JSONValue($0.time.microseconds), JSONValue($0.instance)] }),
            "shared": JSONValue(orNull: lastShared?.microseconds),
        ]
        return json.description
    }

    /// What cannot be read counts as not known yet, since devices say it all again.
    init(stored text: Bytes?) {
        guard let text, let fields = try? text.jsonFields() else { return }
        func member(_ name: Bytes) -> JSONValue { fields[name].map(JSONValue.init(canonical:)) ?? .null }
        profile = DeviceProfile(json: member("profile"))
        refused = member("refused").integer ?? 0
        refusals = member("refusals").all(Self.refusal) ?? []
        instances = member("instances").all(Self.sighting) ?? []
        lastShared = member("shared").integer.map(Instant.init(microseconds:))
    }

    private static func refusal(in json: JSONValue) -> RefusalNote? {
        guard let parts = json.elements, parts.count == 3 else { return nil }
        guard let time = parts[0].integer, let objects = parts[1].integer, let reason = parts[2].string else {
            return nil
        }
        return RefusalNote(reason: reason, objects: objects, time: Instant(microseconds: time))
    }

    private static func sighting(in json: JSONValue) -> Sighting? {
        guard let parts = json.all(\.integer), parts.count == 2 else { return nil }
        return Sighting(instance: parts[1], time: Instant(microseconds: parts[0]))
    }
}

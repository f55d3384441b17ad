import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkRoles
import TidemarkStore
import TidemarkSync

/// A chain in one process: an office that has published its model and one product, and the tills of north and south.
final class Shops {
    static let model = """
        {"entities": {
          "Product": {"key": "sku", "attributes": {"sku": "string", "price": "integer?", "stock": "integer?"},
            "relationships": {"sales": {"to": "Sale", "many": true, "inverse": "product", "onDelete": "deny"}}},
          "Sale": {"attributes": {"shop": "string", "at": "date?", "total": "integer?", "note": "string?"},
            "relationships": {"product": {"to": "Product", "inverse": "sales", "optional": true},
              "lines": {"to": "Line", "many": true, "inverse": "sale", "onDelete": "cascade"}}},
          "Line": {"attributes": {"shop": "string", "count": "integer?"},
            "relationships": {"sale": {"to": "Sale", "inverse": "lines"}}},
          "Job": {"attributes": {"shop": "string", "status": "string?"}},
          "Salary": {"attributes": {"amount": "integer?"}}}}
        """
    static let sales: JSONValue = [
        "where": ["shop": "$shop"], "keep": ["at": "30d"], "create": true, "write": ["note"],
    ]

    let fleet: Fleet
    let office: Device
    let north: Device
    let south: Device

    init() throws {
        fleet = try Fleet()
        office = try fleet.device(model: Model(json: Self.model))
        north = try fleet.device()
        south = try fleet.device()
        try office.put("Product", "tea", ["price": 3, "stock": 100])
        try office.container.publishModel()
        try office.sync()
        try applyRules()
        try assign(north, to: "north")
        try assign(south, to: "south")
        try settle(north, south)
    }

    /// Applies the rules of the role `till`, with those of some entities replaced.
    func applyRules(_ replacements: [String: JSONValue] = [:]) throws {
        let usual: [String: JSONValue] = [
            "Product": ["write": ["stock"]], "Sale": Self.sales, "Line": ["where": ["shop": "$shop"], "create": true],
            "Job": ["where": ["shop": "$shop"], "create": true, "write": ["status", "shop"]],
        ]
        let rules = usual.merging(replacements) { $1 }.map { (name: $0.key, value: $0.value) }
        let file: JSONValue = ["roles": ["till": JSONValue(members: rules)]]
        try RulesChange(to: RuleBook(text: file.json, name: "rules"), named: "rules", in: "default", of: fleet.storage)
            .apply()
    }

    /// Gives a device a new token of the role `till`.
    func assign(_ device: Device, to shop: String) throws {
        try give(device, .role(Assignment(role: "till", values: ["shop": [Bytes(shop)]])))
    }

    func give(_ device: Device, _ access: Access) throws {
        let name = "token \(fleet.world.environment().random())"
        _ = try fleet.storage.issueToken(named: name, space: "default", access: access)
        device.grant = try fleet.storage.grant(named: name)
    }

    /// Syncs the devices twice, and expects that none has anything left to send.
    func settle(_ devices: Device..., sourceLocation: SourceLocation = #_sourceLocation) throws {
        for device in devices + devices { try device.sync() }
        for device in devices {
            let status = try device.container.status()
            #expect(status.state == .synced, "\(status.summary)", sourceLocation: sourceLocation)
        }
    }

    func daysAgo(_ days: Int) -> JSONValue {
        let now = fleet.world.environment().now()
        return JSONValue(Instant(microseconds: now.microseconds - days * 86_400_000_000).rfc3339)
    }

    func pass(days: Int) { fleet.world.advance(seconds: days * 86_400) }
}

extension Device {
    /// The ids that it shows of an entity, sorted.
    func ids(_ entity: String) throws -> [String] {
        var ids: [String] = []
        try store.read { snapshot in
            try snapshot.scanAll { object in
                if object.visibility.isVisible, object.objectID.entity == entity { ids.append(object.objectID.id) }
            }
        }
        return ids.sorted()
    }

    /// The ids of the objects that the hub has refused.
    func refusedIDs() throws -> [String] {
        try container.pendingChanges().filter { $0.refusal != nil }.map(\.objectID.id)
    }

    func erase(_ entity: String, _ id: String) throws {
        try container.newBackgroundContext().performAndWait { _ = try $0.erase([ObjectID(entity: entity, id: id)]) }
    }

    /// Runs a round, and returns the text of all objects that the hub sent in it.
    func syncOverhearing() throws -> String {
        var heard = ""
        try sync { message in
            let response = try self.fleet.answer(message, with: self.grant)
            heard += try response.reply().objects.string
            return .success(response)
        }
        return heard
    }
}

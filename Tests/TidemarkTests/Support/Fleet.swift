import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkImport
import TidemarkOS
import TidemarkProtocol
import TidemarkSQLite
import TidemarkStore
import TidemarkSync

/// The production hub and replicas in one process, with messages handed over one by one.
final class Fleet {
    let world: TestEnvironment
    let hubClockOffset = Locked(0)
    var storage: SQLiteStorage
    var maxFileBytes = Limits.fileBytes

    init(seed: Int = 1) throws {
        world = TestEnvironment(seed: seed)
        storage = try SQLiteStorage(path: nil)
    }

    func device(model: Model? = nil, pageBytes: Int = Wire.pageBytes) throws -> Device {
        let device = try Device(in: self, pageBytes: pageBytes)
        if let model { _ = try device.store.write(.migration) { try $0.migrator.adopt(model) } }
        return device
    }

    /// Returns what puts the hub back as it is now.
    func backUpHub() throws -> () throws -> Void {
        let names = [
            "spaces", "commits", "versions", "matches", "departures", "pushes", "changes", "replicas", "files",
            "file_references", "file_commits", "uploads", "contents", "chunks",
        ].map {
            "tidemark_" + $0
        }
        let tables = try names.map { name in
            try storage.database.read { connection in
                let width = try connection.integer("SELECT count(*) FROM pragma_table_info(?)", [SQLValue(name)])
                return (name, try connection["SELECT * FROM \(name)"].all { row in (0..<width).map(row.value) })
            }
        }
        return {
            try self.emptyHub()
            try self.storage.database.write { connection in
                for (name, rows) in tables {
                    for row in rows {
                        try connection["INSERT INTO \(name) VALUES (\(placeholders(row.count)))"].run(row)
                    }
                }
            }
        }
    }

    func emptyHub() throws { storage = try SQLiteStorage(path: nil) }

    var hub: Hub {
        Hub(storage: storage, environment: world.environment(offset: hubClockOffset), maxFileBytes: maxFileBytes)
    }

    func answer(_ message: Message, with grant: Grant? = nil) throws -> HubResponse {
        let request = try HubRequest(message.request.operation, decoding: message.body)
        return HubResponse(status: 200, body: try hub.answer(request, space: "default", grant: grant).encoded())
    }

    /// Syncs everyone twice and requires equal exports and nothing pending.
    func level(_ devices: Device..., sourceLocation: SourceLocation = #_sourceLocation) throws {
        for device in devices + devices { try device.sync() }
        for device in devices {
            #expect(try device.export() == devices[0].export(), sourceLocation: sourceLocation)
            #expect(try device.container.status().pending == 0, sourceLocation: sourceLocation)
        }
    }
}

final class Device {
    let fleet: Fleet
    let clockOffset = Locked(0)
    let container: PersistentContainer
    var stateMachine: SyncStateMachine
    /// What its token allows, if the hub asks for one.
    var grant: Grant?
    var store: Store { container.store }

    init(in fleet: Fleet, pageBytes: Int) throws {
        self.fleet = fleet
        container = try PersistentContainer(
            try Store(path: nil, environment: fleet.world.environment(offset: clockOffset)))
        stateMachine = SyncStateMachine(
            store: container.store, address: HubAddress(url: "test", space: "default"), pageBytes: pageBytes)
    }

    func put(_ entity: String, _ id: String, _ values: JSONValue = [:]) throws {
        try container.newBackgroundContext().performAndWait { context in
            let object = try context.insert(ObjectID(entity: entity, id: id))
            for (name, value) in try #require(values.members) { object.setValue(value, forKey: name) }
            try context.save()
        }
    }

    func delete(_ entity: String, _ id: String) throws {
        try container.newBackgroundContext().performAndWait { context in
            context.delete(try context.requiredObject(with: ObjectID(entity: entity, id: id)))
            try context.save()
        }
    }

    func get(_ entity: String, _ id: String) throws -> JSONValue? {
        try container.newBackgroundContext().performAndWait {
            try $0.existingObject(with: ObjectID(entity: entity, id: id))?.jsonValues()
        }
    }

    @discardableResult
    func load(_ json: String, _ options: ImportOptions = ImportOptions(entity: "e")) throws -> ImportReport {
        try container.newBackgroundContext().performAndWait {
            try $0.importJSON([ByteSource(bytes: Bytes(json), name: "the data")], options: options)
        }
    }

    func conflicts() throws -> [Conflict] { try container.newBackgroundContext().performAndWait { try $0.conflicts() } }

    func export() throws -> String {
        try container.newBackgroundContext().performAndWait { context in
            var all = Data()
            try context.exportJSON { all += $0 }
            return String(decoding: all, as: UTF8.self)
        }
    }

    /// Runs a round. `network` carries each message, and may do what it likes around that.
    @discardableResult
    func sync(over network: ((Message) throws -> Result<HubResponse, SyncFault>)? = nil) throws -> SyncFault? {
        do {
            try stateMachine.begin()
            while let message = try stateMachine.nextMessage() {
                try stateMachine.prepareSequel(of: message)
                let result = try network?(message) ?? .success(fleet.answer(message, with: grant))
                try stateMachine.receive(result, for: message).store()
            }
            return try stateMachine.conclude()
        } catch let fault as SyncFault {
            return try stateMachine.conclude(interruptedBy: fault)
        }
    }

    /// Runs a round in which the hub takes the first push and its reply is lost.
    func syncLosingThePushReply() throws {
        try sync { message in
            let response = try self.fleet.answer(message, with: self.grant)
            return message.request.operation == .push ? .failure(SyncFault(.cut, "lost")) : .success(response)
        }
    }
}

/// The message of the error that `body` throws.
func failure(sourceLocation: SourceLocation = #_sourceLocation, _ body: () throws -> Void) -> String {
    #expect(throws: TidemarkError.self, sourceLocation: sourceLocation, performing: body)?.text ?? ""
}

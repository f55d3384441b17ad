import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The hub's side of the protocol for files, apart from HTTP. Each request may be repeated without harm, and may reach any
/// hub process.
package struct FileHub: Sendable {
    private let hub: Hub

    package init(of hub: Hub) { self.hub = hub }

    package func collection(of space: String) -> FileCollection {
        FileCollection(storage: hub.storage, space: space, retention: hub.retention, environment: hub.environment)
    }

    /// Checking the token is the server's job.
    package func answer(_ request: FileRequest, space: String, grant: Grant? = nil) throws -> FileReply {
        switch request.operation {
        case .upload: try answer(upload: request, space: space, grant: grant)
        case .download: try answer(download: request, space: space, grant: grant)
        }
    }

    private func answer(upload request: FileRequest, space name: String, grant: Grant?) throws -> FileReply {
        let upload = FileUpload(
            request: request, sender: "\(request.replica.hexadecimal) \(grant?.name ?? "")",
            maxFileBytes: hub.maxFileBytes, environment: hub.environment)
        func answer(in space: any SpaceReader) throws -> FileReply? {
            guard try space.hasHistory && FileReferences(in: space).areComplete() else { return nil }
            return try self.answer(request, in: space, grant: grant) { gate, reply in
                try upload.answer(in: space, through: &gate, into: &reply)
            }
        }
        while true {
            let reply =
                upload.onlyOffers
                ? try hub.storage.read(space: name, answer(in:))
                : try hub.storage.write(space: name, isDurable: upload.mayComplete, answer(in:))
            if let reply { return reply }
            try collection(of: name).catchUp()
        }
    }

    private func answer(download request: FileRequest, space name: String, grant: Grant?) throws -> FileReply {
        var download = FileDownload(request)
        let reply = try hub.storage.read(space: name) { space in
            // A database of release 1 that cannot be upgraded has no tables for files.
            guard space.hasHistory else { return FileReply(lackingAllOf: request) }
            return try answer(request, in: space, grant: grant) { gate, reply in
                try download.answer(from: HubShelf(tables: space.tables), through: &gate, into: &reply)
            }
        }
        for (hash, content) in download.damaged {
            Log.write(
                .error, "The file \(hash) of the space \(name) is damaged. A device that has it will send it again.")
            try hub.storage.write(space: name) {
                try HubShelf(tables: $0.tables).markAsDamaged(hash, content: content, token: hub.environment.random())
            }
        }
        return reply
    }

    /// Runs `work` only if the hub has the replica's checkpoint.
    private func answer(
        _ request: FileRequest, in space: any SpaceReader, grant: Grant?,
        work: (inout FileGate, inout FileReply) throws -> Void
    ) throws -> FileReply {
        var gate = try FileGate(
            for: grant, in: space, rules: hub.rules.rules(of: space), at: hub.environment.now(),
            memory: MemoryBudget.Claim(on: hub.objectMemory))
        let shelf = HubShelf(tables: space.tables)
        var reply = FileReply(head: try shelf.head())
        reply.isRestored = try request.checkpoint != reply.head && !shelf.knows(request.checkpoint)
        if !reply.isRestored { try work(&gate, &reply) }
        return reply
    }
}

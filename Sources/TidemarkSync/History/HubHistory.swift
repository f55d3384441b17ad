import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// One change of one object, as a hub has recorded it.
package struct RecordedChange: Sendable {
    /// The raw values are printed.
    package enum Kind: String, Sendable {
        case insert, update, delete, erase
        /// Its device only sent it again after a restore, or passed it on.
        case carried
    }

    package let entry: LogPage.Entry
    package let kind: Kind
    /// What was written and what that replaced, as `ChangedValues` has them.
    package let values: JSONValue
    package let replaced: JSONValue
}

/// Reads a hub's history, page by page. It touches no network itself.
package struct HubHistory {
    /// One page with its objects, which are the halves of changes.
    package struct Page {
        package let body: Bytes
        package let contents: LogPage
        package let objects: [WireObject]

        init(body: Bytes) throws(SyncFault) {
            self.body = body
            do throws(Wire.Fault) {
                let reply = try HubReply(decoding: body)
                contents = reply.history
                objects = try WireObject.all(in: reply.objects)
                guard objects.count == contents.halves.count else {
                    throw .malformed("it does not describe its changes")
                }
            } catch {
                throw SyncFault(error)
            }
        }
    }

    let store: Store
    private let ask: (HistoryQuery) throws -> Page

    /// - Parameter retrying: Runs an attempt to get a page as often as it takes.
    package init(
        of store: Store, send: @escaping (HistoryQuery) throws -> HubResponse,
        retrying: @escaping (() throws -> Page) throws -> Page = { try $0() }
    ) {
        self.store = store
        ask = { query in try retrying { try Self.page(in: send(query)) } }
    }

    func firstPage(of query: HistoryQuery) throws -> Page { try ask(query) }

    /// Visits the pages of a query in turn.
    package func pages(of query: HistoryQuery, _ visit: (Page) throws -> Void) throws {
        var query = query
        repeat {
            let page = try ask(query)
            try visit(page)
            guard page.contents.next == nil || page.contents.next != query.resumeAt else {
                throw TidemarkError(.hub, "The hub keeps sending the same page of its history. Ask its operator.")
            }
            query.resumeAt = page.contents.next
        } while query.resumeAt != nil
    }

    /// Visits the changes of an object, the newest first. Returns for how many days the hub keeps them.
    @discardableResult
    package func changes(of id: ObjectID, _ visit: (RecordedChange) throws -> Void) throws -> Int {
        let (key, model, sealer) = try store.read { snapshot in
            // The id may name an ancestor of the object's entity.
            (snapshot.key(of: try snapshot.row(id.key).map { ObjectID($0.key) } ?? id), snapshot.model, snapshot.sealer)
        }
        try key.checkLimits()
        let entity = model?.concreteEntity(originallyNamed: key.entity)
        var earlier: (position: Int, state: ObjectState)?
        var days = 0
        try pages(of: HistoryQuery(.object(key))) { page in
            days = page.contents.days ?? 0
            for (half, object) in zip(page.contents.halves, page.objects) {
                let state = try sealer.shown(object.state, of: key)
                guard !half.isReplaced else {
                    earlier = (half.position, state)
                    continue
                }
                let replaced = (earlier?.position == half.position ? earlier?.state : nil) ?? ObjectState()
                try visit(
                    RecordedChange(
                        entry: page.contents.entries[half.entry],
                        kind: half.isCarried ? .carried : Self.kind(of: state),
                        values: ChangedValues.json(of: state, as: entity) { Total(replaced[$0.name])?.progress },
                        replaced: ChangedValues.json(of: replaced, replacedBy: state, as: entity)))
            }
        }
        extendLifetime(model)
        return days
    }

    private static func kind(of written: ObjectState) -> RecordedChange.Kind {
        switch written.existence {
        case .unknown: .update
        case .live: .insert
        case .deleted: .delete
        case .erased: written.floor == nil ? .delete : .erase
        }
    }

    private static func page(in response: HubResponse) throws(SyncFault) -> Page {
        if response.status == 404, let problem = HubProblem(decoding: response.body), problem.code == nil {
            throw SyncFault(.blocking, "The hub runs release 1, which keeps no history. Upgrade the hub.")
        }
        if response.status != 200 { _ = try response.reply() }
        return try Page(body: response.body)
    }
}

extension SingleSync {
    /// The history of the store's hub, over HTTP. Passing faults are retried until the timeout.
    package func history() throws -> HubHistory {
        let session = try openSession()
        return HubHistory(of: store, send: session.history) { attempt in try session.retrying(attempt) }
    }
}

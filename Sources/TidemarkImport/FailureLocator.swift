import Tidemark
import TidemarkMerge
import TidemarkStore

/// Finds the records behind validation failures that show only once everything is written.
///
/// An import does not remember where each object came from, so this reads the input a second time.
struct FailureLocator {
    /// A value of a uniqueness constraint, which several objects may be competing for.
    private struct UniqueValue: Hashable {
        let entity: String
        let property: String
        let value: String

        init(_ failure: ValidationFailure) {
            entity = failure.objectID.entity
            property = failure.property ?? ""
            value = failure.value.description
        }
    }

    private let cause: TidemarkError
    private let sources: [ByteSource]
    /// The records that wrote each failing object, in the order of the input.
    private let locations: [ObjectID: [InputLocation]]

    init(for cause: TidemarkError, reader firstReader: BatchReader) throws {
        var reader = firstReader
        reader.keepsRepeats = reader.options.skipsInvalid
        // Only items know their locations, and without shapes every edit is an item.
        reader.shapes = nil
        var locations: [ObjectID: [InputLocation]] = [:]
        for failure in cause.failures { locations[failure.objectID] = [] }
        var found: Set<ObjectKey> = []
        let ignored = RejectionLog(of: reader.sources, skipping: true, spoolFolder: nil)
        _ = try reader.read(noting: ignored, hasSeen: { found.contains($0) }) { batch in
            for (_, item) in batch.items.sorted(by: { $0.key < $1.key }) {
                guard locations.keys.contains(item.edit.objectID) else { continue }
                locations[item.edit.objectID]?.append(item.location)
                found.insert(item.edit.key)
            }
        }
        self.cause = cause
        self.sources = reader.sources
        self.locations = locations
    }

    /// The records to leave out, with the reasons. Of those that share a unique value, the one whose object had it
    /// already may stay, or else the first.
    func invalidRecords(given owners: UniqueOwners) throws -> [InputLocation: [String]] {
        var located: [(failure: ValidationFailure, location: InputLocation)] = []
        var competitors: [UniqueValue: [InputLocation]] = [:]
        var owning: [UniqueValue: [InputLocation]] = [:]
        for failure in cause.failures {
            guard let location = locations[failure.objectID]?.first else { continue }
            located.append((failure, location))
            guard failure.kind == .unique else { continue }
            competitors[UniqueValue(failure), default: []].append(location)
            if try owners.includeObject(of: failure) { owning[UniqueValue(failure), default: []].append(location) }
        }
        let contested = competitors.filter { $0.value.count > 1 }
        let winners = contested.merging(owning) { _, ofOwners in ofOwners }.compactMapValues { $0.min() }

        var reasons: [InputLocation: [String]] = [:]
        for (failure, firstLocation) in located {
            let mayStay = failure.kind == .unique && winners[UniqueValue(failure)] == firstLocation
            if mayStay { continue }
            for location in Set(locations[failure.objectID] ?? []) {
                reasons[location, default: []].append(failure.description)
            }
        }
        guard reasons.isEmpty else { return reasons }
        // The competitors lie within one record, so that record cannot stay.
        for (failure, location) in located {
            reasons[location, default: []].append(failure.description)
        }
        return reasons
    }

    /// The cause, with each failure under the file and line of the last record that wrote its
    /// object.
    func error() throws -> TidemarkError {
        let streams = try sources.map { try JSONStream($0) }
        let afterEverything = InputLocation(source: .max, offset: 0)
        func lastLocation(of failure: ValidationFailure) -> InputLocation? {
            locations[failure.objectID]?.last
        }
        let failures = cause.failures.sorted {
            (lastLocation(of: $0) ?? afterEverything) < (lastLocation(of: $1) ?? afterEverything)
        }
        let lines = try failures.prefix(RejectionLog.maxErrors).map { failure -> String in
            guard let location = lastLocation(of: failure) else { return failure.description }
            return try streams[location.source].place(of: location.offset) + ": "
                + failure.description
        }
        return cause.rewritten((lines + ["Nothing was imported."]).joined(separator: "\n"))
    }
}

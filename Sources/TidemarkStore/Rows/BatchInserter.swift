import TidemarkBase

/// Hands the rows of a batch to the row writer, many to a statement where it can.
///
/// A row that turns out not to qualify goes the usual way in its turn, so the result is that of writing the objects one by one.
struct BatchInserter {
    let rows: RowWriter

    /// Writes a batch in this order.
    ///
    /// - Parameters:
    ///   - onInsert: Gets the change numbers of the rows that were inserted as they lay.
    ///   - writeUsually: Writes the object at an index of the batch in the usual way.
    func write(
        _ batch: RowBatch, in order: [Int], onInsert: (ClosedRange<Int>, _ entity: Bytes) -> Void = { _, _ in },
        writeUsually: (_ index: Int) throws -> Void
    ) throws {
        var next = 0
        var newInARow = 0
        var run: [UnsafeBufferPointer<SQLValue>] = []
        var claims = BatchClaims(of: batch, in: order, rows: rows)
        while next < order.count {
            if rows.expectsNew, let shape = batch.entries[order[next]].shape?.takeUnretainedValue() {
                // Many rows go in one statement only after many single ones were new, since a row that is not ends it.
                let fullLength = shape.rowsPerStatement
                let length = newInARow >= fullLength ? fullLength : 1
                let end = try min(next + length, claims.endOfFreeRows(from: next, like: shape))
                try gather(&run, from: batch, order: order, positions: next..<end, like: shape)
                if !run.isEmpty {
                    // Statements are prepared for one row and for a full run, and for no length between.
                    if run.count < fullLength { run.removeLast(run.count - 1) }
                    let firstChange = rows.snapshot.lastChange + 1
                    let count = try rows.insertPlainRows(run, like: shape)
                    if count > 0 { onInsert(firstChange...rows.snapshot.lastChange, shape.entityName) }
                    next += count
                    newInARow += count
                    rows.expectsNew = count == run.count
                    if rows.expectsNew { continue }
                }
            }
            try claims.endStretch(at: next)
            batch.prefetch(order, after: next)
            try writeUsually(order[next])
            next += 1
            newInARow = 0
        }
        try claims.endStretch(at: next)
        extendLifetime(batch)
    }

    /// The change number of the stored row and the fields that differ from it, if its columns can tell.
    func differences(from entry: RowBatch.Entry) throws -> (change: Int, fields: [Field])? {
        guard entry.isWhole, let shape = entry.shape?.takeUnretainedValue() else { return nil }
        // The column of a one-to-one may show what the other side's cell says.
        if shape.links.contains(where: \.relationship.isOneToOne) { return nil }
        return try rows.snapshot.table(of: shape.entity).differences(from: UnsafeBufferPointer(entry.values), in: shape)
    }

    /// Fills `run` with the rows at these positions, up to the first that is of another entity or does not qualify.
    private func gather(
        _ run: inout [UnsafeBufferPointer<SQLValue>], from batch: RowBatch, order: [Int], positions: Range<Int>,
        like first: RowShape
    ) throws {
        run.removeAll(keepingCapacity: true)
        let links = rows.snapshot.links
        var mayHaveReferrers = false
        var relatives: [ObjectTable] = []
        if let entity = first.entity {
            for member in entity.root.family {
                if try rows.mayHaveInvisibleRows(member) { return }
                guard member !== entity, case let table = rows.snapshot.table(of: member), try !table.isEmpty() else {
                    continue
                }
                relatives.append(table)
            }
            mayHaveReferrers = try links.hasRows(to: entity)
        }
        for position in positions {
            let entry = batch.entries[order[position]]
            batch.prefetch(order, after: position)
            guard let shape = entry.shape?.takeUnretainedValue(),
                shape === first || shape.entityName == first.entityName,
                try BulkPolicy.allows(row: entry.values, like: shape, mayHaveReferrers: mayHaveReferrers, links: links)
            else { return }
            let id = entry.values[RowValue.id].text ?? ""
            if try relatives.contains(where: { try $0.visibility(ofID: id) != nil }) { return }
            run.append(UnsafeBufferPointer(entry.values))
        }
    }
}

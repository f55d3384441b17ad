import Tidemark
import TidemarkBase

/// One object as the input has it.
package struct Record {
    /// The input's name for its entity, which a model may spell differently.
    package var entity: Bytes
    /// The id, where the input's shape gives one apart from the fields.
    package var id: Bytes?
    /// The id that its format's key of several values gives, which counts where no other key is
    /// named.
    package var compositeID: Bytes?
    /// Its fields in the order of the input, with canonical JSON as values.
    package var fields: [Field]
    /// Where it starts in its source.
    let offset: Int
    /// Whether it is a line of Tidemark's own export, whose values are in their types' own JSON.
    var isExported: Bool = false
    /// Whether it is a row of CSV, whose values are all text.
    package var isRowOfTable: Bool = false
    /// The entity that each field leads to, where the format says so.
    package var linkedEntities: [Field] = []
}

/// What reading a source comes upon.
package enum ReadingEvent {
    case record(Record)
    /// A list of this entity's records begins, which may be empty.
    case entity(Bytes)
    /// A record that cannot be read, although those after it can.
    case invalid(String, offset: Int)
    /// A fault past which the source cannot be read.
    case unreadable(String, offset: Int)
}

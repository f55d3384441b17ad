import Tidemark
import TidemarkBase

extension ByteSource {
    /// The fields of the one object that this holds, sorted by name, and what a person should know about them.
    package func singleObject() throws -> (fields: [Field], notices: [String]) {
        let stream = try JSONStream(decoded())
        do {
            var fields = try stream.fields()
            if try stream.peek() != nil { throw try stream.unexpected("the end of the JSON") }
            try fields.sortByName()
            return (fields, stream.repairNotices)
        } catch let fault as JSONFault {
            throw TidemarkError(.invalidData, try stream.message(for: fault))
        }
    }
}

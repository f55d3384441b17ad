import Tidemark
import TidemarkBase

extension Device {
    /// The lines that `query` would print with these flags.
    func answer(_ entity: String, _ flags: [String: String] = [:], asCSV: Bool = false) throws -> String {
        var output: [UInt8] = []
        try ObjectService(container).query(
            QueryText(entity: entity, text: { flags[$0] }, number: { flags[$0].flatMap { Int($0) } })
        ) { query in
            if asCSV {
                try query.writeCSV(withIDs: false) { output += $0 }
            } else {
                try query.writeLines(withIDs: false) { output += $0 }
            }
        }
        return String(decoding: output, as: UTF8.self)
    }

    func ids(_ entity: String, _ flags: [String: String]) throws -> [String] {
        try answer(entity, flags.merging(["select": "@id"]) { $1 }).split(separator: "\n").compactMap {
            try JSONValue(parsing: String($0))["@id"]?.string
        }
    }
}

/// Hands out names that differ from each other and from some given ones, even where case is ignored.
struct UniqueNames {
    private var taken: Set<String>

    init(_ taken: [String] = []) { self.taken = Set(taken.map { $0.lowercased() }) }

    mutating func claim(_ wanted: String) -> String {
        var (name, number) = (wanted, 1)
        while !taken.insert(name.lowercased()).inserted {
            number += 1
            name = wanted + String(number)
        }
        return name
    }
}

extension String {
    var isIdentifier: Bool {
        unicodeScalars.first.map { $0.properties.isXIDStart || $0 == "_" } == true
            && unicodeScalars.allSatisfy(\.properties.isXIDContinue) && self != "_"
    }

    /// Its words in camel case, as a name that Swift, SQL and a condition all take without quotes.
    func identifier(capitalised: Bool) -> String {
        let words = unicodeScalars.prefix(50).split { !$0.properties.isXIDContinue || $0 == "_" }.map {
            String(UnicodeScalarView($0))
        }
        let joined = words.enumerated().map { index, word in
            (index > 0 || capitalised ? word.prefix(1).uppercased() : word.prefix(1).lowercased())
                + (word == word.uppercased() ? word.dropFirst().lowercased() : String(word.dropFirst()))
        }.joined()
        return joined.isIdentifier ? joined : (capitalised ? "Entity" : "field") + joined
    }
}

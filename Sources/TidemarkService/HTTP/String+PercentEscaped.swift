import TidemarkBase

extension String {
    /// With only the few characters left as they are that are safe in any part of a URL and in a header's parameter.
    package var percentEscaped: String {
        utf8.map { byte in
            let character = Character(Unicode.Scalar(byte))
            let isPlain = character.isASCII && (character.isLetter || character.isNumber) || "._-".contains(character)
            return isPlain ? String(character) : "%" + [byte].hexadecimal.uppercased()
        }.joined()
    }
}

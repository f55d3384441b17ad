import TidemarkBase

/// Checks an attribute's settings against its type, and makes the values among them canonical.
struct AttributeSettingsChecker {
    /// The attribute, with its default, minimum and maximum in canonical JSON.
    private(set) var attribute: PropertySpec
    private(set) var faults: [String] = []
    /// The faults that do not keep a model from loading. See `Model.refusePatternFaults`.
    private(set) var patternFaults: [String] = []
    private let type: AttributeType

    init(_ declared: PropertySpec, type: AttributeType) {
        attribute = declared
        self.type = type
        attribute.defaultValue = canonical(declared.defaultValue, named: "default")
        attribute.min = canonical(declared.min, named: "min")
        attribute.max = canonical(declared.max, named: "max")
        checkThatSettingsFitType()
        checkImportSettings()
        let checks = AttributeChecks(attribute, type: type)
        if checks.isUnsatisfiable { faults.append("its minimum is above its maximum.") }
        if let source = attribute.pattern, let error = checks.patternError {
            report(error, inPattern: source)
        } else if faults.isEmpty {
            checkDefault(against: checks)
        }
    }

    /// Returns nil for null, and for a value that is not of the type, which is a fault.
    private mutating func canonical(_ given: JSONValue?, named name: String) -> JSONValue? {
        guard let given else { return nil }
        guard let value = type.read(given.json) else {
            faults.append("its \(name) \(given.description.excerpt) is not \(type.expectation).")
            return nil
        }
        return value.column.isNull ? nil : JSONValue(canonical: value.json)
    }

    private mutating func checkThatSettingsFitType() {
        if attribute.min != nil || attribute.max != nil {
            require([.integer, .double, .decimal, .date], for: "min and max")
        }
        if attribute.minLength != nil || attribute.maxLength != nil {
            require([.string, .url, .binary], for: "minLength and maxLength")
        }
        if attribute.pattern != nil { require([.string, .url], for: "patterns") }
        if attribute.dateFormat != nil { require([.date], for: "date formats") }
        if attribute.decimalSeparator != nil {
            require([.integer, .double, .decimal], for: "decimal separators")
        }
        if type == .file, attribute.defaultValue != nil {
            faults.append("a file has no default, since its bytes would be on no device. Make it optional.")
        }
        switch attribute.merge {
        case .counter: require([.integer, .decimal], for: "counters")
        case .text: require([.string], for: "merges of text")
        case .fields: require([.json], for: "merges of fields")
        case nil: break
        }
    }

    private mutating func require(_ types: [AttributeType], for settings: String) {
        guard !types.contains(type) else { return }
        let names = types.map(\.rawValue).joined(separator: ", ")
        faults.append("\(settings) are for \(names), not \(type.rawValue).")
    }

    private mutating func checkImportSettings() {
        if let separator = attribute.decimalSeparator, separator != ".", separator != "," {
            faults.append(#"its decimalSeparator must be "." or ","."#)
        }
        guard let format = attribute.dateFormat else { return }
        do {
            _ = try DateFormat(format)
        } catch {
            faults.append("its dateFormat \(format.quoted) \(error.reason)")
        }
    }

    private mutating func report(_ error: Misspelling, inPattern source: String) {
        // Swift's parser only tells whether release 1 may have stored this pattern. It matches nothing.
        let isSwiftSyntax = (try? Regex(source)) != nil
        if isSwiftSyntax {
            patternFaults.append(
                "its pattern \(source.quoted) is not supported: \(error.reason). Write it for PCRE2.")
        } else {
            faults.append("its pattern \(source.quoted) is no regular expression: \(error.reason).")
        }
    }

    private mutating func checkDefault(against checks: AttributeChecks) {
        guard let given = attribute.defaultValue, let value = type.read(given.json) else { return }
        guard let broken = checks.failure(of: value.column) else { return }
        let fault = "its default \(value.json.string.excerpt) \(broken.rule)."
        if broken.kind == .pattern { patternFaults.append(fault) } else { faults.append(fault) }
    }
}

extension PropertySpec {
    /// What a model would say against this attribute's settings.
    package var attributeFaults: [String] {
        guard let type else { return [] }
        let checker = AttributeSettingsChecker(self, type: type)
        return checker.faults + checker.patternFaults
    }
}

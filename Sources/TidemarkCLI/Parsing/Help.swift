enum Help {
    static func usage(of command: Command) -> String {
        ["tidemark", command.name, command.operands, "[FLAGS]"].filter { !$0.isEmpty }.joined(separator: " ")
    }

    static func overview(of commands: [Command]) -> String {
        """
        Tidemark keeps JSON objects in SQLite and syncs them between devices.

        Usage: tidemark COMMAND [FLAGS]

        \(columns(commands.map { ($0.name, $0.summary) }))

        'tidemark COMMAND --help' shows a command's flags and examples; 'tidemark --version' shows the version.
        """
    }

    static func page(for command: Command) -> String {
        let flags = command.allOptions.map { option in
            ("--\(option.name) \(option.value ?? "")", option.help + (option.isSetting ? " [\(option.variable)]" : ""))
        }
        return [
            command.summary, "Usage: \(usage(of: command))", command.details, "Flags:\n" + columns(flags),
            "A flag with a [VARIABLE] can also come from that variable, or from the config file under its own name.",
            "Examples:\n" + command.examples.map { "  " + $0 }.joined(separator: "\n"),
        ].filter { !$0.isEmpty }.joined(separator: "\n\n")
    }

    static func columns(_ rows: [(String, String)], indent: String = "  ") -> String {
        columns(rows.map { [indent + $0.0, $0.1] })
    }

    /// Rows of equal length, with their cells lined up.
    static func columns(_ rows: [[String]]) -> String {
        let widths = (rows.first ?? []).indices.map { column in rows.map { $0[column].count }.max() ?? 0 }
        return rows.map { row in
            let cells = row.dropLast(row.last == "" ? 1 : 0)
            return zip(cells.dropLast(), widths).map { $0 + String(repeating: " ", count: $1 - $0.count + 2) }.joined()
                + (cells.last ?? "")
        }.joined(separator: "\n")
    }
}

/// Shell completions, from the commands' declarations. Each script finds the longest command that the words so far name.
struct Completions {
    /// A command, or words that only lead to some.
    private struct Node {
        let name: String
        let next: [(word: String, summary: String)]
        let options: [Option]
    }

    private let nodes: [Node]

    init(_ commands: [Command]) {
        let paths = Set(
            commands.flatMap { command in (0...command.words.count).map { Array(command.words.prefix($0)) } })
        nodes = paths.sorted { $0.lexicographicallyPrecedes($1) }.map { path in
            func command(_ words: [String]) -> Command? { commands.first { $0.words == words } }
            let next = paths.filter { $0.count == path.count + 1 && $0.starts(with: path) }.map { words in
                (words[path.count], command(words)?.summary ?? "See 'tidemark \(words.joined(separator: " ")) --help'.")
            }
            return Node(
                name: (["tidemark"] + path).joined(separator: " "), next: next.sorted { $0.0 < $1.0 },
                options: command(path)?.allOptions ?? [.help])
        }
    }

    private var allNames: String { nodes.map { Self.quoted($0.name) }.joined(separator: "|") }

    var bash: String {
        let cases = nodes.map {
            "        \(Self.quoted($0.name))) next='\($0.next.map(\.word).joined(separator: " "))' flags='\($0.options.map { "--" + $0.name }.joined(separator: " "))' ;;"
        }
        return """
            _tidemark() {
                local node=tidemark word next flags current=${COMP_WORDS[COMP_CWORD]}
                for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
                    case "$node $word" in \(allNames)) node="$node $word" ;; esac
                done
                case $node in
            \(cases.joined(separator: "\n"))
                esac
                [[ $current == -* ]] && next=$flags
                mapfile -t COMPREPLY < <(compgen -W "$next" -- "$current")
            }
            complete -o default -F _tidemark tidemark
            """
    }

    var zsh: String {
        let cases = nodes.map { node in
            let (next, flags) = (
                node.next.map { Self.quoted("\($0.word):\($0.summary)") },
                node.options.map { Self.quoted("--\($0.name):\($0.help)") }
            )
            return
                "    \(Self.quoted(node.name))) next=(\(next.joined(separator: " "))) flags=(\(flags.joined(separator: " "))) ;;"
        }
        return """
            #compdef tidemark
            local node=tidemark word
            local -a next flags
            for word in "${(@)words[2,CURRENT-1]}"; do
                case "$node $word" in \(allNames)) node="$node $word" ;; esac
            done
            case $node in
            \(cases.joined(separator: "\n"))
            esac
            if [[ $PREFIX == -* ]]; then _describe flag flags; else _describe command next || _files; fi
            """
    }

    var fish: String {
        func quoted(_ text: String) -> String {
            "'" + text.replacing("\\", with: #"\\"#).replacing("'", with: #"\'"#) + "'"
        }
        let lines = nodes.flatMap { node in
            let start = "complete -c tidemark -n \(quoted("__tidemark_at \"\(node.name)\""))"
            return node.next.map { "\(start) -f -a \($0.word) -d \(quoted($0.summary))" }
                + node.options.map {
                    "\(start) -l \($0.name)\($0.value == nil ? "" : $0.isPath ? " -r" : " -x") -d \(quoted($0.help))"
                }
        }
        return """
            function __tidemark_at
                set -l node tidemark
                for word in (commandline -opc)[2..]
                    contains -- "$node $word" \(nodes.map { quoted($0.name) }.joined(separator: " ")); and set node "$node $word"
                end
                test "$node" = "$argv[1]"
            end
            \(lines.joined(separator: "\n"))
            """
    }

    private static func quoted(_ text: String) -> String { "'" + text.replacing("'", with: #"'\''"#) + "'" }
}

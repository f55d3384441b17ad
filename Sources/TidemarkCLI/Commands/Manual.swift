import Tidemark

extension Command {
    static let manual: Command = Command(
        name: "manual", summary: "Print the manual page, as roff.", examples: ["tidemark manual | man -l -"]
    ) { _ in
        try Console.print(ManualPage.text(for: Command.all))
    }

    static let completions: Command = Command(
        name: "completions", summary: "Print completions for a shell.", operands: "bash|zsh|fish", operandCount: 1...1,
        examples: ["tidemark completions bash > ~/.local/share/bash-completion/completions/tidemark"]
    ) { invocation in
        let all = Completions(Command.all)
        guard let script = ["bash": all.bash, "zsh": all.zsh, "fish": all.fish][invocation.operands[0]] else {
            throw TidemarkError(
                .usage, "There are completions for bash, zsh and fish, not \(invocation.operands[0].quoted).")
        }
        try Console.print(script)
    }
}

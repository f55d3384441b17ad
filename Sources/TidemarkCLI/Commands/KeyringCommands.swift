import Tidemark
import TidemarkStore

extension Command {
    static let keyringNew: Command = Command(
        name: "keyring new", summary: "Make a keyring for sealed attributes.", operands: "FILE", operandCount: 1...1,
        details:
            "Only its owner can read the file. Copy it to each device, and keep a copy: nothing else opens the values.",
        examples: ["tidemark keyring new survey.keys"]
    ) { invocation in
        let keyID = try KeyringFile(path: invocation.operands[0]).create()
        try Console.print("Made a keyring with the key \(keyID). Keep a copy, since nothing else opens what it seals.")
    }

    static let keyringRotate: Command = Command(
        name: "keyring rotate", summary: "Add a key to a keyring, for new writes to use.", operands: "FILE",
        operandCount: 1...1,
        details: "The older keys stay, and open what they have sealed.",
        examples: ["tidemark keyring rotate survey.keys"]
    ) { invocation in
        let keyID = try KeyringFile(path: invocation.operands[0]).rotate()
        try Console.print("Added the key \(keyID). Copy the keyring to every device that should read new values.")
    }

    static let keyringReseal: Command = Command(
        name: "keyring reseal", summary: "Seal older values anew, under the newest key.", options: [.plain, .json],
        details: "It beats no edit and revives nothing. The values go out with the next sync.",
        examples: ["tidemark keyring reseal --keyring survey.keys"]
    ) { invocation in
        let report = try Resealer.run(on: invocation.container().store, includingPlain: invocation.isSet(.plain))
        if try invocation.isSet(.json) {
            try Console.print(json: [
                "resealed": JSONValue(report.resealed), "skipped": JSONValue(report.skipped),
                "leftPlain": JSONValue(report.plain),
            ])
        } else {
            try Console.print("\(report.resealed.counting("value")) sealed anew")
        }
        if report.skipped > 0 {
            Console.notice("Left \(report.skipped.counting("value")) that this device cannot open, seal or write.")
        }
        if report.plain > 0 {
            Console.notice("Left \(report.plain.counting("value")) from before sealing. Add --plain to seal them.")
        }
    }
}

extension Option {
    fileprivate static let plain: Option = Option(
        "plain", nil, "Also seal the values that were written without sealing.")
}

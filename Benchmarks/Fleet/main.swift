// Holds 1,000 devices of one space in long polls while 50 of them write as fast as they can. With two hubs, it kills the
// second midway. Usage: tidemark-bench-fleet TOKENS_FILE PID:PORT...
import Foundation
import TidemarkBase
import TidemarkOS

/// A running hub, as an argument `PID:PORT` names it.
struct HubProcess {
    let id: pid_t
    let port: Int

    init?(argument: String) {
        let parts = argument.split(separator: ":")
        guard parts.count == 2, let id = pid_t(parts[0]), let port = Int(parts[1]) else { return nil }
        self.id = id
        self.port = port
    }
}

/// What one device had in the end.
struct DeviceResult {
    let received: Int
    let delaysInMicroseconds: [Int32]
}

/// Returns the figures. Each token but the last is a device's.
func run(tokens: [String], hubs: [HubProcess]) -> [String: Int] {
    let devices = tokens.count - 1
    let writers = 50
    let seconds = 20.0
    let start = monotonicSeconds() + 3
    let ports = hubs.map(\.port)
    let written = Locked(0)
    let finishedWriters = Locked(0)
    let results = Locked<[DeviceResult]>([])
    for number in 0..<devices {
        Thread.detachNewThread {
            let device = SimulatedDevice(number: number, of: devices, token: tokens[number], ports: ports)
            if number < writers {
                pause(seconds: start - monotonicSeconds())
                while monotonicSeconds() < start + seconds {
                    device.write()
                    written.with { $0 += 1 }
                }
                finishedWriters.with { $0 += 1 }
            }
            while !device.hasWrite(of: devices) { device.awaitNews() }
            let result = DeviceResult(
                received: device.received, delaysInMicroseconds: device.delaysInMicroseconds)
            results.with { $0.append(result) }
        }
    }
    pause(seconds: start + seconds / 2 - monotonicSeconds())
    if hubs.count > 1 { kill(hubs[1].id, SIGKILL) }
    let deadline = start + seconds + 60
    while finishedWriters.current < writers, monotonicSeconds() < deadline { pause(seconds: 0.02) }
    let requestRate = Int(Double(SimulatedDevice.answered.current) / (monotonicSeconds() - start))
    // The last write of all tells each device that it may stop.
    Thread.detachNewThread {
        SimulatedDevice(number: devices, of: devices, token: tokens[devices], ports: [ports[0]]).write()
    }
    while results.with(\.count) < devices, monotonicSeconds() < deadline { pause(seconds: 0.05) }

    let delays = results.current.flatMap(\.delaysInMicroseconds).sorted()
    let whole = results.current.count { $0.received == written.current + 1 }
    func percentile(_ percent: Int) -> Int {
        delays.isEmpty ? -1 : Int(delays[delays.count * percent / 100]) / 1000
    }
    return [
        "pushes": Int(Double(written.current) / seconds), "requests": requestRate, "median": percentile(50),
        "slowest": percentile(99), "incomplete": devices - whole,
    ]
}

signal(SIGPIPE, SIG_IGN)
let hubs = CommandLine.arguments.dropFirst(2).compactMap(HubProcess.init)
guard !hubs.isEmpty else {
    print("Usage: tidemark-bench-fleet TOKENS_FILE PID:PORT...")
    exit(2)
}
let tokens = try String(contentsOfFile: CommandLine.arguments[1], encoding: .utf8).split(separator: "\n").map(
    String.init)
print(String(decoding: try JSONEncoder().encode(run(tokens: tokens, hubs: hubs)), as: UTF8.self))
exit(0)

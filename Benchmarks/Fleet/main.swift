// Holds 1,000 devices of one space in long polls while 50 of them write as fast as they can. With two hubs, it kills the
// second midway. Usage: tidemark-bench-fleet DATA PID:PORT...
import Foundation
import TidemarkBase
import TidemarkHub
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

    /// Its peak memory, in MiB.
    func peakMebibytes() throws -> Int {
        let status = try File(path: "/proc/\(id)/status").readAll(limit: 1 << 16).string
        guard let match = status.firstMatch(of: /VmHWM:\s*(\d+)/) else { return .max }
        return (Int(match.1) ?? .max) / 1024
    }
}

/// What one device had in the end.
struct DeviceResult {
    let received: Int
    let delaysInMicroseconds: [Int32]
}

/// Prints the figures, and returns whether every write arrived and the hub stayed within its memory.
func run(data: String, hubs: [HubProcess]) throws -> Bool {
    let devices = 1000
    let writers = 50
    let seconds = 20.0
    let storage: any HubStorage =
        try PostgresStorage.isNamed(by: data) ? PostgresStorage(url: data) : SQLiteStorage(path: data)
    let tokens = try (0...devices).map { number in
        try storage.issueToken(named: "d\(number)", space: "default", access: .readWrite)
    }
    let start = monotonicSeconds() + 3
    let ports = hubs.map(\.port)
    let written = Locked(0)
    let finishedWriters = Locked(0)
    let results = Locked<[DeviceResult]>([])
    for number in 0..<devices {
        Thread.detachNewThread {
            let device = SimulatedDevice(number: number, token: tokens[number], ports: ports)
            if number < writers {
                pause(seconds: start - monotonicSeconds())
                while monotonicSeconds() < start + seconds {
                    device.write()
                    written.with { $0 += 1 }
                }
                finishedWriters.with { $0 += 1 }
            }
            while !device.hasWrite(of: Bytes("d\(devices)")) { device.awaitNews() }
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
        SimulatedDevice(number: devices, token: tokens[devices], ports: [ports[0]]).write()
    }
    while results.with(\.count) < devices, monotonicSeconds() < deadline { pause(seconds: 0.05) }

    let delays = results.current.flatMap(\.delaysInMicroseconds).sorted()
    let whole = results.current.count { $0.received == written.current + 1 }
    let peak = try hubs[0].peakMebibytes()
    func percentile(_ percent: Int) -> Int32 {
        delays.isEmpty ? -1 : delays[delays.count * percent / 100] / 1000
    }
    let pushRate = Int(Double(written.current) / seconds)
    print("  pushes a second: \(pushRate), each delivered to \(devices.grouped) devices")
    print("  requests a second: \(requestRate.grouped)")
    print("  from write to arrival: median \(percentile(50)) ms, 99th percentile \(percentile(99)) ms")
    print("  the hub's peak memory: \(peak) MiB (at most 256)")
    print("  devices with every write: \(whole.grouped) of \(devices.grouped)")
    return whole == devices && peak <= 256
}

signal(SIGPIPE, SIG_IGN)
let hubs = CommandLine.arguments.dropFirst(2).compactMap(HubProcess.init)
guard !hubs.isEmpty else {
    print("Usage: tidemark-bench-fleet DATA PID:PORT...")
    exit(2)
}
exit(try run(data: CommandLine.arguments[1], hubs: hubs) ? 0 : 1)

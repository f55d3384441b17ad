import Foundation
import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol

/// A device with a token, a connection and a cursor, but no store. It notes when each write reaches it.
final class SimulatedDevice {
    private struct Failed: Error {}

    /// The requests of all devices that were answered.
    static let answered: Locked<Int> = Locked(0)

    private let name: String
    private let token: String
    private let ports: [Int]
    /// The index in `ports` of the hub that it talks to.
    private var hub: Int
    private var connection: File?
    private var buffer: [UInt8] = [UInt8](repeating: 0, count: 16 << 10)
    private var pulled: Checkpoint = .start
    /// How many objects it has written. Each has its writer's number as the entity, and its own as the id.
    private var written: Int = 0
    /// For each writer, the number of its last write that arrived without a gap before it.
    private var latest: [Int]
    private(set) var delaysInMicroseconds: [Int32] = []

    init(number: Int, of devices: Int, token: String, ports: [Int]) {
        name = String(number)
        latest = [Int](repeating: 0, count: devices + 1)
        self.token = token
        self.ports = ports
        hub = number % ports.count
    }

    /// Pushes one new object, again and again if it must, and pulls.
    func write() {
        written += 1
        let stamp = Stamp(time: UInt64(Environment.system.now().microseconds), replica: 1)
        let number = Bytes(String(written))
        let state = ObjectState(creating: [Field(name: "reading", value: number)], at: stamp)
        var objects: [UInt8] = []
        objects.append(object: ObjectKey(entity: Bytes(name), id: number), encodedState: state.encoded)
        var request = HubRequest(.push, cursor: pulled.position, checkpoints: [pulled])
        request.objects = Bytes(objects)
        _ = send(request)
        pull()
    }

    /// Holds one long poll. A hub of release 1 sends no page with its answer, so then it pulls.
    func awaitNews() {
        var request = HubRequest(.wait, cursor: pulled.position, checkpoints: [pulled])
        request.waitSeconds = Wire.maxWaitSeconds
        request.poll = 0
        let reply = send(request)
        if reply.through != nil {
            take(reply)
        } else if reply.head.position > pulled.position {
            pull()
        }
    }

    func hasWrite(of writer: Int) -> Bool { latest[writer] > 0 }

    /// How many writes it has, counting each writer's only up to its first gap.
    var received: Int { latest.reduce(0, +) }

    private func pull() { take(send(HubRequest(.pull, cursor: pulled.position, checkpoints: [pulled]))) }

    private func take(_ reply: HubReply) {
        let now = Environment.system.now().microseconds
        // What does not decode counts as missing, which fails the benchmark.
        let objects = (try? WireObject.all(in: reply.objects)) ?? []
        for object in objects {
            guard let writer = object.key.entity.asInteger, object.key.id.asInteger == latest[writer] + 1 else {
                continue
            }
            latest[writer] += 1
            delaysInMicroseconds.append(Int32(clamping: now - Int(object.latestTime)))
        }
        pulled = reply.through ?? pulled
    }

    /// After a failure it goes on with the next hub, as behind a load balancer.
    private func send(_ given: HubRequest) -> HubReply {
        var request = given
        request.report = HubRequest.Report(time: Environment.system.now(), conflicts: 0)
        while true {
            if let reply = try? HubReply(decoding: post(request)) {
                Self.answered.with { $0 += 1 }
                return reply
            }
            connection = nil
            hub = (hub + 1) % ports.count
            pause(seconds: .random(in: 0.1...0.2))
        }
    }

    private func post(_ request: HubRequest) throws -> Bytes {
        let socket = try connection ?? connect()
        let body = try request.encoded()
        connection = socket
        let head =
            "POST \(request.path(space: "default")) HTTP/1.1\r\nHost: hub\r\n"
            + "Authorization: Bearer \(token)\r\nContent-Length: \(body.count)\r\n\r\n"
        try socket.write(Bytes(Array(head.utf8) + body))
        return try readResponseBody(from: socket)
    }

    private func readResponseBody(from socket: File) throws -> Bytes {
        var received: [UInt8] = []
        while true {
            let count = read(socket.descriptor, &buffer, buffer.count)
            guard count > 0 else { throw Failed() }
            received.append(contentsOf: buffer[..<count])
            guard let end = Self.offset(after: "\r\n\r\n", in: received),
                let label = Self.offset(after: "Content-Length: ", in: received)
            else { continue }
            let response = Bytes(received)
            let digits = response.slice(label..<label + received[label...].prefix(while: \.isDigit).count)
            if received.count - end == digits.asInteger { return response.slice(from: end) }
        }
    }

    /// The standard library's search would take a tenth of the machine, which the devices share with the hub.
    private static func offset(after text: String, in bytes: [UInt8]) -> Int? {
        let wanted = Array(text.utf8)
        guard bytes.count >= wanted.count else { return nil }
        return bytes.withUnsafeBytes { all in
            let start = (0...all.count - wanted.count).first { offset in
                all[offset] == wanted[0] && wanted.indices.allSatisfy { all[offset + $0] == wanted[$0] }
            }
            return start.map { $0 + wanted.count }
        }
    }

    private func connect() throws -> File {
        let file = File(owning: try systemCall { socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0) })
        var address = sockaddr_in()
        address.sin_family = sa_family_t(AF_INET)
        address.sin_port = UInt16(ports[hub]).bigEndian
        address.sin_addr.s_addr = INADDR_LOOPBACK.bigEndian
        try withUnsafeBytes(of: address) { raw in
            _ = try systemCall {
                Glibc.connect(
                    file.descriptor, raw.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t(raw.count))
            }
        }
        return file
    }
}

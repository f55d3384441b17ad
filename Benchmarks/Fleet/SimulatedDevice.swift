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
    private var pulled: Checkpoint = .start
    /// How many objects it has written. Each has its writer's name as the entity, and its number as the id.
    private var written: Int = 0
    /// For each writer, the number of its last write that arrived without a gap before it.
    private var latest: [Bytes: Int] = [:]
    private(set) var delaysInMicroseconds: [Int32] = []

    init(number: Int, token: String, ports: [Int]) {
        name = "d\(number)"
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

    func hasWrite(of writer: Bytes) -> Bool { latest[writer] != nil }

    /// How many writes it has, counting each writer's only up to its first gap.
    var received: Int { latest.values.reduce(0, +) }

    private func pull() { take(send(HubRequest(.pull, cursor: pulled.position, checkpoints: [pulled]))) }

    private func take(_ reply: HubReply) {
        let now = Environment.system.now().microseconds
        // What does not decode counts as missing, which fails the benchmark.
        let objects = (try? WireObject.all(in: reply.objects)) ?? []
        for object in objects {
            let writer = object.key.entity
            let previous = latest[writer] ?? 0
            guard object.key.id.asInteger == previous + 1 else { continue }
            // A new key must not keep the whole reply alive.
            latest[previous == 0 ? writer.detached() : writer] = previous + 1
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
            let piece = Bytes(capacity: 1 << 16) { buffer in
                max(read(socket.descriptor, buffer.baseAddress, buffer.count), 0)
            }
            guard !piece.isEmpty else { throw Failed() }
            received.append(bytes: piece)
            guard let end = received.firstRange(of: "\r\n\r\n".utf8)?.upperBound,
                let label = received.firstRange(of: "Content-Length: ".utf8)
            else { continue }
            let digits = received[label.upperBound...].prefix(while: \.isDigit)
            if received.count - end == Bytes(Array(digits)).asInteger {
                return Bytes(Array(received[end...]))
            }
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

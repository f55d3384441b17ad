import Glibc
import TidemarkBase
import TidemarkHashing
import TidemarkOS
import TidemarkProtocol

/// What tells this machine from others that were made from the same disk image.
enum Machine {
    /// It stays the same across boots. It is a hash, since machine-id(5) asks that the id itself is not stored elsewhere.
    /// Machines without an id all have the same.
    static let identity: String = blake2b(Array("tidemark".utf8) + content(of: "/etc/machine-id"), length: 16)
        .hexadecimal

    /// It differs between any two boots, also of machines whose disks are equal.
    static let boot: [UInt8] = content(of: "/proc/sys/kernel/random/boot_id")

    /// The host's name, if that can be a device's.
    static var name: String {
        var buffer = [CChar](repeating: 0, count: 256)
        gethostname(&buffer, buffer.count - 1)
        let name = String(decoding: buffer.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
        return JoinRequest.isValidName(name) ? name : "device"
    }

    /// A container may lack either file, and then nothing tells its copies apart.
    private static func content(of path: String) -> [UInt8] {
        (try? File(path: path).readAll(limit: 256)).map(Array.init) ?? []
    }
}

import CLinux
import TidemarkOS

/// What a copy of a file does not share with it. Unlike `FileIdentity`, it lasts through a restart of the machine.
package struct FileOrigin {
    package let inode: UInt64
    /// Nanoseconds since 1970, or 0 where the file system does not keep it.
    package let birthTime: UInt64

    package init(path: String) {
        inode = FileIdentity(path: path)?.inode ?? 0
        birthTime = UInt64(tidemark_birth_time(path))
    }
}

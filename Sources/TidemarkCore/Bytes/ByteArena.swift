/// Copies many short runs of bytes into shared blocks, which saves an allocation for each. A run keeps its block alive,
/// so the blocks are small, and the first ones smaller still.
package struct ByteArena {
    private static let blockBytes: Int = 2048

    private var block: Bytes = ""
    private var used: Int = 0

    package init() {}

    package mutating func copy(_ source: UnsafeRawBufferPointer) -> Bytes {
        guard source.count <= Self.blockBytes / 4 else { return Bytes(copying: source) }
        if block.count - used < source.count {
            (block, used) = (
                Bytes(capacity: min(max(2 * block.count, source.count, 192), Self.blockBytes)) { $0.count }, 0
            )
        }
        // Only the part that no run has been made of yet is written.
        UnsafeMutableRawBufferPointer(
            start: UnsafeMutablePointer(mutating: block.unsafeStart) + used, count: source.count
        ).copyMemory(from: source)
        used += source.count
        return block.slice(used - source.count..<used)
    }
}

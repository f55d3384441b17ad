import TidemarkService

/// The threads that answer the socket.
///
/// Each kind of work has its own, so that neither a write that waits for its turn, nor a long query, nor a dead hub holds
/// up a quick read.
struct SocketPools: Sendable {
    let readers: WorkerPool = WorkerPool(name: "tidemark.socket.read", width: 2)
    let queries: WorkerPool = WorkerPool(name: "tidemark.socket.query", width: 4)
    let writers: WorkerPool = WorkerPool(name: "tidemark.socket.write", width: 1)
    /// For puts that are small enough to share a commit.
    let smallPuts: WorkerPool = WorkerPool(name: "tidemark.socket.put", width: 16)
    let syncs: WorkerPool = WorkerPool(name: "tidemark.socket.sync", width: 4)
    let attaches: WorkerPool = WorkerPool(name: "tidemark.socket.attach", width: 2)
    let fetches: WorkerPool = WorkerPool(name: "tidemark.socket.fetch", width: 8, widthOfGroup: 1)
    let fileReads: WorkerPool = WorkerPool(name: "tidemark.socket.file", width: 2)
    let changes: WorkerPool = WorkerPool(name: "tidemark.socket.changes", width: 2)
}

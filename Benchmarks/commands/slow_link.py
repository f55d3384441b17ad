"""A slow line before a hub, which all connections share."""
import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress


class Direction:
    """One queue without a limit, as in a modem with too large a buffer. So bytes wait behind all that came before them."""

    def __init__(self, bytes_a_second, delay):
        self.bytes_a_second, self.delay = bytes_a_second, delay
        self.free_at = 0
        self.count = 0
        self.lock = threading.Lock()
        self.waiting = queue.Queue()
        threading.Thread(target=self.deliver, daemon=True).start()

    def carry(self, source, target):
        data = True
        while data:
            try:
                data = source.recv(1460)
            except OSError:
                data = b""
            with self.lock:
                self.free_at = max(self.free_at, time.perf_counter()) + len(data) / self.bytes_a_second
                self.waiting.put((self.free_at + self.delay, target, data))

    def deliver(self):
        while True:
            due, target, data = self.waiting.get()
            time.sleep(max(due - time.perf_counter(), 0))
            self.count += len(data)
            with suppress(OSError):
                target.sendall(data) if data else target.shutdown(socket.SHUT_WR)


@contextmanager
def slow_link(hub_url, bytes_a_second, delay):
    """Yields an address on loopback that leads to the hub, with the directions to it and from it."""
    up, down = Direction(bytes_a_second, delay), Direction(bytes_a_second, delay)

    def accept():
        with suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", int(hub_url.rsplit(":", 1)[1])))
                for end in near, far:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=up.carry, args=(near, far), daemon=True).start()
                threading.Thread(target=down.carry, args=(far, near), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", up, down

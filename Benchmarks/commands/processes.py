"""Running and measuring the executables."""
import http.client
import json
import re
import socket
import subprocess
import sys
import threading
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
Run = namedtuple("Run", "seconds peak output")
Server = namedtuple("Server", "process url")

current_build = None


def use_build(folder):
    """Makes every later command run the executables in that folder."""
    global current_build
    current_build = folder


def executable(name="tidemark"):
    return current_build / name


def measure(*command):
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, text=True, env=ENVIRONMENT)
    if done.returncode:
        sys.exit(f"{command[:3]} failed: {done.stderr}")
    return Run(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.stdout)


def tidemark(*arguments):
    return measure(executable(), *arguments)


def library(*arguments):
    return measure(executable("tidemark-bench"), *arguments)


@contextmanager
def serving(*arguments):
    process = subprocess.Popen([executable(), *arguments], stderr=subprocess.PIPE, text=True, env=ENVIRONMENT)
    try:
        log = ""
        for line in process.stderr:
            if "Serving" in line:
                break
            log += line
        else:
            sys.exit(f"{arguments[:2]} ended with {process.wait()}: {log}")
        url = re.search(r"https?://[\d.]+:\d+", line)  # A daemon without a hub names none.
        yield Server(Path("/proc", str(process.pid)), url[0] if url else None)
    finally:
        process.terminate()
        process.wait()


def hub(folder, *flags):
    return serving("hub", "serve", "--data", folder / "hub.db", "--listen", "127.0.0.1:0", "--no-auth", *flags)


@contextmanager
def on_day(day):
    """Every process that is started meanwhile has its clock this many days ahead."""
    # If the library had to make its own shared memory, it would set a variable before `main`, and Swift would then find no
    # arguments. So one process of faketime keeps that memory for them all.
    names = ["LD_PRELOAD", "FAKETIME", "FAKETIME_SHARED", "FAKETIME_DONT_FAKE_MONOTONIC"]
    command = ["faketime", "-m", "--exclude-monotonic", "-f", f"+{day}d", "sh", "-c", f"printenv {' '.join(names)} && cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as keeper:
        ENVIRONMENT.update({name: keeper.stdout.readline().strip() for name in names})
        try:
            yield
        finally:
            for name in names:
                del ENVIRONMENT[name]


def memory(server, kind="VmRSS"):
    return int(re.search(kind + r":\s*(\d+)", (server.process / "status").read_text())[1]) / 1024


def connect(store):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(f"{store}.sock")
    return connection


def call(connection, method, path, body=None):
    connection.request(method, path, body and json.dumps(body))
    reply = connection.getresponse()
    text = reply.read()
    assert reply.status < 300, text


def bytes_on_the_wire(url, action):
    """Calls `action` with an address that leads to `url` for one connection, and counts what passes either way."""
    sizes = []

    def copy(source, target):
        while data := source.recv(1 << 16):
            sizes.append(len(data))
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)

    def relay():
        near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1])))
        threading.Thread(target=copy, args=(far, near), daemon=True).start()
        copy(near, far)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        action(f"http://127.0.0.1:{listener.getsockname()[1]}")
    return sum(sizes)

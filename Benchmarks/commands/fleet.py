"""1,000 simulated devices on this build's hub and on release 1's. Usage: fleet.py BUILD_FOLDER RELEASE_1_EXECUTABLE"""
import json
import resource
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import figures
from figures import report
from processes import measure, memory, serving, tidemark, use_build
from stores import scratch

DEVICES = 1000
BUILD, RELEASE_1 = (Path(argument).resolve() for argument in sys.argv[1:])
SERVER = Path(__file__).resolve().parents[2] / "scripts/server"


def write_tokens(data, file):
    """The last token is for the write that ends the run."""
    file.write_text("".join(tidemark("hub", "token", "add", f"d{number}", "--data", data).output for number in range(DEVICES + 1)))
    return file


def serve(data):
    return serving("hub", "serve", "--data", data, "--listen", "127.0.0.1:0")


def simulate(tokens, *hubs):
    addresses = [f"{hub.process.name}:{hub.url.rsplit(':', 1)[1]}" for hub in hubs]
    result = json.loads(measure(BUILD / "tidemark-bench-fleet", tokens, *addresses).output)
    return result | {"peak": memory(hubs[0], "VmHWM")}


def show(result):
    report("Pushes a second, each delivered to every device", result["pushes"], "")
    report("Requests a second", result["requests"], "")
    report("From write to arrival, median", result["median"], "ms")
    report("From write to arrival, 99th percentile", result["slowest"], "ms")
    report("The hub's peak memory", result["peak"], "MiB", 256)
    report("Devices that lack a write", result["incomplete"], "", 0)


def summary(runs):
    medians = {name: median(run[name] for run in runs) for name in runs[0]}
    return medians | {"incomplete": max(run["incomplete"] for run in runs)}


def on_sqlite(shared):
    (shared / "tidemark").symlink_to(RELEASE_1)
    use_build(shared)
    tokens = write_tokens(shared / "hub.db", shared / "tokens")
    runs = {shared: [], BUILD: []}
    for _ in range(3):
        for build in runs:
            use_build(build)
            with scratch() as folder, serve(shutil.copy(shared / "hub.db", folder)) as hub:
                runs[build].append(simulate(tokens, hub))
    old, new = summary(runs[shared]), summary(runs[BUILD])
    for name, result in ("Release 1", old), ("This build", new):
        print(f"{name}, one hub on SQLite, median of three")
        show(result)
    report("The time for a push, against release 1", old["pushes"] / new["pushes"], "x", 0.33)
    report("The 99th percentile, against release 1", new["slowest"] / old["slowest"], "x", 0.5)


@contextmanager
def postgres(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with subprocess.Popen([SERVER, "postgres", folder, port], stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if "ready to accept" in line)
            yield f"postgresql://tidemark@127.0.0.1:{port}/postgres"
        finally:
            server.terminate()


def on_postgres(folder):
    print("Two hubs on PostgreSQL, one killed midway")
    use_build(BUILD)
    with postgres(folder / "postgres") as data, serve(data) as first, serve(data) as second:
        show(simulate(write_tokens(data, folder / "tokens"), first, second))


resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
for part in on_sqlite, on_postgres:
    with scratch() as folder:
        part(folder)
sys.exit("Missed: " + "; ".join(figures.missed()) if figures.missed() else 0)

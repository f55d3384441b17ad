"""Measures a release build beside its baselines, in one run. Exits 1 if a figure is past its limit."""
import datetime
import http.client
import json
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
RUNS = 3
VOCABULARY = """airport annual books client coffee dinner flight fuel gift groceries hotel internet lunch market meeting
monthly office paper parking pharmacy phone printer rent repair software taxi team train travel""".split()
CATEGORIES = [str(uuid.UUID(int=random.Random(n).getrandbits(128), version=4)) for n in range(50)]
COLUMNS = {"id": "TEXT PRIMARY KEY", "title": "TEXT", "amount": "REAL", "date": "TEXT", "note": "TEXT", "paid": "INT",
           "quantity": "INT", "category": "TEXT"}
misses = []


def write_expenses(path, count):
    chance, first_day = random.Random(count), datetime.datetime(2023, 1, 1)

    def phrase(words):
        return " ".join(chance.choice(VOCABULARY) for _ in range(words))

    with open(path, "w") as file:
        for _ in range(count):
            moment = first_day + datetime.timedelta(seconds=chance.randrange(3 * 365 * 86_400))
            values = (str(uuid.UUID(int=chance.getrandbits(128), version=4)), phrase(chance.randrange(2, 5)),
                      chance.randrange(1, 100_001) / 100, f"{moment:%Y-%m-%dT%H:%M:%SZ}",
                      chance.choice((None, phrase(9)[:40])), chance.random() < 0.5, chance.randrange(1, 21),
                      chance.choice(CATEGORIES))
            print(json.dumps(dict(zip(COLUMNS, values)), separators=(",", ":")), file=file)
    return path


def measure(*command):
    """The command's seconds, peak MiB and output."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, text=True, env=ENVIRONMENT)
    if done.returncode:
        sys.exit(f"{command[:3]} failed: {done.stderr}")
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.stdout


def tidemark(*arguments):
    return measure(BUILD / "tidemark", *arguments)


def shell_load(source, database):
    """The sqlite3 shell's quickest durable load: the whole file as one JSON array, into an indexed table."""
    whole = f"'[' || replace(trim(CAST(readfile('{source}') AS TEXT), x'0a'), x'0a', ',') || ']'"
    return measure("sqlite3", database, "; ".join((
        "PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL", "PRAGMA cache_size = -65536",
        f"CREATE TABLE expenses({', '.join(f'{name} {kind}' for name, kind in COLUMNS.items())})",
        "CREATE INDEX expenses_by_category ON expenses(category)",
        f"INSERT INTO expenses SELECT {', '.join(f'value ->> {name!r}' for name in COLUMNS)} FROM json_each({whole})",
    )))[0]


@contextmanager
def hub(data):
    process = subprocess.Popen([BUILD / "tidemark", "hub", "serve", "--data", data, "--listen", "127.0.0.1:0", "--no-auth"],
                               stderr=subprocess.PIPE, text=True, env=ENVIRONMENT)
    try:
        yield next(match[0] for line in process.stderr if (match := re.search(r"http://\S+", line)))
    finally:
        process.terminate()
        process.wait()


def report(name, figure, unit, limit=None):
    missed = limit is not None and figure > limit
    misses.extend([name] if missed else [])
    verdict = "" if limit is None else f"  at most {limit}: {'MISSED' if missed else 'met'}"
    print(f"{name:<58}{figure:8.2f} {unit:<4}{verdict}", flush=True)


def new_store(path, model=None):
    if model:
        tidemark("model", "apply", model, "--store", path)
        tidemark("import", model.with_name("Category.json"), "--store", path)
    return path


def library(*arguments):
    _, peak, output = measure(BUILD / "tidemark-bench", *arguments)
    return peak, output


def import_and_sync(folder, source, model):
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory(dir=folder) as scratch, hub(Path(scratch, "hub.db")) as url:
            sender, receiver, plain = (Path(scratch, name) for name in ("a.db", "b.db", "shell.db"))
            shell = shell_load(source, plain)
            importing = ("import", source, "--entity", "Expense", "--store", new_store(sender, model))
            first, again = tidemark(*importing)[0], tidemark(*importing)[0]
            syncing = sum(tidemark("sync", "--hub", url, "--store", store)[0] for store in (sender, new_store(receiver, model)))
            runs.append((shell, first / shell, again / first, syncing / shell, receiver.stat().st_size / plain.stat().st_size))
    shell, first, again, syncing, size = map(statistics.median, zip(*runs))
    print(f"200,000 records {'with' if model else 'without'} a model")
    report("  the sqlite3 shell's load", shell, "s")
    report("  import, against the shell", first, "x", limit=1)
    report("  import again, against the first", again, "x")
    report("  push and pull, against the shell", syncing, "x")
    report("  the store's size, against the shell's", size, "x")


def write_orders(path, objects):
    """Orders with three lines and, among a twentieth as many, a nested customer: about this many objects in all."""
    chance = random.Random(objects)
    with open(path, "w") as file:
        for _ in range(objects * 20 // 81):
            customer = chance.randrange(objects // 81)
            print(json.dumps({
                "ID": str(uuid.UUID(int=chance.getrandbits(128), version=4)), "placed_at": 1_700_000_000 + chance.randrange(10**8),
                "customer": {"id": customer, "name": f"Customer {customer}"},
                "lines": [{"what": chance.choice(VOCABULARY), "price": f"{chance.randrange(10_000) / 100:.2f}"} for _ in range(3)],
            }), file=file)
    return path


def nesting_and_migrating(folder):
    entities = {
        "Customer": {"key": "id", "attributes": {"id": "integer", "name": "string"}},
        "Line": {"attributes": {"what": "string", "price": "decimal"}, "relationships": {"order": {"to": "Order"}}},
        "Order": {"key": "id", "attributes": {"id": "uuid", "placedAt": "date"}, "relationships": {
            "customer": {"to": "Customer"}, "lines": {"to": "Line", "many": True, "inverse": "order", "onDelete": "cascade"}}}}
    (folder / "first.json").write_text(json.dumps({"entities": entities}))
    entities["Line"]["attributes"] = {"item": {"type": "string", "originalName": "what"}, "price": "double", "note": "string?"}
    (folder / "second.json").write_text(json.dumps({"entities": entities}))
    figures = {}
    for objects, runs in (200_000, RUNS), (2_000_000, 1):
        source, results = write_orders(folder / "orders.jsonl", objects), []
        for _ in range(runs):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                store = ("--store", Path(scratch, "a.db"))
                tidemark("model", "apply", folder / "first.json", *store)
                results.append(tidemark("import", source, *store)[:2] + tidemark("model", "apply", folder / "second.json", *store)[:2])
        figures[objects] = list(map(statistics.median, zip(*results)))
    small, large = figures.values()
    for index, name in (0, "A nested import"), (2, "A migration"):
        print(name)
        report("  200,000 objects", small[index], "s")
        report("  2,000,000, against that", large[index] / small[index], "x", limit=12)
        report("  peak memory at 2,000,000", large[index + 1], "MiB", limit=192)


@contextmanager
def daemon(store, *flags):
    process = subprocess.Popen([BUILD / "tidemark", "daemon", "--store", store, *flags], stderr=subprocess.PIPE, text=True, env=ENVIRONMENT)
    try:
        next(line for line in process.stderr if "Serving" in line)
        yield Path("/proc", str(process.pid))
    finally:
        process.terminate()
        process.wait()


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
    return text


def resident(process):
    return int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) / 1024


def serving(folder):
    store, other, seconds = folder / "served.db", folder / "other.db", 60

    def ticks():
        return sum(map(int, (process / "stat").read_text().split()[13:15]))

    def write(writer):
        connection, count = connect(store), 0
        while time.monotonic() < end:
            count += 1
            call(connection, "PATCH", f"/v1/objects/e/{writer}-{count % 200}", {"count": count, f"round{count // 200 % 8}": count})
        return count

    with hub(folder / "served-hub.db") as url, daemon(store, "--hub", url) as process:
        time.sleep(4)
        before = ticks()
        time.sleep(10)
        print("An idle daemon")
        report("  memory", resident(process), "MiB", limit=30)
        report("  CPU in ten seconds", (ticks() - before) * 10, "ms", limit=10)
        end, samples = time.monotonic() + seconds, []
        with ThreadPoolExecutor(16) as pool:
            counts = pool.map(write, range(16))
            while time.monotonic() < end - 1:
                time.sleep(0.5)
                samples.append((resident(process), len(list((process / "fd").iterdir())), Path(f"{store}-wal").stat().st_size / 2**20))
        counts = list(counts)
        call(connect(store), "POST", "/v1/sync")
        tidemark("sync", "--hub", url, "--store", other)
        arrived = {line["id"]: line["values"] for line in map(json.loads, tidemark("export", "--store", other)[2].splitlines())}
    lost = sum(arrived.get(f"{writer}-{count % 200}", {}).get(f"round{count // 200 % 8}") != count
               for writer, total in enumerate(counts) for count in range(max(total - 1599, 1), total + 1))
    print("16 writers on the socket for a minute")
    report("  writes a second", sum(counts) / seconds, "")
    report("  acknowledged values missing on a second device", lost, "", limit=0)
    third = len(samples) // 3
    for index, (name, unit, limit) in enumerate((("memory", "MiB", 4), ("descriptors", "", 4), ("write-ahead log", "MiB", 4))):
        middle, last = (statistics.median(sample[index] for sample in part) for part in (samples[third:-third], samples[-third:]))
        report(f"  {name}: {middle:.0f} in the middle third; growth in the last", last - middle, unit, limit=limit)


with tempfile.TemporaryDirectory(prefix="tidemark-bench") as name:
    folder = Path(name)
    ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": name}
    if sys.argv[2:]:
        sys.exit(globals()[sys.argv[2]](folder))
    serving(folder)
    nesting_and_migrating(folder)
    model = folder / "model.json"
    model.write_text(library("model")[1])
    (folder / "Category.json").write_text(json.dumps([{"id": key, "name": key} for key in CATEGORIES]))
    sources = {count: write_expenses(folder / f"{count}.jsonl", count) for count in (100_000, 200_000, 1_000_000)}

    def filled(name, count, model):
        return tidemark("import", sources[count], "--entity", "Expense", "--store", new_store(folder / name, model))[1]

    for choice, name in (None, "plain.db"), (model, "large.db"):
        import_and_sync(folder, sources[200_000], choice)
        report("  peak memory importing 1,000,000", filled(name, 1_000_000, choice), "MiB", limit=192)
    print("The library")
    filled("small.db", 100_000, model)
    raw, fetch = map(float, library("fetch", folder / "small.db")[1].split())
    report("  a raw sqlite3_step loop over 100,000", raw * 1000, "ms")
    report("  fetching and reading them, against that", fetch, "x", limit=5)
    peak, walked = library("walk", folder / "large.db")
    assert int(walked) == 1_000_000
    report("  peak memory walking 1,000,000, sorted", peak, "MiB", limit=64)
    for kind, figure in zip(("in memory", "on disk, new", "on disk, again"), library("open", folder / "open")[1].split()):
        report(f"  opening a container {kind}", float(figure) * 1000, "ms")
sys.exit(f"Missed: {'; '.join(name.strip() for name in misses)}" if misses else 0)

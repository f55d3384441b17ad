"""The speed and the memory of everyday work. Each part hands its measurements to a `Bench`."""
import http.client
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import workloads
from figures import Figure
from processes import bytes_on_the_wire, call, connect, hub, library, measure, memory, serving, tidemark


def prepare(shared):
    """Writes the model and the categories that the expenses need."""
    (shared / "model.json").write_text(library("model").output)
    (shared / "Category.json").write_text(json.dumps([{"id": key, "name": key} for key in workloads.CATEGORIES]))


def expenses(bench, count):
    path = bench.shared / f"{count}.jsonl"
    return path if path.exists() else workloads.write_lines(path, workloads.expenses(count))


def typed(bench, store, with_categories=True):
    tidemark("model", "apply", bench.shared / "model.json", "--store", store)
    if with_categories:
        tidemark("import", bench.shared / "Category.json", "--store", store)
    return store


def load(store, source):
    return tidemark("import", source, "--entity", "Expense", "--store", store)


def sync(url, *stores):
    return [tidemark("sync", "--hub", url, "--store", store) for store in stores]


def standard(bench):
    """200,000 expenses with their model"""
    source = expenses(bench, 200_000)

    def import_and_sync(folder):
        shell_store = folder / "shell.db"
        shell = measure("sqlite3", shell_store, workloads.load_into_columns(source)).seconds
        sender = typed(bench, folder / "a.db")
        receiver = typed(bench, folder / "b.db", with_categories=False)
        first = load(sender, source).seconds
        again = load(sender, source).seconds
        with hub(folder) as server:
            syncing = sum(done.seconds for done in sync(server.url, sender, receiver))
        size = receiver.stat().st_size / shell_store.stat().st_size
        return [Figure("The sqlite3 shell's load", shell, "s", is_yardstick=True),
                Figure("Import, against the shell", first / shell, "x", 0.5),
                Figure("Import again, against the first", again / first, "x", 0.7),
                Figure("Push and pull, against the shell", syncing / shell, "x", 1.5),
                Figure("The store's size, against the shell's", size, "x", 1.25)]

    def push(folder):
        store = typed(bench, folder / "a.db")
        load(store, source)
        with hub(folder) as server:
            sent = bytes_on_the_wire(server.url, lambda url: sync(url, store))
        return [Figure("Bytes on the wire, against the file", sent / source.stat().st_size, "x", 0.3)]

    bench.measure(import_and_sync, rounds=9)
    bench.measure(push, rounds=1)


def shapes(bench):
    """Without a model, against the shell storing each record as text"""
    def run(folder):
        own = tidemark("import", source, "--store", folder / "a.db").seconds
        shell = measure("sqlite3", folder / "shell.db", workloads.load_as_text(source)).seconds
        return [Figure(f"Import {name} records, against the shell", own / shell, "x", 1)]

    for name, records, indent in (("wide", workloads.wide(40_000), None), ("nested", workloads.orders(200_000), None),
                                  ("pretty-printed", workloads.expenses(200_000), 2)):
        source = workloads.write_array(bench.shared / "records.json", records, indent)
        bench.measure(run)


def growth(bench):
    """Large stores"""
    def seconds_a_record(folder, count):
        return load(typed(bench, folder / f"{count}.db"), expenses(bench, count)).seconds / count

    def importing(folder):
        small = seconds_a_record(folder, 200_000)
        large = seconds_a_record(folder, 2_000_000)
        return [Figure("Time a record at 2,000,000, against 200,000", large / small, "x", 2)]

    def edit_seconds(url, sender, receiver, turn):
        key = next(workloads.expenses(1))["id"]
        steps = [tidemark("put", "Expense", key, json.dumps({"amount": turn}), "--store", sender),
                 *sync(url, sender, receiver),
                 tidemark("status", "--store", receiver)]
        return sum(step.seconds for step in steps)

    def use_store(folder, count):
        """Returns the time of an edit, and the figures of memory."""
        folder.mkdir()
        with hub(folder) as server:
            sender = typed(bench, folder / "a.db")
            receiver = typed(bench, folder / "b.db", with_categories=False)
            peaks = {"importing": load(sender, expenses(bench, count)).peak,
                     "syncing": max(done.peak for done in sync(server.url, sender, receiver)),
                     "of the hub with": memory(server, "VmHWM")}
            edit = median(edit_seconds(server.url, sender, receiver, turn) for turn in range(15))
        walk = library("walk", receiver)
        assert int(walk.output) == count
        return edit, [*(Figure(f"Peak memory {name} {count:,}", peak, "MiB", 192) for name, peak in peaks.items()),
                      Figure(f"Peak memory walking {count:,}, sorted", walk.peak, "MiB", 64)]

    def using(folder):
        small, _ = use_store(folder / "small", 10_000)
        large, peaks = use_store(folder / "large", 1_000_000)
        return [Figure("An edit, its sync and a status: 1,000,000 against 10,000", large / small, "x", 1.5), *peaks]

    bench.measure(importing)
    bench.measure(using, rounds=1)


def nesting(bench):
    """Orders with nested customers and lines, onto a model; then a rename, a retype and an addition"""
    entities = {
        "Customer": {"key": "id", "attributes": {"id": "integer", "name": "string"}},
        "Line": {"attributes": {"what": "string", "price": "decimal"}, "relationships": {"order": {"to": "Order"}}},
        "Order": {"key": "id", "attributes": {"id": "uuid", "placedAt": "date"}, "relationships": {
            "customer": {"to": "Customer"}, "lines": {"to": "Line", "many": True, "inverse": "order", "onDelete": "cascade"}}}}
    (bench.shared / "first.json").write_text(json.dumps({"entities": entities}))
    entities["Line"]["attributes"] = {"item": {"type": "string", "originalName": "what"}, "price": "double", "note": "string?"}
    (bench.shared / "second.json").write_text(json.dumps({"entities": entities}))

    # Twenty orders make 81 objects: themselves, sixty lines and a customer.
    sources = [workloads.write_lines(bench.shared / f"orders{count}.jsonl", workloads.orders(count * 20 // 81))
               for count in (200_000, 2_000_000)]

    def import_and_migrate(source, store):
        tidemark("model", "apply", bench.shared / "first.json", "--store", store)
        return (tidemark("import", source, "--entity", "Order", "--store", store),
                tidemark("model", "apply", bench.shared / "second.json", "--store", store))

    def run(folder):
        small_steps, large_steps = (import_and_migrate(source, folder / f"{source.stem}.db") for source in sources)
        results = []
        for name, small, large in zip(("A nested import", "A migration"), small_steps, large_steps):
            results += [Figure(f"{name} of 200,000 objects", small.seconds, "s"),
                        Figure(f"{name} of 2,000,000, against 200,000", large.seconds / small.seconds, "x", 12),
                        Figure(f"{name} of 2,000,000: peak memory", large.peak, "MiB", 192)]
        return results

    bench.measure(run)


def objects(bench):
    """100,000 managed objects, against raw SQLite calls from Swift"""
    def against_raw_calls(name, done):
        raw, ratio = map(float, done.output.split())
        return [Figure(f"{name}: the raw calls", raw * 1000, "ms", is_yardstick=True),
                Figure(f"{name}, against raw calls", ratio, "x", 3)]

    def fetching(folder):
        store = typed(bench, folder / "a.db")
        load(store, expenses(bench, 100_000))
        return against_raw_calls("Fetch and read", library("fetch", store))

    def inserting(folder):
        return against_raw_calls("Insert and save", library("insert", folder / "new"))

    def opening(folder):
        times = map(float, library("open", folder / "open").output.split())
        return [Figure(f"Opening a container {kind}", seconds * 1000, "ms")
                for kind, seconds in zip(("in memory", "on disk, new", "on disk, again"), times)]

    # The executable prints medians of its own, but a shared machine keeps one speed for longer than it runs.
    bench.measure(fetching, rounds=7)
    bench.measure(inserting, rounds=3)
    bench.measure(opening, rounds=5)


def serving_daemon(store, server):
    return serving("daemon", "--store", store, "--hub", server.url)


def latency(bench):
    """From a write on one daemon to the event on another"""
    def timed(action, *arguments):
        start = time.perf_counter()
        action(*arguments)
        return time.perf_counter() - start

    def yardstick(plain, loopback):
        for _ in range(3):
            plain.execute("INSERT INTO t VALUES (1)")
        for _ in range(2):
            call(loopback, "GET", "/healthz")

    def write_and_wait(writer, events, turn):
        call(writer, "PATCH", "/v1/objects/e/x", {"turn": turn})
        next(line for line in events if line.startswith(b"data:"))

    def run(folder):
        with hub(folder) as server, serving_daemon(folder / "a.db", server), serving_daemon(folder / "b.db", server):
            plain = sqlite3.connect(folder / "plain.db", isolation_level=None)
            plain.executescript(workloads.DURABLE + "CREATE TABLE t(x)")
            loopback = http.client.HTTPConnection(server.url.removeprefix("http://"))
            writer = connect(folder / "a.db")
            reader = connect(folder / "b.db")
            reader.request("GET", "/v1/changes")
            events = reader.getresponse()
            pairs = []
            for turn in range(101):
                pairs.append((timed(yardstick, plain, loopback), timed(write_and_wait, writer, events, turn)))
                time.sleep(0.05)
        base, whole = map(median, zip(*pairs))
        return [Figure("Three durable commits and two loopback requests", base * 1000, "ms", is_yardstick=True),
                Figure("From write to event, against those", whole / base, "x", 10)]

    bench.measure(run)


def daemon(bench):
    """A daemon at rest, and with 16 writers on its socket for a minute"""
    def cpu_milliseconds(running):
        return 10 * sum(map(int, (running.process / "stat").read_text().split()[13:15]))

    def at_rest(running):
        time.sleep(4)
        before = cpu_milliseconds(running)
        time.sleep(10)
        return [Figure("At rest: memory", memory(running), "MiB", 30),
                Figure("At rest: CPU in ten seconds", cpu_milliseconds(running) - before, "ms", 10, noise=10)]

    def cell(writer, count):
        """The object and the property of a write. Each writer has 200 objects of 8 properties."""
        return f"{writer}-{count % 200}", f"p{count // 200 % 8}"

    def write(store, writer, end):
        connection = connect(store)
        count = 0
        while time.monotonic() < end:
            count += 1
            key, name = cell(writer, count)
            call(connection, "PATCH", f"/v1/objects/e/{key}", {name: count})
        return count

    def count_missing(store, totals):
        """The last 1,600 writes of each writer must all still be there."""
        lines = map(json.loads, tidemark("export", "--store", store).output.splitlines())
        arrived = {line["id"]: line["values"] for line in lines}
        missing = 0
        for writer, total in enumerate(totals):
            for count in range(max(total - 1599, 1), total + 1):
                key, name = cell(writer, count)
                missing += arrived.get(key, {}).get(name) != count
        return missing

    def sample(running, store):
        descriptors = len(list((running.process / "fd").iterdir()))
        return memory(running), descriptors, Path(f"{store}-wal").stat().st_size / 2**20

    def steadiness(samples):
        third = len(samples) // 3
        for (name, unit), series in zip((("Memory", "MiB"), ("Descriptors", ""), ("The write-ahead log", "MiB")), zip(*samples)):
            middle = median(series[third:-third])
            yield Figure(f"{name} in the middle third", middle, unit, noise=1)
            yield Figure(f"{name}: growth in the last third", median(series[-third:]) - middle, unit, 4, noise=2)

    def run(folder):
        store = folder / "a.db"
        with hub(folder) as server, serving_daemon(store, server) as running:
            resting = at_rest(running)
            end = time.monotonic() + 60
            samples = []
            with ThreadPoolExecutor(16) as pool:
                writers = [pool.submit(write, store, writer, end) for writer in range(16)]
                while time.monotonic() < end - 1:
                    time.sleep(0.5)
                    samples.append(sample(running, store))
            totals = [writer.result() for writer in writers]
            call(connect(store), "POST", "/v1/sync")
            sync(server.url, folder / "b.db")
        return [*resting,
                Figure("Writes a second", sum(totals) / 60, "", more_is_better=True),
                Figure("Acknowledged values missing on a second device", count_missing(folder / "b.db", totals), "", 0),
                *steadiness(samples)]

    bench.measure(run, rounds=1)

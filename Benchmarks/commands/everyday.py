"""Imports onto models with checks, a nightly update, writes beside an import, a large cascade, shared commits and many long polls."""
import json
import multiprocessing
import resource
import socket
import sqlite3
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import workloads
from figures import report
from processes import call, connect, measure, memory, serving, tidemark
from stores import Store, scratch

RUNS = 3
FIELDS = {"id": "string", "title": "string", "amount": "double", "date": "date", "note": "string?", "paid": "boolean",
          "quantity": "integer", "receipt": "string"}
INDEXED = {"key": "id", "attributes": FIELDS, "unique": [["receipt"]], "indexes": [["date"]]}
MODELS = {
    "a unique attribute and an index": {"Expense": INDEXED},
    "those and inheritance": {"Entry": INDEXED | {"abstract": True}, "Expense": {"parent": "Entry"}, "Refund": {"parent": "Entry"}},
}
PAIRED = {"Expense": {"key": "id", "attributes": {name: kind for name, kind in FIELDS.items() if name != "receipt"}, "indexes": [["date"]],
                      "relationships": {"receipt": {"to": "Receipt", "inverse": "expense", "optional": True}}},
          "Receipt": {"relationships": {"expense": {"to": "Expense", "optional": True}}}}


def expenses(count, raised_by=0):
    for record in workloads.expenses(count):
        yield {name: record.get(name) for name in FIELDS} | {"amount": record["amount"] + raised_by, "receipt": record["id"][::-1]}


def shell(database, lines, statements):
    """The time of the sqlite3 shell, for which the table `input` has the lines of a file."""
    text = f"rtrim(CAST(readfile('{lines}') AS TEXT), char(10))"
    source = f"CREATE TEMP VIEW input AS SELECT value FROM json_each('[' || replace({text}, char(10), ',') || ']');"
    return measure("sqlite3", database, f"{workloads.DURABLE} {source} BEGIN; {statements}; COMMIT").seconds


def load(store, lines):
    return tidemark("import", lines, "--entity", "Expense", "--store", store.path)


def importing(folder):
    first, second = (workloads.write_lines(folder / f"{by}.jsonl", expenses(200_000, by)) for by in (0, 1))
    columns = ", ".join(f"value ->> '{name}' AS {name}" for name in FIELDS)
    loading = f"""CREATE TABLE e AS SELECT {columns} FROM input; CREATE UNIQUE INDEX by_id ON e(id);
                  CREATE UNIQUE INDEX by_receipt ON e(receipt); CREATE INDEX by_date ON e(date)"""
    updating = """UPDATE e SET amount = new.amount FROM (SELECT value ->> 'id' AS id, value ->> 'amount' AS amount FROM input) new
                  WHERE e.id = new.id"""
    for number, (title, entities) in enumerate(MODELS.items()):
        stores = [Store(folder / f"{number}-{run}.db", entities) for run in range(RUNS)]
        ratios = [load(store, first).seconds / shell(f"{store.path}.shell", first, loading) for store in stores]
        report(f"Import 200,000 with {title}", median(ratios), "x", 1)
    ratios = [load(store, second).seconds / shell(f"{store.path}.shell", second, updating) for store in stores]
    report("Import them again, with one field changed in each", median(ratios), "x", 3)

    paired = [Store(folder / f"paired-{run}.db", PAIRED) for run in range(RUNS)]
    for store in paired:
        store.load("Receipt", ({"id": record["receipt"]} for record in expenses(200_000)))
    ratios = [load(store, first).seconds / shell(f"{store.path}.shell", first, loading) for store in paired]
    report("Import 200,000 that each take a partner", median(ratios), "x", 1)
    nesting = workloads.write_lines(folder / "nesting.jsonl", (record | {"receipt": {"id": record["receipt"]}} for record in expenses(200_000)))
    nested = [Store(folder / f"nested-{run}.db", PAIRED) for run in range(RUNS)]
    ratios = [load(store, nesting).seconds / shell(f"{store.path}.shell", first, loading) for store in nested]
    report("Import 200,000 that each nest a new partner", median(ratios), "x", 1)

    def runs(count):
        lines = workloads.write_lines(folder / "many.jsonl", expenses(count))
        return [load(Store(folder / f"many{count}-{run}.db", {"Expense": INDEXED}), lines) for run in range(RUNS)]

    small, large = runs(100_000), runs(1_000_000)
    report("The indexed import of 1,000,000 against 100,000", median(run.seconds for run in large) / median(run.seconds for run in small), "x", 13)
    report("Its peak memory", max(run.peak for run in large), "MiB", 192)


def longest_wait(store, lines, *flags):
    """The time of the slowest of the small writes that follow each other for as long as an import runs."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(store.run, "import", lines, "--entity", "Expense", *flags)
        waits = []
        while not running.done():
            waits.append(store.put("Note", "small", n=len(waits)).seconds)
            time.sleep(0.05)
        running.result()
    return max(waits)


def writing_beside_imports(folder, count=1_000_000):
    """The yardstick is an import of only the two fields that the model keeps, nearly all of whose time goes into writing rows."""
    entities = {"Expense": {"key": "id", "attributes": {"id": "string", "title": "string"}}, "Note": {"attributes": {"n": "integer"}}}
    kept = [{"id": record["id"], "title": record["title"]} for record in workloads.expenses(count)]
    unwanted = next(workloads.wide(1))
    narrow = workloads.write_lines(folder / "narrow.jsonl", kept)
    wide = workloads.write_lines(folder / "wide.jsonl", (unwanted | record for record in kept))
    writing = median(load(Store(folder / f"alone-{run}.db", entities), narrow).seconds for run in range(RUNS))
    for name, lines in ("that is quick to read", narrow), ("that is slow to read", wide):
        waits = [longest_wait(Store(folder / f"{lines.stem}-{run}.db", entities), lines, "--unknown", "ignore") for run in range(RUNS)]
        report(f"A write's wait for an import {name}", median(waits) / writing, "x", 1.25)


def cascading(folder):
    store = Store(folder / "cascade.db", {
        "Shop": {"relationships": {"sales": {"to": "Sale", "many": True, "inverse": "shop", "onDelete": "cascade", "optional": True}}},
        "Sale": {"attributes": {"title": "string"}, "relationships": {"shop": {"to": "Shop"}}}})
    store.load("Shop", [{"id": "north"}])
    store.load("Sale", ({"id": record["id"], "title": record["title"], "shop": "north"} for record in workloads.expenses(500_000)))
    run = tidemark("delete", "Shop", "north", "--store", store.path)
    assert store.count("Sale") == 0
    report("Peak memory of a delete that cascades to 500,000", run.peak, "MiB", 192)


def patch_for(store, seconds, writer):
    connection, count, end = connect(store), 0, time.monotonic() + seconds
    while time.monotonic() < end:
        count += 1
        call(connection, "PATCH", f"/v1/objects/e/{writer}-{count % 200}", {"n": count})
    return count


def sharing_commits(folder, seconds=8):
    plain = sqlite3.connect(folder / "plain.db", isolation_level=None)
    plain.executescript(workloads.DURABLE + "CREATE TABLE t(x)")
    commits, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        plain.execute("INSERT INTO t VALUES (1)")
        commits += 1
    store = folder / "shared.db"
    with serving("daemon", "--store", store), multiprocessing.get_context("fork").Pool(16) as clients:
        writes = sum(clients.starmap(patch_for, [(store, seconds, writer) for writer in range(16)], chunksize=1))
    report("Durable commits a second, one after another", commits / seconds, "")
    report("Writes a second from 16 clients on the socket", writes / seconds, "")
    report("The time of one such write, against a commit", commits / writes, "x", 0.33)


def long_poll(token):
    """A request to wait in an empty space. Its zstd frame has one block that is stored as it is."""
    header = json.dumps({"cursor": 0, "seconds": 45}).encode()
    content = bytes([len(header)]) + header
    body = b"TDMK\x01\x28\xb5\x2f\xfd\x20" + bytes([len(content)]) + (len(content) << 3 | 1).to_bytes(3, "little") + content
    return (f"POST /v1/spaces/default/wait HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/vnd.tidemark\r\nContent-Length: {len(body)}\r\n\r\n").encode() + body


def holding_long_polls(folder, count=15_000):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    data, key, certificate = folder / "polls.db", folder / "hub.key", folder / "hub.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=hub",
                    "-addext", "subjectAltName=DNS:hub", "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tokens = [tidemark("hub", "token", "add", f"shop{number}", "--data", data).output.strip() for number in range(10)]
    tls = ssl.create_default_context(cafile=certificate)
    with serving("hub", "serve", "--data", data, "--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key) as hub:
        def open_poll(number):
            plain = socket.create_connection(("127.0.0.1", int(hub.url.rsplit(":", 1)[1])))
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            poll = tls.wrap_socket(plain, server_hostname="hub")
            poll.sendall(long_poll(tokens[number % len(tokens)]))
            return poll

        # All must be open before the first reaches its deadline.
        with ThreadPoolExecutor(8) as pool:
            polls = list(pool.map(open_poll, range(count)))
        time.sleep(1)
        answered = 0
        for poll in polls:
            poll.setblocking(False)
            try:
                answered += bool(poll.recv(1))
            except ssl.SSLWantReadError:
                pass
        report(f"Of {count:,} long polls over TLS, those that the hub does not hold", answered, "", 0)
        report("The hub's peak memory", memory(hub, "VmHWM"), "MiB", 512)
        for poll in polls:
            poll.close()


def everyday():
    """Everyday work"""
    for part in importing, writing_beside_imports, cascading, sharing_commits, holding_long_polls:
        with scratch() as folder:
            part(folder)

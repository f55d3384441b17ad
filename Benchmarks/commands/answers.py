"""What CSV, a grouped sum and a search cost."""
import csv
import random
import sqlite3
import time
from contextlib import closing
from statistics import median

import workloads
from figures import report
from processes import call, connect, measure, memory, serving
from scaling import compare
from stores import Store, scratch

ENTITIES = {"Sale": {"key": "id", "attributes": {"id": "string", "shop": "string", "at": "date", "total": "decimal", "quantity": "integer", "title": "string"}}}
TABLE = "CREATE TABLE sale(id TEXT PRIMARY KEY, shop TEXT, at TEXT, total REAL, quantity INT, title TEXT)"


def write_sales(path, count):
    chance = random.Random(4)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(ENTITIES["Sale"]["attributes"])
        for expense in workloads.expenses(count):
            writer.writerow((expense["id"], f"shop {chance.randrange(20)}", expense["date"], f"{expense['amount']:.2f}", expense["quantity"], expense["title"]))
    return path


def load_in_shell(path, source):
    return measure("sqlite3", path, workloads.DURABLE + TABLE, f".import --csv --skip 1 {source} sale")


def importing(shared):
    source = write_sales(shared / "sales.csv", 200_000)
    pairs = []
    for _ in range(7):
        with scratch() as folder:
            pairs.append((Store(folder / "a.db", ENTITIES).run("import", source, "--entity", "Sale"), load_in_shell(folder / "shell.db", source)))
    report("Importing 200,000 rows of CSV, against the shell's .import", median(ours.seconds / shell.seconds for ours, shell in pairs), "x", 1.5)
    report("Its peak of memory", max(ours.peak for ours, _ in pairs), "MiB", 192)


def grouped_sum(store, shell):
    sql = "SELECT shop, substr(at, 1, 10), sum(total) FROM sale GROUP BY 1, 2"
    pairs = [(store.run("query", "Sale", "--group-by", "shop,day(at)", "--select", "sum(total)"), measure("sqlite3", shell, sql)) for _ in range(5)]
    assert pairs[0][0].output.count("\n") == pairs[0][1].output.count("\n")
    report("A grouped sum over 1,000,000, against the shell's", median(ours.seconds / theirs.seconds for ours, theirs in pairs), "x", 2)
    report("Its peak of memory", max(ours.peak for ours, _ in pairs), "MiB", 192)


def search(store):
    """The yardstick runs the FTS5 query on the store's own file. Python only starts it, and takes its fifty rows."""
    def seconds(work):
        times = []
        for _ in range(15):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return median(times)

    sql = "SELECT * FROM Sale WHERE tm_change IN (SELECT rowid FROM tm_Sale_search WHERE tm_Sale_search MATCH ?) ORDER BY id LIMIT 50"
    with serving("daemon", "--store", store.path) as daemon, closing(connect(store.path)) as socket, closing(sqlite3.connect(store.path)) as database:
        request = seconds(lambda: call(socket, "GET", "/v1/objects/Sale?limit=1"))
        raw = seconds(lambda: database.execute(sql, ['"coff"* "train"*']).fetchall())
        ours = seconds(lambda: call(socket, "GET", "/v1/objects/Sale?search=coff+train&limit=50"))
        report("A search in 1,000,000 on the socket", ours * 1000, "ms")
        report("The same, against its FTS5 query and one request", ours / (raw + request), "x", 2)
        report("The daemon's peak of memory", memory(daemon, "VmHWM"), "MiB", 192)


def answers():
    """CSV, sums and search"""
    with scratch() as folder:
        importing(folder)
    with scratch() as folder:
        source = write_sales(folder / "sales.csv", 1_000_000)
        store = Store(folder / "a.db", {"Sale": {**ENTITIES["Sale"], "search": ["title"]}})
        run = store.run("import", source, "--entity", "Sale")
        report("Importing 1,000,000 rows of CSV with an index of words", run.seconds, "s")
        report("Its peak of memory", run.peak, "MiB", 192)
        load_in_shell(folder / "shell.db", source)
        grouped_sum(store, folder / "shell.db")
        search(store)

    def in_and_out(folder, count):
        store = Store(folder / "a.db", {"Sale": {**ENTITIES["Sale"], "search": ["title"]}})
        loading = store.run("import", write_sales(folder / "sales.csv", count), "--entity", "Sale")
        return loading.seconds + store.run("query", "Sale", "--csv", "--sort", "natural(title)").seconds

    compare("Importing CSV with an index of words, and writing it in natural order", in_and_out, 20_000, runs=1)

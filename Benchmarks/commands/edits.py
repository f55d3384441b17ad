"""What history, counters, merged texts and undo cost."""
import json
import random
import shutil
import sqlite3
from contextlib import closing
from statistics import median

import workloads
from figures import report
from processes import call, connect, hub, on_day, serving
from scaling import compare
from stores import Store, scratch

COUNT = 200_000
ENTITIES = {
    "Expense": {"key": "id", "attributes": {
        "id": "uuid", "title": "string", "amount": "double", "date": "date", "note": "string?", "paid": "boolean",
        "quantity": "integer", "category": "uuid"}},
    "Product": {"key": "id", "attributes": {
        "id": "string", "price": "integer?", "stock": {"type": "integer", "default": 0, "merge": "counter"},
        "note": {"type": "string?", "merge": "text"}}}}


def first_push(folder):
    """The two hubs take turns, and each gets a copy of the same store."""
    def seconds(days):
        with scratch() as own, hub(own, "--history", days) as server:
            return Store(shutil.copy(store.path, own / "a.db")).sync(server.url).seconds

    store = Store(folder / "a.db", ENTITIES)
    store.load("Expense", workloads.expenses(COUNT))
    with_history, without = map(median, zip(*((seconds("30"), seconds("0")) for _ in range(7))))
    report("The first push of 200,000, with history against without", with_history / without, "x", 1.1)


def steady_edits(folder, products=2_000, edits_a_day=200):
    """Each edit is a push of its own, as from a daemon. That is the worst case, since the hub keeps a token for each push."""
    store = Store(folder / "a.db", ENTITIES)
    store.load("Product", ({"id": f"p{number}", "price": 0} for number in range(products)))
    chance = random.Random(5)
    sizes = {}
    for day in range(1, 91):
        with on_day(day), hub(folder) as server, serving("daemon", "--store", store.path, "--hub", server.url), \
                closing(connect(store.path)) as connection:
            for _ in range(edits_a_day):
                call(connection, "PATCH", f"/v1/objects/Product/p{chance.randrange(products)}", {"price": chance.randrange(10**4)})
                call(connection, "POST", "/v1/sync")
        sizes[day] = (folder / "hub.db").stat().st_size
    report("The hub's size after 90 days of edits, against 45", sizes[90] / sizes[45], "x", 1.1)


def many_adds(folder):
    """An object's size is that of its state on the hub."""
    def size_after(more_adds):
        for store in stores:
            with serving("daemon", "--store", store.path), closing(connect(store.path)) as connection:
                for _ in range(more_adds):
                    call(connection, "POST", "/v1/batch", {"op": "add", "entity": "Product", "id": "tea", "values": {"stock": 1}})
            store.sync(server.url)
        with closing(sqlite3.connect(folder / "hub.db")) as database:
            return database.execute("SELECT sum(length(state)) FROM tidemark_versions").fetchone()[0]

    stores = [Store(folder / f"{name}.db", ENTITIES) for name in "abc"]
    stores[0].put("Product", "tea")
    with hub(folder) as server:
        for store in stores:
            store.sync(server.url)
        small = size_after(100)
        large = size_after(9_900)
    assert stores[-1].count("Product", "--where", "stock == 30000") == 1
    report("An object after 10,000 adds from three devices, against 100", large / small, "x", 1.5)


def undoing_an_import(folder, count):
    """Returns the push of an import that changes every amount, and its undo, which includes both of its syncs."""
    store = Store(folder / "a.db", ENTITIES)
    with hub(folder) as server:
        store.load("Expense", workloads.expenses(count))
        store.sync(server.url)
        store.load("Expense", ({**record, "amount": 0} for record in workloads.expenses(count)))
        push = store.sync(server.url)
        undo = store.run("undo", json.loads(store.run("log", "--json").output)[0]["number"])
    assert store.count("Expense", "--where", "amount == 0") == 0
    return push, undo


def merging_texts(folder, lines):
    """Each of 100 notes is edited at its start on one device, and at its end on another."""
    def notes(start, end):
        text = "".join(f"Line {number} of a note.\n" for number in range(lines))
        return ({"id": f"p{number}", "note": start + text + end} for number in range(100))

    first, second = (Store(folder / name, ENTITIES) for name in ("a.db", "b.db"))
    with hub(folder) as server:
        first.load("Product", notes("", ""))
        first.sync(server.url)
        second.sync(server.url)
        first.load("Product", notes("Start\n", ""))
        second.load("Product", notes("", "End\n"))
        first.sync(server.url)
        done = second.sync(server.url)
    assert second.count("Product", "--where", "note BEGINSWITH 'Start' AND note CONTAINS 'End'") == 100
    return done.seconds


def edits():
    """History, counters, texts and undo"""
    for case in first_push, steady_edits, many_adds:
        with scratch() as folder:
            case(folder)
    runs = []
    for count in COUNT // 10, COUNT, COUNT, COUNT:
        with scratch() as folder:
            runs.append(undoing_an_import(folder, count))
    (_, small_undo), *large = runs
    report("Undoing an import of 200,000, against its push", median(undo.seconds / push.seconds for push, undo in large), "x", 3)
    report("Its peak memory", max(undo.peak for _, undo in large), "MiB", 192)
    report("The same, against 20,000", median(undo.seconds for _, undo in large) / small_undo.seconds, "x", 15)
    compare("Merging notes, in lines", merging_texts, 1_000)

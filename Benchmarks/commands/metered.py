"""What an edit costs on a metered link."""
import base64
import random
import time
from contextlib import ExitStack, closing

import workloads
from figures import report
from processes import call, connect, hub, serving, tidemark
from slow_link import slow_link
from stores import Store, scratch

EDITS = 20
LISTS = {
    "List": {"attributes": {"title": "string?"}, "relationships": {"songs": {"to": "Song", "many": True, "ordered": True, "inverse": "lists"}}},
    "Song": {"relationships": {"lists": {"to": "List", "many": True, "inverse": "songs"}}}}


class Meter:
    """Counts the bytes between one device and the hub, headers included."""

    def __init__(self, stack, hub_url):
        self.url, self.up, self.down = stack.enter_context(slow_link(hub_url, bytes_a_second=10**9, delay=0))

    def read(self):
        return self.up.count + self.down.count


def between_daemons(folder):
    writer, reader = Store(folder / "writer.db"), Store(folder / "reader.db")
    writer.load("Expense", ({**expense, "id": "x"} for expense in workloads.expenses(1)))
    with ExitStack() as stack:
        data = folder / "hub.db"
        server = stack.enter_context(serving("hub", "serve", "--data", data, "--listen", "127.0.0.1:0"))
        meters = {"writer": Meter(stack, server.url), "reader": Meter(stack, server.url)}
        for store, (name, meter) in zip((writer, reader), meters.items()):
            token = folder / f"{name}.token"
            token.write_text(tidemark("hub", "token", "add", name, "--data", data).output)
            stack.enter_context(serving("daemon", "--store", store.path, "--hub", meter.url, "--token-file", token))
            store.run("status", "--wait", 10)
        time.sleep(1)
        before = {name: meter.read() for name, meter in meters.items()}
        with closing(connect(writer.path)) as connection:
            for number in range(EDITS):
                call(connection, "PATCH", "/v1/objects/Expense/x", {"quantity": 100 + number})
                time.sleep(0.2)
        assert reader.count("Expense", "--where", f"quantity == {99 + EDITS}") == 1
        for name, meter in meters.items():
            report(f"Bytes for one small edit, for the {name}", (meter.read() - before[name]) / EDITS, "B", 700)


def beside(what, entities, entity, record):
    with scratch() as folder, hub(folder) as server, ExitStack() as stack:
        writer, reader = Store(folder / "writer.db", entities), Store(folder / "reader.db", entities)
        meter = Meter(stack, server.url)
        writer.load(entity, [{"id": "x", **record}])
        writer.sync(server.url)
        reader.sync(meter.url)
        writer.put(entity, "x", title="edited")
        writer.sync(server.url)
        before = meter.read()
        reader.sync(meter.url)
        assert reader.count(entity, "--where", "title == 'edited'") == 1
        report(f"Bytes for a reader, beside {what}", meter.read() - before, "B", 3000)


def metered():
    """Bytes on a metered link"""
    with scratch() as folder:
        between_daemons(folder)
    beside("a value of 1 MB", None, "Scan", {"scan": base64.b64encode(random.Random(1).randbytes(750_000)).decode()})
    beside("a list of 10,000", LISTS, "List", {"songs": [{"id": f"song {number}"} for number in range(10_000)]})

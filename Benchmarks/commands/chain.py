"""Measures a chain of 500 shops, and exits 1 if a figure is past its limit. Usage: chain.py BUILD_FOLDER"""
import json
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path
from statistics import median

import figures
import processes
from figures import report
from processes import memory, on_day, serving, tidemark
from stores import Store, scratch

SHOPS, PRODUCTS, SALES = 500, 20_000, 1_000_000
ENTITIES = {
    "Product": {"key": "id", "attributes": {"id": "string", "name": "string", "price": "integer", "stock": "integer"}},
    "Sale": {"key": "id", "attributes": {"id": "string", "shop": "string", "at": "date", "total": "integer"},
             "relationships": {"product": {"to": "Product", "optional": True}}}}
RULES = {"roles": {"till": {
    "Product": {"write": ["stock"]},
    "Sale": {"where": {"shop": "$shop"}, "keep": {"at": "30d"}, "create": True}}}}


def date(days_from_now):
    return (datetime.now(timezone.utc) + timedelta(days=days_from_now)).strftime("%Y-%m-%dT%H:%M:%SZ")


def products(count):
    return ({"id": f"p{number}", "name": f"Product {number}", "price": number % 900, "stock": 100} for number in range(count))


def sales(numbers):
    """The shops sell in turn, so each one's sales are spread through the whole space."""
    dates = [date(-days) for days in range(28)]
    return ({"id": f"{number * 2654435761 % 2**32:08x}", "shop": f"shop{number % SHOPS}", "at": dates[number % 28],
             "total": number % 5000, "product": f"p{number % PRODUCTS}"} for number in numbers)


class Chain:
    """A hub's file, and the stores of its devices."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "hub.db"
        self.rules = folder / "rules.json"
        self.rules.write_text(json.dumps(RULES))

    def serving(self):
        return serving("hub", "serve", "--data", self.data, "--listen", "127.0.0.1:0")

    def apply_rules(self, space):
        return tidemark("hub", "rules", "apply", self.rules, "--data", self.data, "--space", space)

    def device(self, name, space, shop=None, entities=None):
        """Returns a store, and the flags with which it syncs."""
        role = ("--role", "till", "--set", f"shop={shop}") if shop else ()
        token = self.folder / f"{name}.token"
        token.write_text(tidemark("hub", "token", "add", name, "--data", self.data, "--space", space, *role).output)
        return Store(self.folder / f"{name}.db", entities), ("--space", space, "--token-file", token)

    def office(self, space, url, product_count, records):
        store, flags = self.device(f"office-{space}", space, entities=ENTITIES)
        store.run("model", "publish")
        store.load("Product", products(product_count))
        if records:
            store.load("Sale", records)
        return store.run("sync", "--hub", url, *flags).seconds


@contextmanager
def counting_relay(url):
    """Yields an address on loopback that leads to the hub, and a list that gains an entry with each request."""
    requests = []

    def copy(source, target):
        try:
            while data := source.recv(1 << 16):
                requests.extend([1] * data.count(b"POST /v1/"))
                target.sendall(data)
        except OSError:
            pass  # The daemons are stopped in mid poll.

    def accept():
        while True:
            near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1])))
            for pair in (near, far), (far, near):
                threading.Thread(target=copy, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests


def first_sync(chain, url):
    def seconds(name, space, shop):
        store, flags = chain.device(name, space, shop)
        taken = store.run("sync", "--hub", url, *flags).seconds
        assert store.count("Sale") == SALES // SHOPS and store.count("Product") == PRODUCTS
        return taken

    chain.office("alone", url, PRODUCTS, sales(range(0, SALES, SHOPS)))
    pairs = [(seconds(f"till{turn}", "chain", "shop0"), seconds(f"whole{turn}", "alone", None)) for turn in range(7)]
    in_chain, alone = map(median, zip(*pairs))
    report("A till's first sync", in_chain, "s")
    report("The same, against its objects in a space of their own", in_chain / alone, "x", 2)


def requests_of_other_tills(chain, url):
    seller, flags = chain.device("seller", "chain", "shop1")
    seller.run("sync", "--hub", url, *flags)
    others = [chain.device(f"other{number}", "chain", f"shop{number}") for number in range(2, 12)]
    for store, their_flags in others:
        store.run("sync", "--hub", url, *their_flags)
    with counting_relay(url) as (relayed, requests), ExitStack() as daemons:
        for store, their_flags in others:
            daemons.enter_context(serving("daemon", "--store", store.path, "--hub", relayed, *their_flags))
        # Each daemon pulls once and then waits. The sales end long before its poll does.
        time.sleep(3)
        before = len(requests)
        assert before >= 2 * len(others)
        for number in range(30):
            seller.put("Sale", f"new{number}", at=date(0), total=1)
            seller.run("sync", *flags)
        time.sleep(1)
        report("Requests from 10 other tills, for 30 sales of one shop", len(requests) - before, "", 0)


def growth_of_a_till(folder):
    """The catalogue is small here, so that it does not hide what the sales take."""
    chain = Chain(folder)
    chain.apply_rules("chain")
    till, flags = chain.device("till", "chain", "shop0")
    with chain.serving() as hub:
        chain.office("chain", hub.url, 100, None)
        till.run("sync", "--hub", hub.url, *flags)
    sizes = {}
    for day in range(1, 61):
        with on_day(day), chain.serving() as hub:
            till.load("Sale", ({"id": f"{(day * 500 + number) * 2654435761 % 2**32:08x}", "at": date(day), "total": number,
                                "product": f"p{number % 100}"} for number in range(500)))
            till.run("sync", "--hub", hub.url, *flags)
        sizes[day] = till.path.stat().st_size
    assert till.count("Sale") == 30 * 500
    report("A till's store after 60 days of 500 sales, against 30", sizes[60] / sizes[30], "x", 1.5)


processes.use_build(Path(sys.argv[1]).resolve())
print(f"A chain of {SHOPS} shops, {PRODUCTS:,} products and {SALES:,} sales")
with scratch() as folder:
    chain = Chain(folder)
    chain.apply_rules("other")
    with chain.serving() as hub:
        report("The office's first push", chain.office("chain", hub.url, PRODUCTS, sales(range(SALES))), "s")
        applied = chain.apply_rules("chain")
        report("Applying the rules to all that", applied.seconds, "s")
        report("Its peak memory", applied.peak, "MiB", 256)
        first_sync(chain, hub.url)
        requests_of_other_tills(chain, hub.url)
        chain.apply_rules("ruled")
        plain, ruled = (chain.office(space, hub.url, PRODUCTS, sales(range(200_000))) for space in ("plain", "ruled"))
        report("The office's push of 220,000 with rules, against none", ruled / plain, "x")
        report("The hub's peak memory", memory(hub, "VmHWM"), "MiB", 256)
with scratch() as folder:
    growth_of_a_till(folder)
sys.exit("Missed: " + "; ".join(figures.missed()) if figures.missed() else 0)

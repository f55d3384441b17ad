"""What meeting another hub costs, and what sealing does."""
from statistics import median

import workloads
from figures import report
from processes import bytes_on_the_wire, hub, memory, tidemark
from stores import Store, scratch

ATTRIBUTES = {"id": "uuid", "title": "string", "amount": "double", "date": "date", "note": "string?", "paid": "boolean",
              "quantity": "integer", "category": "uuid"}


def expense_store(path, **settings):
    return Store(path, {"Expense": {"key": "id", "attributes": ATTRIBUTES, **settings}})


def second_meeting(store, url, key):
    """The seconds of an exchange after one edit."""
    times = []
    for number in range(15):
        store.put("Expense", key, quantity=100 + number)
        times.append(store.run("sync", "--via", url).seconds)
    return median(times)


def meetings(folder, count):
    """A store that has never met a hub, and differs from it in ten objects, meets it. Returns the bytes, the seconds and the
    peak of memory of that, and the seconds of a later meeting."""
    office = expense_store(folder / "office.db")
    office.load("Expense", workloads.expenses(count))
    keys = [record["id"] for record in workloads.expenses(10)]
    office.run("backup", folder / "laptop.db")
    laptop = Store(folder / "laptop.db")
    with hub(folder) as server:
        office.sync(server.url)
        for key in keys[:5]:
            office.put("Expense", key, quantity=99)
        office.sync(server.url)
    for key in keys[5:]:
        laptop.put("Expense", key, quantity=99)
    with hub(folder) as server:
        runs = []
        size = bytes_on_the_wire(server.url, lambda url: runs.append(laptop.run("sync", "--via", url)))
        assert "5 pushed, 5 pulled" in runs[0].output, runs[0].output
        return size, runs[0].seconds, max(runs[0].peak, memory(server, "VmHWM")), second_meeting(laptop, server.url, keys[0])


def carry(folder, source, is_sealed):
    """The seconds to import, push and pull."""
    keys = folder / "keys"
    tidemark("keyring", "new", keys)
    first, second = (expense_store(folder / name, sealed=is_sealed) for name in ("a.db", "b.db"))
    with hub(folder) as server:
        runs = [first.run("import", source, "--entity", "Expense", "--keyring", keys)]
        runs += [store.run("sync", "--hub", server.url, "--keyring", keys) for store in (first, second)]
    assert second.count("Expense", "--where", "quantity > 0") == first.count("Expense")
    return sum(run.seconds for run in runs), max(run.peak for run in runs)


def sealing(shared):
    def measure(count, is_sealed):
        source = workloads.write_lines(shared / "expenses.jsonl", workloads.expenses(count))
        with scratch() as folder:
            return carry(folder, source, is_sealed)

    pairs = [(measure(200_000, True), measure(200_000, False)) for _ in range(3)]
    seconds = median(sealed[0] for sealed, _ in pairs)
    report("Importing, pushing and pulling 200,000 sealed expenses", seconds, "s")
    report("The same, against unsealed ones", median(sealed[0] / plain[0] for sealed, plain in pairs), "x", 2)
    report("The same, against 20,000", seconds / measure(20_000, True)[0], "x", 15)
    report("The highest peak of memory meanwhile", max(sealed[1] for sealed, _ in pairs), "MiB", 192)


def reconciling(folder):
    with scratch() as small:
        yardstick = meetings(small, 10_000)[-1]
    size, seconds, peak, later = meetings(folder, 1_000_000)
    report("Reconciling 1,000,000 objects of which 10 differ", seconds, "s")
    report("Its bytes on the wire", size / 1000, "kB", 1000)
    report("Its highest peak of memory", peak, "MiB", 192)
    report("A second meeting after one edit at 1,000,000, against 10,000", later / yardstick, "x", 1.5)


def field_work():
    """Side hubs and sealing"""
    for case in reconciling, sealing:
        with scratch() as folder:
            case(folder)

"""What files cost, and how long an edit waits behind one."""
import os
import random
import time
from contextlib import closing
from statistics import median

from figures import report
from processes import call, connect, hub, measure, memory, serving
from scaling import compare
from slow_link import slow_link
from stores import Store, scratch

ENTITIES = {"Photo": {"key": "id", "attributes": {"id": "string", "image": "file?", "turn": "integer?"}}}
LINK_BYTES_A_SECOND = 125_000
LINK_DELAY = 0.05


def write_noise(path, size):
    with open(path, "wb") as file:
        for start in range(0, size, 10**7):
            file.write(os.urandom(min(size - start, 10**7)))
    return path


def carry(folder, add, count):
    """Adds files on one device, pushes them and pulls them on another. Returns the seconds, and the highest peak of memory."""
    first, second = Store(folder / "a.db", ENTITIES), Store(folder / "b.db", ENTITIES)
    first.put("Photo", "0")
    os.sync()
    with hub(folder) as server:
        runs = [add(first), first.sync(server.url), second.sync(server.url)]
        peak = max(memory(server, "VmHWM"), *(run.peak for run in runs))
    assert f"{count:,} fetched" in runs[2].output, runs[2].output
    return sum(run.seconds for run in runs), peak


def carry_one(folder, source):
    return carry(folder, lambda store: store.run("attach", "Photo", "0", "image", source), 1)


def carry_many(folder, count):
    photos = folder / "photos"
    photos.mkdir()
    for number in range(count):
        write_noise(photos / f"{number}.jpg", 20_000)
    records = ({"id": str(number), "image": f"{number}.jpg"} for number in range(count))
    return carry(folder, lambda store: store.load("Photo", records, "--files", photos), count)


def one_gigabyte(shared):
    source = write_noise(shared / "video", 10**9)
    ratios, peaks = [], []
    for _ in range(3):
        with scratch() as folder:
            os.sync()
            copies = [measure("dd", f"if={source}", f"of={folder / name}", "bs=1M", "conv=fsync") for name in "ab"]
            yardstick = measure("b2sum", "-l", "256", source).seconds + sum(copy.seconds for copy in copies)
        with scratch() as folder:
            seconds, peak = carry_one(folder, source)
        ratios.append((seconds / yardstick, seconds))
        peaks.append(peak)
    ratio, seconds = sorted(ratios)[1]
    report("Attaching, pushing and pulling 1 GB", seconds, "s")
    report("A file of 1 GB, against hashing it and two durable copies", ratio, "x", 4)
    report("The highest peak of memory meanwhile", max(peaks), "MiB", 128)


def many_small(shared):
    source = write_noise(shared / "video", 200 * 10**6)
    pairs = []
    for _ in range(3):
        with scratch() as small, scratch() as large:
            pairs.append((carry_many(small, 10_000), carry_one(large, source)))
    report("10,000 files of 20 kB, against one of 200 MB", median(many[0] / one[0] for many, one in pairs), "x", 3)
    report("The highest peak of memory meanwhile", max(many[1] for many, _ in pairs), "MiB", 128)


def edit_behind_a_transfer(folder):
    """One device is behind the slow link. The edit goes the way that the file goes, first up and then down."""
    def edit_seconds(writer, reader):
        times = []
        with closing(connect(writer.path)) as writing, closing(connect(reader.path)) as reading:
            reading.request("GET", "/v1/changes")
            events = reading.getresponse()
            for _ in range(15):
                time.sleep(0.3 + chance.random() / 2)
                turn = chance.randrange(10**9)
                start = time.perf_counter()
                call(writing, "PATCH", "/v1/objects/Photo/edited", {"turn": turn})
                next(line for line in events if str(turn).encode() in line)
                times.append(time.perf_counter() - start)
        return median(times)

    chance = random.Random(3)
    far, near = Store(folder / "far.db", ENTITIES), Store(folder / "near.db", ENTITIES)
    with hub(folder) as server, slow_link(server.url, LINK_BYTES_A_SECOND, LINK_DELAY) as (url, up, down), \
            serving("daemon", "--store", far.path, "--hub", url), serving("daemon", "--store", near.path, "--hub", server.url):
        for name, writer, reader, direction in ("an upload", far, near, up), ("a download", near, far, down):
            quiet = edit_seconds(writer, reader)
            writer.put("Photo", name)
            writer.run("attach", "Photo", name, "image", write_noise(folder / "video", 4 * 10**6))
            time.sleep(2)
            start, before = time.perf_counter(), direction.count
            busy = edit_seconds(writer, reader)
            share = (direction.count - before) / (time.perf_counter() - start) / LINK_BYTES_A_SECOND
            assert direction.count < 4 * 10**6, "The transfer ended before the edits did."
            report(f"An edit's way on a slow link, before {name}", quiet, "s")
            report(f"The same during {name}", busy, "s", round(2 * quiet + 1, 2))
            report("How much of the link's speed the file had meanwhile", 100 * share, "%")
            time.sleep(1)
            far.run("status", "--wait", "120")


def files():
    """Files"""
    for case in one_gigabyte, many_small, edit_behind_a_transfer:
        with scratch() as folder:
            case(folder)
    compare("Carrying small files", lambda folder, count: carry_many(folder, count)[0], 2_000, runs=1)

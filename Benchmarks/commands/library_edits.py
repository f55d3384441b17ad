"""Results controllers and batch updates."""
import shutil
import tempfile
from pathlib import Path
from statistics import median

import workloads
from figures import report
from processes import library, tidemark

RUNS = 5


def library_edits():
    """One edit under a results controller, and a batch update"""
    with tempfile.TemporaryDirectory(prefix="tidemark-bench") as name:
        folder = Path(name)
        small, large = (list(map(float, library("results", count, folder / f"results{count}.db").output.split()))
                        for count in (1000, 100_000))
        for kind, few, many in zip(("A saved edit", "An unsaved edit"), small, large):
            report(f"{kind} under a controller of 1,000", few * 1e6, "µs")
            report(f"{kind} under one of 100,000, against that", many / few, "x", 2)

        (folder / "model.json").write_text(library("model").output)
        categories = workloads.write_lines(folder / "Category.jsonl", ({"id": key, "name": key} for key in workloads.CATEGORIES))

        def update(program, kind, count):
            store = folder / f"batch{count}.db"
            if not store.exists():
                tidemark("model", "apply", folder / "model.json", "--store", store)
                tidemark("import", categories, "--entity", "Category", "--store", store)
                tidemark("import", workloads.write_lines(folder / "e.jsonl", workloads.expenses(count)), "--entity", "Expense", "--store", store)
            run = library(program, kind, shutil.copy(store, folder / "copy.db"))
            seconds, changed = run.output.split()
            assert int(changed) == count
            return run._replace(seconds=float(seconds))

        for kind, title in ("set", "to one value"), ("compute", "by a function"):
            pairs = [(update("batch", kind, 100_000), update("raw-batch", kind, 100_000)) for _ in range(RUNS)]
            report("The same UPDATE in raw SQLite", median(raw.seconds for _, raw in pairs) * 1000, "ms")
            report(f"A batch update of 100,000 {title}, against that", median(own.seconds / raw.seconds for own, raw in pairs), "x", 5)
            report("Its peak memory", max(own.peak for own, _ in pairs), "MiB", 64)
        tenth = median(update("batch", "compute", 10_000).seconds for _ in range(RUNS))
        report("A batch update of 100,000 against 10,000", median(own.seconds for own, _ in pairs) / tenth, "x", 15)

"""Measures a release build beside its yardsticks, and exits 1 if a figure is past its limit.

A run of all the parts, without a baseline, also draws docs/performance.svg.
"""
import argparse
import sys
from pathlib import Path

import figures
import speed
from answers import answers
from bench import Bench
from bounds import bounds
from edits import edits
from everyday import everyday
from field_work import field_work
from files import files
from library_edits import library_edits
from library_growth import library_growth
from metered import metered
from scaling import scaling
from stores import scratch

# Each of these takes a `Bench`, and so can run on two builds.
COMPARABLE = {part.__name__: part for part in (
    speed.standard, speed.shapes, speed.growth, speed.objects, speed.latency, speed.nesting, speed.daemon)}
# Release 1 cannot pass these.
UNCOMPARED = {part.__name__: part for part in (scaling, bounds, library_growth, library_edits, edits, files, field_work, answers, everyday, metered)}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with tidemark and tidemark-bench")
    parser.add_argument("parts", nargs="*", help=", ".join(COMPARABLE | UNCOMPARED))
    parser.add_argument("--baseline", type=Path, help="a second such folder; a figure that is a tenth worse than its own fails")
    arguments = parser.parse_intermixed_args()
    offered = COMPARABLE if arguments.baseline else COMPARABLE | UNCOMPARED
    for name in arguments.parts:
        if name not in offered:
            parser.error(f"{name!r} is no part of this run. Choose among {', '.join(offered)}.")
    for folder in filter(None, (arguments.build, arguments.baseline)):
        for name in "tidemark", "tidemark-bench":
            if not (folder / name).is_file():
                parser.error(f"{folder} has no {name}. Build that product first.")
    return arguments, arguments.parts or list(offered)


arguments, names = parse_arguments()
with scratch() as shared:
    bench = Bench(arguments.build.resolve(), arguments.baseline and arguments.baseline.resolve(), shared)
    speed.prepare(shared)
    for name in names:
        print((COMPARABLE | UNCOMPARED)[name].__doc__)
        if name in COMPARABLE:
            COMPARABLE[name](bench)
        else:
            UNCOMPARED[name]()
if not arguments.parts and not arguments.baseline:
    Path("docs/performance.svg").write_text(figures.chart())

failures = {"Missed": figures.missed(), "Worse than the baseline by more than a tenth": figures.WORSE}
sys.exit("\n".join(f"{verdict}: {'; '.join(failed)}" for verdict, failed in failures.items() if failed) or 0)

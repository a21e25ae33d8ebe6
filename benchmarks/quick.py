"""Guard the default settings: train briefly on real data, and fail if a model reads worse than it should.

    python benchmarks/quick.py SETS...

The folders hold the data sets that docs/benchmarks.md lists. This takes five to ten minutes on 2 idle cores.
All checks but the first count steps, so their results do not depend on the machine's speed or load.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import accuracy
import pages
import whole
from accuracy import Budget
from sets import without_boxes

COLUMNS = ("Check", "Set", "Budget", "Figure", "Result", "Floor", "")


def crops(data: Path, budget: Budget, seed: int, run: Path, base: str = "mini", labels: int | None = None) -> float:
    return 1 - accuracy.measure(data, base, budget, seed, run, labels).cer


def photographs(data: Path, budget: Budget, seed: int, run: Path, has_boxes: bool = True) -> float:
    return float(whole.measure(_labels(data, run, has_boxes), data / "test", None, budget, seed, run)["test"]["f1"])


def scans(data: Path, budget: Budget, seed: int, run: Path, has_boxes: bool = True) -> float:
    return 1 - float(pages.measure(_labels(data, run, has_boxes), data / "test", None, budget, seed, run)["test"])


def _labels(data: Path, run: Path, has_boxes: bool) -> Path:
    return data / "train" if has_boxes else without_boxes(data / "train", run.with_name(f"{run.name}-labels"))


@dataclass(frozen=True)
class Check:
    """The `floor` leaves room for a third more errors at least, since another CPU's rounding acts like another seed."""

    data: str
    budget: Budget
    measure: Callable[[Path, Budget, int, Path], float]
    floor: float
    figure: str = "1 - CER"


CHECKS = {
    "timed": Check("plates", "10s", crops, 0.985),
    "crops": Check("amounts", 600, crops, 0.965),
    "tall-crops": Check("meters", 600, crops, 0.92),
    "few-labels": Check("codes", 400, partial(crops, labels=25), 0.96),
    "tiny": Check("plates", 500, partial(crops, base="tiny"), 0.98),
    "lines": Check("early-print", 400, crops, 0.975),
    "new-script": Check("arabic", 500, crops, 0.97),
    "photographs": Check("cars", 500, photographs, 0.78, "F1"),
    "photographs-without-boxes": Check("water-meters", 600, partial(photographs, has_boxes=False), 0.94, "F1"),
    "pages": Check("pages-print", 300, scans, 0.93),
    "pages-without-boxes": Check("pages-print", 300, partial(scans, has_boxes=False), 0.93),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", metavar="SETS", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS), metavar="CHECK")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    checks = {name: CHECKS[name] for name in options.only}
    sets = {train.parent.name: train.parent for folder in options.folders for train in folder.glob("*/train")}
    if missing := sorted({check.data for check in checks.values()} - sets.keys()):
        parser.error(f"These sets are in none of the folders: {', '.join(missing)}")

    rows, failed = [], []
    # A run from before the change that is being checked must never be taken for a new one.
    with tempfile.TemporaryDirectory() as out:
        for name, check in checks.items():
            result = check.measure(sets[check.data], check.budget, options.seed, Path(out, name))
            if result < check.floor:
                failed.append(name)
            cells = (name, check.data, check.budget, check.figure, f"{result:.3f}", check.floor)
            rows.append(f"| {' | '.join(map(str, cells))} | {'FAILED' if name in failed else 'ok'} |")
    print(f"| {' | '.join(COLUMNS)} |", f"{'|---' * len(COLUMNS)}|", *rows, sep="\n")
    if failed:
        sys.exit(f"Below the floor: {', '.join(failed)}. Repeat one with --only, and with another --seed.")


if __name__ == "__main__":
    main()

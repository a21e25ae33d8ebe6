"""Train and score every data set in a folder, and print a table of the results.

    python benchmarks/accuracy.py SETS --out runs/accuracy --base none --sets plates codes

SETS holds a folder for each set, with train/ and test/ inside, each with a labels.tsv. Runs go one at a
time through the command line, with default settings. One that has finished under --out is not repeated.
With --labels, each seed draws so many rows of train/, and the run has no others to validate on.
With --unlabelled, it also gets the images of train/ without their labels. --foreign adds as many of another set.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from sets import rows_of, some_images, some_labels

COLUMNS = ("Set", "Labels", "Base", "Time", "Exact match", "By seed", "CER", "Steps", "Rollbacks", "Whole command")
# A duration such as "120s", or a number of steps.
Budget = str | int


@dataclass(frozen=True)
class Result:
    accuracy: float
    cer: float
    steps: int
    rollbacks: int
    command_seconds: float


def glyphsmith(*arguments: object) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "glyphsmith", *map(str, arguments)], stdout=subprocess.PIPE, encoding="utf-8"
    )
    # Status 3 means that some rows were unusable. They have been named, and score as wrong.
    if done.returncode not in (0, 3):
        sys.exit(done.returncode)
    return done.stdout


def train(data: Path, run: Path, budget: Budget, seed: int, *options: object) -> dict[str, Any]:
    """The run's summary."""
    limit = "--steps" if isinstance(budget, int) else "--time"
    glyphsmith("train", data, "--out", run, limit, budget, "--seed", seed, "--overwrite", *options)
    return dict(json.loads((run / "summary.json").read_text(encoding="utf-8")))


def run_name(name: str, base: str, budget: str, seed: int, labels: int | None = None) -> str:
    return f"{name}{labels or ''}-{Path(base).stem}-{budget}-{seed}"


def measure(
    data: Path,
    base: str,
    budget: Budget,
    seed: int,
    run: Path,
    labels: int | None = None,
    unlabelled: Sequence[Path] = (),
) -> Result:
    saved = run / "result.json"
    if saved.exists():
        return Result(**json.loads(saved.read_text(encoding="utf-8")))
    rows = some_labels(data / "train", labels, seed, run.with_name(f"{run.name}.tsv")) if labels else data / "train"
    started = time.monotonic()
    further = [part for path in unlabelled for part in ("--unlabelled", path)]
    summary = train(rows, run, budget, seed, "--base", base, *further)
    seconds = time.monotonic() - started
    scores = json.loads(glyphsmith("eval", run, data / "test", "--json"))["pooled"]
    # For checking the figure with a scorer that shares no code with Glyphsmith.
    (run / "test-readings.jsonl").write_text(glyphsmith("read", run, data / "test", "--json"), encoding="utf-8")
    result = Result(scores["accuracy"], scores["cer"], summary["steps"], len(summary["rollbacks"]), seconds)
    saved.write_text(json.dumps(asdict(result)), encoding="utf-8")
    return result


def figures(results: list[Result]) -> list[str]:
    return [
        f"{statistics.mean(result.accuracy for result in results):.1%}",
        ", ".join(f"{100 * result.accuracy:.1f}" for result in results),
        f"{statistics.mean(result.cer for result in results):.2%}",
        f"{statistics.mean(result.steps for result in results):,.0f}",
        str(sum(result.rollbacks for result in results)),
        f"{max(result.command_seconds for result in results):.0f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="default: every set that has labels")
    parser.add_argument("--base", nargs="+", default=["mini"], help="one or more, as for `glyphsmith train`")
    parser.add_argument("--time", default="120s")
    parser.add_argument("--labels", nargs="+", type=int, default=[None], help="default: all")
    parser.add_argument("--unlabelled", action="store_true")
    parser.add_argument("--foreign", metavar="NAME", help="with --unlabelled")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--json", action="store_true", help="print an object for each run instead")
    options = parser.parse_args()
    names = options.sets or sorted(file.parents[1].name for file in options.folder.glob("*/train/labels.tsv"))
    if not names:
        parser.error(f"{options.folder} holds no NAME/train/labels.tsv")

    if not options.json:
        print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for base, name, labels in product(options.base, names, options.labels):
        sources = [name, *filter(None, [options.foreign])] if options.unlabelled else []
        data, out = options.folder / name, options.out.joinpath("+".join(sources))
        unlabelled = [data / "train"] if options.unlabelled else []
        if unlabelled and options.foreign:
            count = len(rows_of(data / "train"))
            unlabelled.append(some_images(options.folder / options.foreign / "train", count, out / "foreign"))
        runs = {seed: out / run_name(name, base, options.time, seed, labels) for seed in options.seeds}
        results = [measure(data, base, options.time, seed, run, labels, unlabelled) for seed, run in runs.items()]
        if options.json:
            for run, result in zip(runs.values(), results, strict=True):
                print(json.dumps({"run": str(run), **asdict(result)}), flush=True)
        else:
            cells = [name, str(labels or "all"), Path(base).stem, options.time, *figures(results)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Train with a derived default and with a fixed value in its place, and print what the derived one gains.

    python benchmarks/ablation.py SETS --characters 140 --fixed learning_rate=0.001 synth_share=0

SETS is as for accuracy.py, but only train/ is used. Half of it is held out, and each seed draws its labels from the
rest. Few labels and few steps stand in for a long run that meets its labels as often. Finished runs are not repeated.
"""

import argparse
import math
import statistics
import tempfile
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from random import Random
from typing import Any

from sets import listed, rows_of
from tables import kept, table

import glyphsmith

# Added to both counts of wrong characters, so that a set with next to none does not decide the result.
_PRIOR_ERRORS = 5


def trial(data: Path, characters: int, settings: dict[str, Any]) -> dict[str, Any]:
    rows = rows_of(data / "train")
    Random(0).shuffle(rows)
    held_out, rest = rows[::2], rows[1::2]
    Random(settings["seed"]).shuffle(rest)
    totals = accumulate(len(label) for _, label in rest)
    labels = [row for row, total in zip(rest, totals, strict=True) if total <= characters]
    with tempfile.TemporaryDirectory() as folder:
        train, test = listed(labels, Path(folder, "train.tsv")), listed(held_out, Path(folder, "held-out.tsv"))
        settings = {"valid": train, "validations": 1, "language_model": False} | settings
        model = glyphsmith.train(train, Path(folder, "run"), settings=settings, progress=False).model
        cer = glyphsmith.evaluate(model, test).pooled.cer
    return {"errors": round(cer * sum(len(label) for _, label in held_out))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("--fixed", nargs="+", metavar="KEY=VALUE,...", required=True, help="each is tried alone")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="default: every set that has labels")
    parser.add_argument("--characters", type=int, default=800, help="how many the training labels have in all")
    parser.add_argument("--base", default="mini")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    options = parser.parse_args()
    names = options.sets or sorted(file.parents[1].name for file in options.folder.glob("*/train/labels.tsv"))
    if len(names) * len(options.seeds) < 2:
        parser.error("A standard error takes at least two sets or seeds.")
    out = options.out / f"{Path(options.base).stem}-{options.characters}-{options.steps}"
    out.mkdir(parents=True, exist_ok=True)

    def errors(name: str, seed: int, fixed: str = "") -> float:
        settings = {"base": options.base, "steps": options.steps, "seed": seed}
        settings |= dict(pair.split("=") for pair in fixed.split(",") if pair)
        measure = partial(trial, options.folder / name, options.characters, settings)
        return float(kept(out / f"{name}-{seed}-{fixed}.json", measure)["errors"] + _PRIOR_ERRORS)

    rows = []
    for fixed in options.fixed:
        gains = [math.log(errors(*run, fixed) / errors(*run)) for run in product(names, options.seeds)]
        error = statistics.stdev(gains) / math.sqrt(len(gains))
        rows.append([fixed, str(len(gains)), f"{statistics.mean(gains):+.1%}", f"{error:.1%}"])
    print(table(["Fixed", "Pairs of runs", "More errors, as a log ratio", "Standard error"], rows))


if __name__ == "__main__":
    main()

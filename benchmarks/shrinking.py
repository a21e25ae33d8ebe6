"""A slow teacher, the default model, and what `shrink` makes of the teacher, for docs/benchmarks.md.

    python benchmarks/shrinking.py SETS --sets meters plates-whole

SETS and --out are as for accuracy.py, whose runs of 120 s are the teachers and the default models.
`shrink` gets no unlabelled crops. Runs under --out are not repeated.
"""

import argparse
import statistics
from collections import defaultdict
from itertools import product
from pathlib import Path

from accuracy import measure, run_name

import glyphsmith
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.dataset import load_datasets
from glyphsmith.evaluation.model_comparison import measure_speeds
from glyphsmith.modelfile.opening import ModelFile

MODELS = ("teacher", "default", "shrunk")


def trained(data: Path, teacher: str, seed: int, out: Path) -> list[Path]:
    """The runs of `MODELS`."""
    runs = [out / run_name(data.name, base, "120s", seed) for base in (teacher, "mini")]
    for base, run in zip((teacher, "mini"), runs, strict=True):
        measure(data, base, "120s", seed, run)
    shrunk = runs[0].with_name(f"{runs[0].name}-shrunk")
    if not (shrunk / "summary.json").exists():
        # A result that would be refused counts too.
        glyphsmith.shrink(runs[0], shrunk, seed=seed, max_loss=100, overwrite=True, progress=False)
    return [*runs, shrunk]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--sets", nargs="+", metavar="NAME", required=True)
    parser.add_argument("--teacher", default="ppocr-v6-small", help="a base")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    accuracies, speeds, sizes = defaultdict(list), defaultdict(list), {}
    for name, seed in product(options.sets, options.seeds):
        data = options.folder / name
        runs = trained(data, options.teacher, seed, options.out)
        samples = list(load_datasets([data / "test"], DataSettings())[0].pages)
        sizes[name] = len(samples)
        for model, run, speed in zip(MODELS, runs, measure_speeds(list(map(ModelFile, runs)), samples), strict=True):
            accuracies[name, model].append(glyphsmith.evaluate(run, data / "test").pooled.accuracy)
            speeds[name, model].append(speed)

    print("| Set | Model | Exact match | By seed | Crops a second |\n" + "|---" * 5 + "|")
    for (name, model), own in accuracies.items():
        by_seed = ", ".join(f"{100 * accuracy:.1f}" for accuracy in own)
        speed = statistics.mean(speeds[name, model])
        print(f"| {name} | {model} | {statistics.mean(own):.1%} | {by_seed} | {speed:,.0f} |")
    for model in MODELS:
        right = sum(size * statistics.mean(accuracies[name, model]) for name, size in sizes.items())
        print(f"| pooled | {model} | {right / sum(sizes.values()):.1%} | | |")


if __name__ == "__main__":
    main()

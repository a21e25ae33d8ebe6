"""Train each recipe at its `cpu` size on the job that it exists for, and print the table of docs/benchmarks.md.

    python benchmarks/recipes.py --font FONTS --codes SETS/codes --classes SETS/digit-classes --mnist FILE

The rendered sets are drawn under --out. Runs go on from their checkpoints, and a finished one is not repeated.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sets import rows_of

import glyphsmith
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.dataset import load_datasets
from glyphsmith.data.splitting import split_by_hash
from glyphsmith.media.loading import Pixels, load_image

# Random letters, so that nothing hidden can be guessed.
PATTERN = "[A-Z]{4,6}"
TRAIN_CROPS, TEST_CROPS = 45_000, 1000
# Training is on signs. Some of those are illegible, so plain print is scored beside them.
TEST_STYLES = ("sign", "print")


@dataclass(frozen=True)
class Job:
    recipe: str
    train: Path
    tests: dict[str, Path]
    time: str = "29m"
    settings: dict[str, Any] = field(default_factory=dict)


def drawn(folder: Path, fonts: list[Path], layouts: list[str], count: int, seed: int, style: str = "sign") -> Path:
    if not (folder / "labels.tsv").exists():
        glyphsmith.render(folder, pattern=PATTERN, count=count, fonts=fonts, styles=[style], layouts=layouts, seed=seed)
    return folder


def written(folder: Path, crops: Iterator[tuple[Pixels, str]]) -> Path:
    if not (folder / "labels.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = []
        for number, (pixels, label) in enumerate(crops):
            Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=1)
            rows.append(f"{number}.png\t{label}\n")
        (folder / "labels.tsv").write_text("".join(rows), encoding="utf-8")
    return folder


def changed(source: Path, name: str, change: Callable[[Pixels], Pixels]) -> Path:
    crops = ((change(load_image(image)), label) for image, label in rows_of(source))
    return written(source.with_name(f"{source.name}-{name}"), crops)


def one_view(pixels: Pixels, view: int) -> Pixels:
    return np.hstack([np.hsplit(pixels, 4)[view]] * 4)


def views_job(out: Path, fonts: list[Path]) -> Job:
    test = drawn(out / "views-test", fonts, ["partial-views"], TEST_CROPS, seed=1)
    alone = {f"view {view + 1} alone": changed(test, str(view), partial(one_view, view=view)) for view in range(4)}
    train = drawn(out / "views", fonts, ["partial-views"], TRAIN_CROPS, seed=0)
    return Job("attention-ocr", train, {"four views": test} | alone, "10m")


def layouts_job(out: Path, fonts: list[Path]) -> Job:
    layouts = ["line", "two-row", "curved"]
    tests = {
        f"{style} {layout}": drawn(out / f"{style}-{layout}-test", fonts, [layout], TEST_CROPS, 1, style)
        for style, layout in product(TEST_STYLES, layouts)
    }
    return Job("satrn", drawn(out / "layouts", fonts, layouts, TRAIN_CROPS, seed=0), tests)


def turns_job(out: Path, fonts: list[Path], single_seq: bool) -> Job:
    tests = {}
    for style, turns in product(TEST_STYLES, range(4)):
        upright = drawn(out / f"{style}-line-test", fonts, ["line"], TEST_CROPS, 1, style)
        tests[f"{style} {90 * turns}°"] = changed(upright, str(90 * turns), partial(np.rot90, k=turns))
    return Job("aon", drawn(out / "lines", fonts, ["line"], TRAIN_CROPS, 0), tests, settings={"single_seq": single_seq})


def mnist_job(out: Path, shard: Path) -> Job:
    split = split_by_hash(load_datasets([shard], DataSettings())[0].pages, valid_share=0.2)
    train, test = (
        written(out / name, ((load_image(item.image.read()), item.text) for item in samples))
        for name, samples in (("mnist", split.train_pages), ("mnist-test", split.valid_pages))
    )
    return Job("crnn", train, {"a fifth, held out": test}, "5m")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/recipes"))
    parser.add_argument("--font", type=Path, nargs="+", default=[], help="default: the system's")
    parser.add_argument("--codes", type=Path, help="a set with train/ and test/")
    parser.add_argument("--classes", type=Path, help="the same, with a folder for each class in both")
    parser.add_argument("--mnist", type=Path, help="a TFRecord")
    parser.add_argument("--only", nargs="+", metavar="JOB", help="default: every job that has its data")
    parser.add_argument("--time", help="default: each job's own")
    options = parser.parse_args()
    out, codes, classes = options.out, options.codes, options.classes
    jobs: dict[str, Callable[[], Job]] = {
        "views": lambda: views_job(out, options.font),
        "layouts": lambda: layouts_job(out, options.font),
        "turns": lambda: turns_job(out, options.font, single_seq=False),
        "turns-single-seq": lambda: turns_job(out, options.font, single_seq=True),
    }
    if codes:
        jobs["codes"] = lambda: Job("crnn", codes / "train", {"test": codes / "test"}, "5m")
    if options.mnist:
        jobs["mnist"] = lambda: mnist_job(out, options.mnist)
    if classes:
        test = {"test": classes / "test"}
        jobs["classes"] = lambda: Job("classifier", classes / "train", test, "120s")
        jobs["classes-resnet18"] = lambda: Job("classifier", classes / "train", test, "120s", {"size": "resnet18"})

    print("| Job | Recipe | Parameters | Time | Steps | Exact match |\n" + "|---" * 6 + "|")
    for name in options.only or jobs:
        job = jobs[name]()
        time, run = options.time or job.time, out / f"run-{name}"
        summary = glyphsmith.train(job.train, run, recipe=job.recipe, time=time, settings=job.settings, resume=True)
        scores = (f"{part} {glyphsmith.evaluate(run, data).pooled.accuracy:.1%}" for part, data in job.tests.items())
        cells = [name, job.recipe, f"{summary.parameters:,}", time, f"{summary.steps:,}", "; ".join(scores)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

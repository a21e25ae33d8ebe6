"""Measure how often a model is sure and wrong when the camera fails.

    python benchmarks/failing_camera.py SPOIL.py SET... [--time 300] [--leave-out]

SPOIL.py has `CONDITIONS`, each a function of an image, a text's corners and a random generator. A SET has train/ and
test/, of crops or of whole images. With --leave-out, each condition is also read by a scorer that was fitted without
the family of spoilt copies that is most like it. Runs under --out are not repeated.
"""

import argparse
import runpy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
from sets import rows_of, whole_rows_of
from tables import kept, table

import glyphsmith
from glyphsmith.document.reasons import SURE
from glyphsmith.evaluation.calibrating import calibrated
from glyphsmith.media import spoiling
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.runs.run_data import reload_data
from glyphsmith.training.runs.run_folder import RunFolder

_FAMILY_OF = {
    "dark": "light",
    "far": "distance",
    "blurred": "blur",
    "shaken": "blur",
    "end_covered": "cover",
    "end_out_of_frame": "frame",
}
Condition = Callable[[Any, Any, np.random.Generator], Any]


def is_whole(data: Path) -> bool:
    return (data / "train" / "labels.jsonl").exists()


def labelled(data: Path) -> Iterator[tuple[Any, Any, list[str]]]:
    """Each test image, with its first text's corners and all its texts."""
    if is_whole(data):
        for row in whole_rows_of(data / "test"):
            texts = sorted(region["text"] for region in row["regions"])
            yield cv2.imread(str(data / "test" / row["file"])), np.array(row["regions"][0]["points"], float), texts
        return
    for file, text in rows_of(data / "test"):
        image: Any = cv2.imread(str(file))
        yield image, np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float) * image.shape[1::-1], [text]


def shares(model: ModelFile, data: Path, condition: Condition) -> dict[str, float]:
    (images, corners, labels), rng = zip(*labelled(data), strict=True), np.random.default_rng(0)
    spoilt = (condition(*pair, rng) for pair in zip(images, corners, strict=True))
    files = (cv2.imencode(".jpg", own, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes() for own in spoilt)
    readings = list(glyphsmith.Reader(model).read_many(files))
    is_right = np.array([sorted(own.text.split("\n")) == texts for own, texts in zip(readings, labels, strict=True)])
    is_sure = np.array([own.confidence >= SURE for own in readings])
    return {"right": is_right.mean(), "sure": is_sure.mean(), "sure and wrong": (is_sure & ~is_right).mean()}


def as_fitted(run: Path, data: Path, conditions: dict[str, Condition]) -> dict[str, Any]:
    return {name: shares(ModelFile(run), data, condition) for name, condition in conditions.items()}


def with_families_left_out(run: Path, data: Path, conditions: dict[str, Condition]) -> dict[str, Any]:
    model, results = ModelFile(run), dict[str, Any]()
    stored = reload_data(RunFolder(run), [], model.spec)
    for family in dict.fromkeys(_FAMILY_OF.values()):
        with patch.dict(spoiling.FAMILIES, {family: ()}):
            without = calibrated(model, stored.settings, stored.split)
        results |= {name: shares(without, data, conditions[name]) for name, own in _FAMILY_OF.items() if own == family}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spoil", metavar="SPOIL.py")
    parser.add_argument("sets", metavar="SET", nargs="+", type=Path)
    parser.add_argument("--time", type=float, help="default: as `train` chooses")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--leave-out", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("runs/failing-camera"))
    options = parser.parse_args()
    conditions, rows = runpy.run_path(options.spoil)["CONDITIONS"], []
    for data in options.sets:
        runs = [options.out / f"{data.name}-{seed}" for seed in options.seeds]
        for run, seed in zip(runs, options.seeds, strict=True):
            if not (run / "summary.json").exists():
                glyphsmith.train(
                    data / "train", run, whole=is_whole(data), time=options.time, seed=seed, overwrite=True
                )
        trials: list[Any] = [(as_fitted, "", ("right", "sure", "sure and wrong"))]
        trials += [(with_families_left_out, ", family left out", ("sure and wrong",))] * options.leave_out
        for measure, note, figures in trials:
            found = [kept(run / f"{measure.__name__}.json", partial(measure, run, data, conditions)) for run in runs]
            for figure in figures:
                means = {name: np.mean([own[name][figure] for own in found]) for name in found[0]}
                rows.append(
                    [
                        data.name,
                        figure + note,
                        *(f"{100 * means[own]:.1f}" if own in means else "" for own in conditions),
                    ]
                )
    print(table(["Set", "% that are", *conditions], rows))


if __name__ == "__main__":
    main()

"""Train with --whole on sets of photographs, and print how well the models find and read their texts.

    python benchmarks/whole.py SETS --sets water-meters cars bibs

SETS holds a folder for each set, with train/ and test/ inside, each with a labels.jsonl. Runs go one at a time
through the command line, with default settings. One that has finished under --out is not repeated.
Each model also reads the test photographs as a camera that has been moved would take them.
"""

import argparse
import json
import math
import statistics
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from accuracy import Budget, glyphsmith, train
from PIL import Image
from sets import whole_rows_of, without_boxes

from glyphsmith.media.rectangles import inverted, looking_at, transformed

COLUMNS = ("Set", "F1", "By seed", "Precision", "Recall", "Reader on true boxes", "F1, camera moved", "Steps")
_SCALES, _MOST_DEGREES, _MOST_SHIFT, _SURE = (0.7, 1.4), 15, 0.25, 0.9


def moved(folder: Path, out: Path) -> Path:
    """Scaled, turned and shifted in a frame of the same size. A move that would cut a labelled text is drawn again."""
    out.mkdir(parents=True, exist_ok=True)
    for row in whole_rows_of(folder):
        rng, image = Random(row["file"]), Image.open(folder / row["file"]).convert("RGB")
        corners = np.array([region["points"] for region in row["regions"]]).reshape(-1, 2)
        while True:
            x, y = (side * (0.5 + rng.uniform(-_MOST_SHIFT, _MOST_SHIFT)) for side in image.size)
            angle = math.radians(rng.uniform(-_MOST_DEGREES, _MOST_DEGREES))
            matrix = looking_at(x, y, angle, rng.uniform(*_SCALES), image.size)
            if all((point >= 0).all() and (point <= image.size).all() for point in transformed(corners, matrix)):
                break
        source = inverted(matrix).ravel().tolist()
        image.transform(image.size, Image.Transform.AFFINE, source, Image.Resampling.BICUBIC).save(
            out / row["file"], quality=92
        )
    return out


def judged(labels: Path, readings: str) -> dict[str, Any]:
    """A region is right if its text is one of its image's labels. `regions` has each one's confidence, and that."""
    left = {row["file"]: Counter(region["text"] for region in row["regions"]) for row in whole_rows_of(labels)}
    labelled, regions = sum(texts.total() for texts in left.values()), []
    for image in map(json.loads, readings.splitlines()):
        texts = left[Path(image["file"]).name]
        for region in image["regions"]:
            regions.append((region["confidence"], texts[region["text"]] > 0))
            texts[region["text"]] -= 1
    right = sum(is_right for _, is_right in regions)
    precision, f1 = right / max(1, len(regions)), 2 * right / (len(regions) + labelled)
    return {"f1": f1, "precision": precision, "recall": right / labelled, "regions": regions}


def measure(data: Path, test: Path, moved_test: Path | None, budget: Budget, seed: int, run: Path) -> dict[str, Any]:
    saved = run / "result.json"
    if not saved.exists():
        result = {"steps": train(data, run, budget, seed, "--whole")["steps"]}
        result["true"] = json.loads(glyphsmith("eval", run, test, "--json"))["whole"]["on_true_boxes"]
        for name, folder in (("test", test), ("moved", moved_test)):
            if not folder:
                continue
            readings = glyphsmith("read", run, folder, "--json")
            # For checking the figure with another scorer.
            (run / f"{name}-readings.jsonl").write_text(readings, encoding="utf-8")
            result[name] = judged(test, readings)
        saved.write_text(json.dumps(result), encoding="utf-8")
    return dict(json.loads(saved.read_text(encoding="utf-8")))


def figures(results: list[dict[str, Any]]) -> list[str]:
    def mean(side: str, key: str) -> float:
        return float(statistics.mean(result[side][key] for result in results))

    regions = [region for result in results for region in result["test"]["regions"]]
    sure = [is_right for confidence, is_right in regions if confidence >= _SURE]
    return [
        f"{mean('test', 'f1'):.3f}",
        ", ".join(f"{result['test']['f1']:.3f}" for result in results),
        f"{mean('test', 'precision'):.1%}",
        f"{mean('test', 'recall'):.1%}",
        f"{statistics.mean(result['true'] for result in results):.1%}" if "moved" in results[0] else "",
        f"{mean('moved', 'f1'):.3f}" if "moved" in results[0] else "",
        f"{statistics.mean(result['steps'] for result in results):,.0f}",
        f"{len(sure):,} of {len(regions):,}",
        f"{sum(sure):,}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("--sets", nargs="+", metavar="NAME", required=True)
    parser.add_argument("--out", type=Path, default=Path("runs/whole"))
    parser.add_argument("--time", default="300s")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--no-boxes", action="store_true", help="train on the texts alone")
    options = parser.parse_args()
    columns = (*COLUMNS, f"Regions {_SURE:.0%} sure", "Of those, right")
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name in options.sets:
        data, test = options.folder / name / "train", options.folder / name / "test"
        out = options.out / "no-boxes" if options.no_boxes else options.out
        if options.no_boxes:
            data = without_boxes(data, out / name)
        has_boxes = all("points" in region for row in whole_rows_of(test) for region in row["regions"])
        moved_test = moved(test, out / f"{name}-moved") if has_boxes else None
        runs = {seed: out / f"{name}-{options.time}-{seed}" for seed in options.seeds}
        results = [measure(data, test, moved_test, options.time, seed, run) for seed, run in runs.items()]
        print(f"| {' | '.join([name, *figures(results)])} |", flush=True)


if __name__ == "__main__":
    main()

"""The benchmarks' data sets: folders of crops with a labels.tsv, or of whole images with a labels.jsonl."""

import json
import random
import shutil
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

Rows = list[tuple[Path, str]]


def rows_of(folder: Path) -> Rows:
    folder = folder.resolve()
    lines = (folder / "labels.tsv").read_text(encoding="utf-8").splitlines()
    return [(folder / file, label) for file, _, label in (line.partition("\t") for line in lines)]


def whole_rows_of(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / "labels.jsonl").read_text(encoding="utf-8").split("\n") if line]


def labelled_images(folder: Path) -> list[tuple[Path, list[str]]]:
    return [(folder / row["file"], [region["text"] for region in row["regions"]]) for row in whole_rows_of(folder)]


def page_cer(folder: Path, texts: list[str]) -> float:
    """Of each image's text against its labels, joined by newlines in their order."""
    labels = ["\n".join(region["text"] for region in row["regions"]) for row in whole_rows_of(folder)]
    return sum(map(Levenshtein.distance, texts, labels)) / sum(map(len, labels))


def listed(rows: Rows, file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{image}\t{label}\n" for image, label in rows), encoding="utf-8")
    return file


def some_labels(folder: Path, count: int, seed: int, file: Path) -> Path:
    return listed(random.Random(seed).sample(rows_of(folder), count), file)


def some_images(folder: Path, count: int, out: Path) -> Path:
    """Or all, if there are fewer."""
    out.mkdir(parents=True, exist_ok=True)
    rows = rows_of(folder)
    for image, _ in random.Random(0).sample(rows, min(count, len(rows))):
        shutil.copyfile(image, out / image.name)
    return out


def without_boxes(folder: Path, out: Path, joined: bool = False) -> Path:
    """A list of the same whole images with their texts alone. `joined` also takes away a page's line breaks."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / "labels.jsonl").open("w", encoding="utf-8") as file:
        for row in whole_rows_of(folder):
            texts = [region["text"] for region in row["regions"]]
            regions = [{"text": text} for text in ([" ".join(texts)] if joined else texts)]
            print(json.dumps({"file": str(folder.resolve() / row["file"]), "regions": regions}), file=file)
    return out

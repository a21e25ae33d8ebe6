"""The benchmarks' data sets: folders of crops with a labels.tsv, or of whole images with a labels.jsonl."""

import json
import random
import shutil
from pathlib import Path
from typing import Any

from PIL import Image
from rapidfuzz.distance import Levenshtein

from glyphsmith.text.direction import direction_of

Rows = list[tuple[Path, str]]

_LINES_ON_A_PAGE, _MARGIN, _LEADING = 20, 60, 8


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


def as_pages(folder: Path, out: Path) -> Path:
    """Pages that are put together from a folder's lines, flush with the side at which they start."""
    out.mkdir(parents=True, exist_ok=True)
    rows = rows_of(folder)
    is_flush_right = direction_of([label for _, label in rows]) == "rtl"
    with (out / "labels.jsonl").open("w", encoding="utf-8") as file:
        for first in range(0, len(rows), _LINES_ON_A_PAGE):
            lines = [(Image.open(image).convert("L"), label) for image, label in rows[first : first + _LINES_ON_A_PAGE]]
            width = max(line.width for line, _ in lines) + 2 * _MARGIN
            page = Image.new("L", (width, sum(line.height + _LEADING for line, _ in lines) + 2 * _MARGIN), 255)
            regions, top = [], _MARGIN
            for line, label in lines:
                left = width - _MARGIN - line.width if is_flush_right else _MARGIN
                right, bottom = left + line.width, top + line.height
                page.paste(line, (left, top))
                regions.append({"text": label, "points": [(left, top), (right, top), (right, bottom), (left, bottom)]})
                top = bottom + _LEADING
            page.save(out / (name := f"{first:04}.png"))
            print(json.dumps({"file": name, "regions": regions}), file=file)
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

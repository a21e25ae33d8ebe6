"""Score models on sets that they were not trained on, and print a table for docs/benchmarks.md.

    python benchmarks/untrained.py SET... [--models mini tiny] [--side train]

A SET has train/ and test/. Lines and pages are scored by their CER, and words by their letters and digits, without
case. For a set with a spreadsheet, or a CSV beside each page, the score is the share of its values that stand somewhere
in their image's reading, without case and spaces, and again by letters and digits alone.
"""

import argparse
import csv
import statistics
from collections.abc import Callable
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from sets import labelled_images, page_cer, rows_of

import glyphsmith
from glyphsmith.text.metrics import ScoringProtocol

_LONGEST_WORD = 12
letters_and_digits = ScoringProtocol(ignore_case=True, alnum=True).apply


def values_in(side: Path) -> dict[Path, list[str]]:
    """For each image, if the set has any. `?` stands for a value that is not known."""

    def rows(file: Path) -> list[list[str]]:
        return list(csv.reader(file.read_text(encoding="utf-8").splitlines()))

    if (sheet := side.with_suffix(".csv")).exists():
        cells = {side.parent / file: values for file, *values in rows(sheet)[1:]}
    else:
        files = sorted(side.glob("*.csv"))
        cells = {file.with_suffix(".jpg"): [cell for row in rows(file) for cell in row] for file in files}
    return {image: [cell for cell in own if cell not in ("", "?")] for image, own in cells.items()}


def with_signs(text: str) -> str:
    return "".join(text.casefold().split())


def share_found(values: dict[Path, list[str]], readings: list[str], form: Callable[[str], str]) -> float:
    pairs = zip(values.values(), map(form, readings), strict=True)
    return statistics.mean(form(value) in text for own, text in pairs for value in own)


def score(model: str, side: Path) -> str:
    def texts(images: list[Path], whole: bool) -> list[str]:
        return [reading.text for reading in glyphsmith.Reader(model, whole=whole).read_many(images)]

    if values := values_in(side):
        read = texts(list(values), True)
        strictly, leniently = (share_found(values, read, form) for form in (with_signs, letters_and_digits))
        return f"{strictly:.1%} of the values; {leniently:.1%} without their signs"
    if (side / "labels.jsonl").exists():
        return f"{page_cer(side, texts([image for image, _ in labelled_images(side)], True)):.2%} page CER"
    images, labels = zip(*rows_of(side), strict=True)
    pairs = list(zip(labels, texts(list(images), False), strict=True))
    if statistics.median(map(len, labels)) > _LONGEST_WORD:
        return f"{sum(Levenshtein.distance(*pair) for pair in pairs) / sum(map(len, labels)):.1%} CER"
    are_right = (letters_and_digits(label) == letters_and_digits(text) for label, text in pairs)
    return f"{statistics.mean(are_right):.1%} right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", metavar="SET", nargs="+", type=Path)
    parser.add_argument("--models", nargs="+", default=["mini", "tiny"])
    parser.add_argument("--side", choices=["train", "test"], default="test")
    options = parser.parse_args()
    print(f"| Set | {' | '.join(f'`{model}`' for model in options.models)} |\n{'|---' * (1 + len(options.models))}|")
    for folder in options.sets:
        scores = [score(model, folder / options.side) for model in options.models]
        print(f"| {folder.name} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()

"""How data sets name their folders: for a split, and for images that lie apart from their labels."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from glyphsmith.core.errors import RefusedError

SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(s|ing|id|idation|uation)?(?![a-z])", re.I)
# Names that start or end with such a word.
_OF_IMAGES, _OF_LABELS = (
    re.compile(rf"^({words})s?(?![a-z])|({words})s?$", re.I)
    for words in (
        "image|img|photo|picture|scan|jpe?g|png|tiff?",
        "label|annotation|gt|alto|^page|xml|txt|transcript(ion)?",
    )
)
DESCRIPTION = "data.yaml"
_DEEPEST = 3


def image_folders(labels: Path) -> list[Path]:
    """For labels/train that is images/train, for Annotations it is JPEGImages, and for alto it is jpg."""
    return _counterparts(labels, _OF_LABELS, _OF_IMAGES)


def label_folders(images: Path) -> list[Path]:
    return _counterparts(images, _OF_IMAGES, _OF_LABELS)


def _counterparts(folder: Path, ours: re.Pattern[str], theirs: re.Pattern[str]) -> list[Path]:
    whole = Path(os.path.abspath(folder))  # noqa: PTH100 - Links are not to be followed.
    found = [
        other / whole.relative_to(part)
        for part in [whole, *whole.parents][:_DEEPEST]
        if ours.search(part.name)
        for other in sorted(part.parent.glob("*/"))
        if other != part and theirs.search(other.name) and split_of(other.name) in (None, split_of(part.name))
    ]
    return [path if folder.is_absolute() else Path(os.path.relpath(path)) for path in found if path.is_dir()]


def split_of(name: str) -> str | None:
    """The last such word is the most particular: training/MJ_test is for testing."""
    words = SPLIT_WORD.findall(name)
    return words[-1][0].lower() if words else None


def refuse_several_splits(folder: Path, paths: Sequence[Path]) -> None:
    """Taken together, test data would be trained on."""
    splits: dict[str, list[Path]] = {}
    for path in paths:
        if split := split_of(str(path)):
            splits.setdefault(split, []).append(path)
    if len(splits) > 1:
        examples = " and ".join(sorted(str(split[0]) for split in splits.values()))
        pattern = _glob_for(folder, splits.get("train") or next(iter(splits.values())))
        raise RefusedError(
            f"{folder} holds several splits, such as {examples}. "
            f"Name the folder or file of one, or give a glob such as '{pattern}'."
        )


def _glob_for(folder: Path, paths: Sequence[Path]) -> Path:
    """One that matches the split of these `paths`, which count from `folder`."""
    parts = paths[0].parts
    depth = max(place for place, part in enumerate(parts) if SPLIT_WORD.search(part))
    word = "".join(SPLIT_WORD.findall(parts[depth])[-1])
    above = [
        glob.escape(part) if all(path.parts[place : place + 1] == (part,) for path in paths) else "*"
        for place, part in enumerate(parts[:depth])
    ]
    return Path(glob.escape(str(folder)), *above, f"*{word}*")

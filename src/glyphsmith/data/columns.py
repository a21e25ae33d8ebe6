"""Telling which column or key holds the image, the label and the group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import DataSettings

_IMAGE_NAMES = re.compile(r"(image|img|file|crop)s?(file)?(name|path)?|path|ocr")
_LABEL_NAMES = re.compile(r"(plate|gt|ocr)?text|labels?|words?|transcript(ion)?|gt|groundtruth|plate|identity|sentence")


@dataclass(frozen=True)
class Columns:
    image: int
    label: int
    group: int | None


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_known_name(name: str) -> bool:
    return bool(_IMAGE_NAMES.fullmatch(plain_name(name)) or _LABEL_NAMES.fullmatch(plain_name(name)))


def choose_columns(
    names: Sequence[str], image: int | None, settings: DataSettings, file: Path, taken: Sequence[int] = ()
) -> Columns:
    """`names` are empty where there is no header. `image` is the column whose values look like images.

    The columns that are `taken` hold something else.
    """

    def chosen(key: str) -> int | None:
        wanted = getattr(settings, key)
        if wanted is None:
            return None
        for index, name in enumerate(names):
            if name and plain_name(name) == plain_name(wanted):
                return index
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        raise RefusedError(f"{file} has no column `{wanted}` for `{key}`. Its columns are {listed(range(len(names)))}.")

    def listed(indexes: Sequence[int]) -> str:
        return ", ".join(f"`{names[index]}`" if names[index] else str(index + 1) for index in indexes) or "none"

    def only(key: str, pattern: re.Pattern[str], free: list[int]) -> int:
        candidates = [index for index in free if pattern.fullmatch(plain_name(names[index]))] or free
        if len(candidates) != 1:
            raise RefusedError(
                f"Cannot tell which column of {file} holds the {key.partition('_')[0]}; the candidates are "
                f"{listed(candidates)}. Give its name or number with --set {key}=..."
            )
        return candidates[0]

    label, group, named_image = chosen("label_column"), chosen("group_column"), chosen("image_column")
    image = image if named_image is None else named_image
    if image is None:
        image = only(
            "image_column", _IMAGE_NAMES, [index for index in range(len(names)) if index not in (label, *taken)]
        )
    if label is None:
        free = [index for index in range(len(names)) if index not in (image, group, *taken)]
        label = only("label_column", _LABEL_NAMES, free)
    return Columns(image, label, group)

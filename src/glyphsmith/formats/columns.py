"""Telling which columns of a table, or keys of a record, hold the image, the label, the group and the box."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import Page
from glyphsmith.formats.context import NoTextsError
from glyphsmith.formats.regions import IGNORING_KEYS, coordinate, is_set, sized, top_edge
from glyphsmith.formats.syntax import parse_json
from glyphsmith.media.outlines import Point

TO_IGNORE_BOXES = "If the images are crops already, give --set boxes=ignore."
# The value of `label_column` for boxes that have no texts.
NO_TEXTS = "none"

_IMAGE_NAMES = re.compile(r"(image|img|file|crop)s?(file)?(name|path)?|path|ocr")
_LABEL_NAMES = re.compile(r"(plate|gt|ocr)?text|labels?|words?|transcript(ion)?|gt|groundtruth|plate|identity|sentence")
_CLASS_NAMES = re.compile(r"(class|category)(name|id)?|labels?")
# What detectors' tables and our own say of a box besides its text.
_OTHER_NAMES = re.compile(
    r"(class|category)(name|id)?|(image|img)?(id|width|height)|bboxlabel"
    r"|angle|rotation|theta|illegibility|illegible|confidence|score|area|ignore|modellabelled|iscrowd|difficult|truncated|occluded|group|page|bbox|segmentation"
)
# What four numbers mean, with the sets of columns that give a box so. None leaves that to the `boxes` setting.
_BOX_NAMES = (
    (None, ("x1 y1 x2 y2 x3 y3 x4 y4", "x0 y0 x1 y1 x2 y2 x3 y3", "points", "polygon", "poly", "quad", "corners")),
    ("xywh", ("x y w h", "x y width height", "left top width height", "left top w h")),
    ("xyxy", ("xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom")),
    ("xywh", ("xmin ymin width height", "xmin ymin w h", "x1 y1 w h", "x1 y1 width height")),
    ("centre", ("cx cy w h", "cx cy width height")),
    (None, ("bbox", "box", "boundingbox", "rect")),
)
_BOX_PREFIX = re.compile(r"^(boundingbox|bbox|box|rect)(?=[xywhltrbc])")
_SPELLINGS = {
    **{
        name: f"c{axis}"
        for axis in "xy"
        for word in ("center", "centre", "ctr", "mid", "c")
        for name in (axis + word, word + axis)
    },
    **{word + axis: axis + word for axis in "xy" for word in ("min", "max")},
}
_COORDINATE = re.compile(r"(?i:(.*[\W_])?([xy])[0-9]*([\W_].*)?)|.*[a-z]([XY])[0-9]*")
_ANGLES = ("angle", "rotation", "theta")


@dataclass(frozen=True)
class BoxColumns:
    """`names` are as a message gives them. The last `indexes` are those of the `extras`: flags, and an angle."""

    indexes: list[int]
    names: str
    meaning: str | None
    extras: Sequence[str] = ()

    def add_to(self, row: Page, number: int, values: Sequence[Any], settings: DataSettings) -> None:
        """Give the row's one region the outline that its `values` in these columns describe, and its `number`."""
        if settings.boxes == "ignore":
            return
        (region,) = row.regions
        own = len(values) - len(self.extras)
        extras = dict(zip(self.extras, values[own:], strict=True))
        ignored = region.ignored or any(is_set(extras.get(name)) for name in IGNORING_KEYS)
        try:
            outline, fault = self._outline(values[:own], extras, row.listed_in, settings), None
        except ValueError as error:
            outline, fault = [], f"{row.name}: {unusable_box(self.names, str(error))}"
        direction = top_edge(outline) if len(outline) == 4 else None
        listing = region.listing._replace(direction=direction, box_columns=self.names, fault=fault)
        row.regions = (replace(region, points=tuple(outline), name=str(number), ignored=ignored, listing=listing),)

    def _outline(self, values: Sequence[Any], extras: dict[str, Any], file: str, settings: DataSettings) -> list[Point]:
        """Empty for a row without a box. Raises `ValueError`."""
        if all(value in (None, "", []) for value in values):
            return []
        if len(values) == 1:
            numbers = _numbers(values[0])
        elif all(isinstance(value, str | int | float) and value != "" for value in values):
            numbers = list(map(coordinate, values))
        else:
            raise ValueError("each of its columns must hold one number")
        if max(numbers, default=0) <= 1:
            raise ValueError("its numbers are not pixels")
        if len(numbers) != 4:
            return list(zip(numbers[::2], numbers[1::2], strict=True))
        if any(coordinate(str(extras.get(name) or 0)) for name in _ANGLES):
            raise ValueError("it is turned by an angle, which tools count in different ways, so give its four corners")
        is_two_points = isinstance(values[0], list) and len(values[0]) == 2
        meaning = self.meaning or ("xyxy" if is_two_points else settings.boxes)
        if meaning is None:
            raise RefusedError(
                f"Four numbers under {self.names} in {file} can be a corner and a size, or two corners. "
                f"Give --set boxes=xywh or --set boxes=xyxy. {TO_IGNORE_BOXES}"
            )
        left, top, third, fourth = numbers
        width, height = (third, fourth) if meaning != "xyxy" else (third - left, fourth - top)
        if min(width, height) <= 0:
            raise ValueError("it has no area")
        return sized([left, top, width, height], is_centred=meaning == "centre")


@dataclass(frozen=True)
class Columns:
    """Indexes into `names`, which are empty where there is no header. Only whole images can do without a `label`."""

    names: Sequence[str]
    image: int
    label: int | None
    group: int | None = None
    box: BoxColumns | None = None
    category: int | None = None

    def keys(self) -> tuple[str, str | None, str | None, str | None]:
        """The names of the image's column, the label's, the group's and the class's."""
        label, group, category = (
            None if index is None else self.names[index] for index in (self.label, self.group, self.category)
        )
        return self.names[self.image], label, group, category

    def __str__(self) -> str:
        labels = "no labels" if self.label is None else f"labels in column {_listed(self.names, [self.label])}"
        return f"images in column {_listed(self.names, [self.image])}, {labels}"


def choose_columns(
    names: Sequence[str],
    image: int | None,
    box: BoxColumns | None,
    settings: DataSettings,
    file: Path,
    whole: bool,
    blank: Sequence[int] = (),
) -> Columns:
    """`image` is the column whose values look like images. The settings decide first, then the values and names.

    `blank` columns have neither a name nor a value.
    """

    def named_by(setting: str) -> int | None:
        wanted = getattr(settings, setting)
        if wanted is None:
            return None
        for index, name in enumerate(names):
            if name and _plain_name(name) == _plain_name(wanted):
                return index
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        listed = _listed(names, range(len(names)))
        raise RefusedError(f"{file} has no column `{wanted}` for `{setting}`. Its columns are {listed}.")

    def free(taken: Sequence[int | None], pattern: re.Pattern[str] | None = None) -> list[int]:
        left = [index for index in range(len(names)) if index not in taken and not (box and index in box.indexes)]
        return [index for index in left if not pattern or pattern.fullmatch(_plain_name(names[index]))]

    def only_one(role: str, pattern: re.Pattern[str], taken: Sequence[int | None]) -> int:
        candidates = free(taken, pattern) or free([*taken, *blank]) or free(taken)
        if len(candidates) == 1:
            return candidates[0]
        cause = (
            f"Cannot tell which column of {file} holds the {role}; the candidates are "
            f"{_listed(names, candidates)}. Give its name or number with --set {role}_column=..."
        )
        if role != "label" or not box or free(taken, pattern):
            raise RefusedError(cause)
        if whole:
            raise RefusedError(f"{cause} If the boxes have no texts, give --set label_column={NO_TEXTS}.")
        raise NoTextsError(cause if candidates else f"{file} has no column of texts.")

    if not box and settings.boxes != "ignore":
        _refuse_unknown_box(names, file)
    has_texts = not (whole and settings.label_column == NO_TEXTS)
    label = named_by("label_column") if has_texts else None
    group, named_image = named_by("group_column"), named_by("image_column")
    if named_image is not None:
        image = named_image
    if image is None:
        image = only_one("image", _IMAGE_NAMES, [label])
    if label is None and has_texts:
        taken = [image, group, *(free([], _OTHER_NAMES) if whole else [])]
        label = only_one("label", _LABEL_NAMES, taken) if free(taken) or not whole else None
    classes = free([image, label], _CLASS_NAMES) if box else []
    # Under a name that does not say that they are texts, the labels may turn out to be classes.
    if box and label is not None and (label in free([], _CLASS_NAMES) or not is_label_name(names[label])):
        classes.append(label)
    return Columns(names, image, label, group, box, classes[0] if classes else None)


def find_box_columns(names: Sequence[str]) -> BoxColumns | None:
    # Of `width` and `box_width`, the first is the image's.
    plain = sorted(enumerate(map(_plain_name, names)), key=lambda pair: bool(_BOX_PREFIX.match(pair[1])))
    places = {_SPELLINGS.get(bare := _BOX_PREFIX.sub("", name), bare): index for index, name in plain}
    for meaning, choices in _BOX_NAMES:
        for wanted in map(str.split, choices):
            if places.keys() >= set(wanted):
                indexes = [places[name] for name in wanted]
                extras = [name for name in (*IGNORING_KEYS, *_ANGLES) if name in places]
                return BoxColumns(indexes + [places[name] for name in extras], _listed(names, indexes), meaning, extras)
    return None


def _refuse_unknown_box(names: Sequence[str], file: Path) -> None:
    """Passed over, they would leave each text with a whole photograph."""
    axes = {index: match for index, name in enumerate(names) if (match := _COORDINATE.fullmatch(name.strip()))}
    sizes = [index for index, name in enumerate(names) if re.fullmatch(".*(width|height)|[wh]", _plain_name(name))]
    if len({(match[2] or match[4]).lower() for match in axes.values()}) == 2 and len(axes) + len(sizes) >= 4:
        raise RefusedError(
            f"The columns {_listed(names, sorted([*axes, *sizes]))} of {file} seem to give boxes, but not by names "
            "that say how. Call them x, y, w, h for a top left corner and a size; cx, cy, w, h for a centre and "
            f"a size; or xmin, ymin, xmax, ymax. {TO_IGNORE_BOXES}"
        )


def is_known_name(name: str) -> bool:
    return bool(_IMAGE_NAMES.fullmatch(_plain_name(name))) or is_label_name(name)


def is_label_name(name: str) -> bool:
    return bool(_LABEL_NAMES.fullmatch(_plain_name(name)))


def unusable_box(columns: str, cause: str) -> str:
    return f"its box under {columns} cannot be used: {cause}. Correct it. {TO_IGNORE_BOXES}"


def _plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _listed(names: Sequence[str], indexes: Sequence[int]) -> str:
    return ", ".join(f"`{names[index]}`" if names[index] else str(index + 1) for index in indexes) or "none"


def _numbers(value: Any) -> list[float]:
    """From lists at any depth, from objects with `x` and `y`, or from such a value as text."""
    if isinstance(value, str) and value.strip()[:1] in ("[", "{"):
        try:
            value = parse_json(value)
        except json.JSONDecodeError:
            value = value.strip().strip("[]{}")
    if isinstance(value, dict):
        if {"x", "y"} != value.keys():
            raise ValueError("it is an object, not a list of numbers")
        value = [value["x"], value["y"]]
    if isinstance(value, list):
        return [number for part in value for number in _numbers(part)]
    try:
        return [float(part) for part in re.split(r"[\s,;()]+", str(value)) if part]
    except ValueError:
        raise ValueError("it holds something other than numbers") from None

"""Boxes in the columns of a list, or under the keys of a record: such a row labels a part of its image."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.data.columns import plain_name
from glyphsmith.data.json_text import parse_json
from glyphsmith.data.pages import Page, Region, rectangle
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.media.cutting import Point

# The columns of each way of giving a box, and what four numbers mean in it. None leaves that to the setting.
_LAYOUTS = (
    ("x1 y1 x2 y2 x3 y3 x4 y4", None),
    ("x0 y0 x1 y1 x2 y2 x3 y3", None),
    *((name, None) for name in ("points", "polygon", "poly", "quad", "corners")),
    *((names, "xywh") for names in ("x y w h", "x y width height", "left top width height", "left top w h")),
    *((names, "xyxy") for names in ("xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom")),
    *((names, "xywh") for names in ("xmin ymin width height", "xmin ymin w h", "x1 y1 w h", "x1 y1 width height")),
    *((name, None) for name in ("bbox", "box", "boundingbox", "rect")),
)
_PREFIX = re.compile(r"^(bbox|box)(?=[xywhltrb])")
_TO_IGNORE = "If the images are crops already, give --set boxes=ignore."
# How far a box's size may be from its image's, for the image to be that very box.
_ROUNDING = 2


@dataclass(frozen=True)
class BoxColumns:
    places: list[int]
    names: str
    meaning: str | None

    @classmethod
    def among(cls, names: Sequence[str]) -> "BoxColumns | None":
        plain = [_PREFIX.sub("", plain_name(name)) for name in names]
        for layout, meaning in _LAYOUTS:
            if set(layout.split()) <= set(plain):
                places = [plain.index(name) for name in layout.split()]
                return cls(places, ", ".join(f"`{names[place]}`" for place in places), meaning)
        return None

    def outline(self, values: Sequence[Any], file: Path, context: Context) -> list[Point] | None:
        """From a row's values in these columns. None for a row without a box. Raises `ValueError`."""
        if all(value in (None, "", []) for value in values):
            return None
        numbers = _numbers(list(values))
        if len(values) > 1 and len(numbers) != len(values):
            raise ValueError("each of its columns must hold one number")
        if max(numbers, default=0) <= 1:
            raise ValueError("its numbers are not pixels")
        if len(numbers) != 4:
            return list(zip(numbers[::2], numbers[1::2], strict=True))
        is_two_points = isinstance(values[0], list) and len(values[0]) == 2
        meaning = self.meaning or ("xyxy" if is_two_points else context.settings.boxes)
        if meaning is None:
            raise RefusedError(
                f"Four numbers under {self.names} in {file} can be a corner and a size, or two corners. "
                f"Give --set boxes=xywh or --set boxes=xyxy. {_TO_IGNORE}"
            )
        left, top, third, fourth = numbers
        width, height = (third, fourth) if meaning == "xywh" else (third - left, fourth - top)
        if min(width, height) <= 0:
            raise ValueError("it has no area")
        return rectangle(left, top, width, height)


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


def cut_boxes(
    rows: Iterable[tuple[Row, Sequence[Any]]], boxes: BoxColumns | None, file: Path, context: Context
) -> Iterator[Row]:
    """Each row comes with its values in the box's columns. Rows in a run with one image share its decoding."""
    if boxes is None or context.settings.boxes == "ignore":
        yield from (row for row, _ in rows)
        return
    number = 0
    for _, run in groupby(rows, key=lambda pair: pair[0].name if isinstance(pair[0], Sample) else None):
        page = None
        for row, cells in run:
            number += 1
            if isinstance(row, Problem):
                yield row
                continue
            try:
                outline = boxes.outline(cells, file, context)
                if outline is None:
                    context.notes.append(f"Rows of {file} that have no box are taken to label their whole image.")
                    yield row
                    continue
                page = page or Page.load(row.name, row.image, context)
                yield _cut(row, page, Region(str(number), row.label, outline, _top_edge(outline)), boxes, context)
            except ValueError as error:
                yield row.problem(f"its box under {boxes.names} cannot be used: {error}. Correct it. {_TO_IGNORE}")
            except ImageError as error:
                yield row.problem(str(error))


def _top_edge(outline: Sequence[Point]) -> tuple[Point, Point] | None:
    """Four corners are taken to start at the text's top left, whichever way round they run."""
    if len(outline) != 4:
        return None
    return outline[0], outline[1 if is_clockwise(outline) else 3]


def is_clockwise(outline: Sequence[Point]) -> bool:
    """As seen on the image, whose y axis points down."""
    sides = zip(outline, [*outline[1:], outline[0]], strict=True)
    return sum(start[0] * end[1] - end[0] * start[1] for start, end in sides) >= 0


def _cut(row: Sample, page: Page, region: Region, boxes: BoxColumns, context: Context) -> Row:
    corners, size, file = np.array(region.outline), np.array(page.pixels.shape[1::-1]), Path(row.listed_in)
    if np.abs(np.ptp(corners, axis=0) - size).max() <= _ROUNDING:
        context.notes.append(f"Images of {file} that have the size of their box are taken whole.")
        return row
    # Far outside, a box more likely says where a crop once lay in a photograph.
    if np.abs(corners - corners.clip(0, size)).max() > 0.1 * size.max():
        raise ValueError(f"it does not lie within the {size[0]}x{size[1]} image")
    context.notes.append(f"The boxes under {boxes.names} in {file} are cut out of their images. {_TO_IGNORE}")
    return page.cut(region, file, row.line, context, row.group)

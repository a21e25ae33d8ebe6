"""Cutting the sources' pages into lines, and packing those, some pages and the photographs small."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random

import cv2
import numpy as np

from glyphsmith.core.messages import ImageError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import Page, Region
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers import page_xml
from glyphsmith.formats.regions import scale_of
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.outlines import cut_out
from glyphsmith.media.rectangles import Rectangle, inverted, looking_at, transformed, view
from glyphsmith.modelfile.spec import USUAL_HEIGHT
from glyphsmith.pipeline.detection.search import first_look
from glyphsmith.training.tasks.detection.viewer import built_in_detector
from pretraining.labels import plain_label
from pretraining.sources import Row, Source, packed, sources, write_rows

# Handwriting fills less of its line's height.
STORED_HEIGHTS = {"hand": 56, "print": 40, "digits": 40, "backdrop": 448}
# The others keep what shows of their neighbours, as a line does that the detector has found.
_MASKED_SHARE = 0.6
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
# Of a source's pages, the detector gets about so many, with their usual line at most so high.
_MOST_PAGES, _LINE_HEIGHT = 70, 30
# A line that fills less of its rectangle is bent, and one with so many heights of empty paper is several texts.
_LEAST_FILLED, _WIDEST_GAP = 0.5, 2.0
# In pixels, and in grey levels.
_LEAST_SIDE, _LEAST_EDGE = 4, 6
# What the detector finds with so high a score, and so many heights long, is a line of text.
_SURE_SCORE, _LINE_ASPECT = 1, 4


def prepare_all() -> None:
    """Get and cut whatever is not there yet."""
    missing = [source for source in sources(*STORED_HEIGHTS) if not source.pages.exists()]
    for source in missing:
        source.check_out()
    with ProcessPoolExecutor() as pool:
        list(pool.map(prepare, missing))


def prepare(source: Source) -> None:
    images = {file.stem: file for file in source.clone.rglob("*") if file.suffix in _IMAGE_SUFFIXES}
    files, lines, pages = source.paths(), list[Row](), list[Row]()
    for number, file in enumerate(files):
        with suppress(ImageError):
            if file.suffix != ".xml":
                lines += _as_rows(_alone(file, source.kind), source.kind, file)
                continue
            for pixels, regions in _pages_in(file, images):
                lines += _as_rows(_on_page(pixels, regions, Random(file.name)), source.kind, file)
                if regions and number % math.ceil(len(files) / _MOST_PAGES) == 0:
                    pages.append(page_row(file.name, pixels, *_rectangles(pixels, regions)))
    write_rows(source.lines, lines)
    write_rows(source.pages, pages)


def _as_rows(labelled: Iterator[tuple[Pixels, str]], kind: str, file: Path) -> list[Row]:
    return [{"image": packed(own, STORED_HEIGHTS[kind]), "text": text, "page": file.name} for own, text in labelled]


def page_row(name: str, pixels: Pixels, wanted: Sequence[Rectangle], ignored: Sequence[Rectangle]) -> Row:
    scale = min(1.0, _LINE_HEIGHT / float(np.median([text.height for text in (*wanted, *ignored)] or [1])))
    height = round(scale * len(pixels))
    corners = ([(height / len(pixels) * own.corners()).ravel().tolist() for own in side] for side in (wanted, ignored))
    return {"image": packed(pixels, height), "page": name} | dict(zip(("wanted", "ignored"), corners, strict=True))


def _alone(file: Path, kind: str) -> Iterator[tuple[Pixels, str]]:
    if kind == "backdrop":
        yield load_grey_or_rgb(file), ""
    elif kind == "digits":
        yield grey(load_grey_or_rgb(file)), str(int(file.parent.name))
    elif label := plain_label(file.read_text(encoding="utf-8")):
        image = file.with_name(file.name.removesuffix(".txt").removesuffix(".gt") + ".png")
        yield grey(load_grey_or_rgb(image)), label


def _pages_in(file: Path, images: dict[str, Path]) -> Iterator[tuple[Pixels, list[Region]]]:
    """With its lines, in its image's pixels. Each has its direction as its `baseline`."""
    for page in page_xml.read(file, Context(DataSettings())):
        if isinstance(page, Page):
            named = Path(page.name)
            pixels = grey(load_grey_or_rgb(named if named.exists() else images.get(file.stem, named)))
            across, down = scale_of(page.stated_size, (pixels.shape[1], pixels.shape[0]))
            lines = (Region(own.text, points=own.points, baseline=own.listing.direction or ()) for own in page.regions)
            yield pixels, [line.moved(lambda x, y, a=across, d=down: (a * x, d * y)) for line in lines if line.points]  # type: ignore[misc]


def _on_page(pixels: Pixels, lines: list[Region], rng: Random) -> Iterator[tuple[Pixels, str]]:
    for line in lines:
        if label := plain_label(line.text):
            outline = np.array(line.points, np.float32)
            if rng.random() > _MASKED_SHARE:
                outline = np.asarray(cv2.boxPoints(cv2.minAreaRect(outline)), np.float32)
            with suppress(ImageError):
                along = (line.baseline[0], line.baseline[1]) if line.baseline else None
                yield cut_out(pixels, outline.tolist(), along), label


def _rectangles(pixels: Pixels, lines: list[Region]) -> tuple[list[Rectangle], list[Rectangle]]:
    """Those that are to be found, and those that are not what the detector takes for one text."""
    sides: tuple[list[Rectangle], list[Rectangle]] = [], []
    for line in lines:
        (left, top), (right, bottom) = line.baseline or ((0, 0), (1, 0))
        outline = np.array(line.points)
        loose = Rectangle(0, 0, 1, 1, math.atan2(bottom - top, right - left)).around(outline)
        if min(loose.length, loose.height) < _LEAST_SIDE:
            continue
        is_straight = cv2.contourArea(outline.astype(np.float32)) >= _LEAST_FILLED * loose.area
        tight = _round_its_ink(pixels, loose, outline) if line.text.strip() and is_straight else None
        sides[tight is None].append(tight or loose)
    return sides[0], sides[1] + _unlabelled_lines(pixels, [*sides[0], *sides[1]])


def _unlabelled_lines(pixels: Pixels, labelled: list[Rectangle]) -> list[Rectangle]:
    """Some pages are transcribed only in part, and the rest of their text is no background."""
    scale = USUAL_HEIGHT / float(np.median([text.height for text in labelled] or [len(pixels)]))
    found = first_look(built_in_detector(), pixels[:, :, None], [min(1, scale)])
    lines = (own for own, score, _ in found if score > _SURE_SCORE and own.length > _LINE_ASPECT * own.height)
    return [line for line in lines if sum(map(line.shared_area, labelled)) < line.area / 2]


def _round_its_ink(pixels: Pixels, loose: Rectangle, outline: np.ndarray) -> Rectangle | None:
    """As a rendered text's box is. None if it has no ink, a wide gap, or a part of the next line."""
    scale = _LINE_HEIGHT / loose.height
    size = math.ceil(scale * loose.length), _LINE_HEIGHT
    matrix = looking_at(loose.x, loose.y, loose.angle, scale, size)
    inside = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [transformed(outline, matrix).astype(np.int32)], (1,))
    strip = cv2.blur(view(pixels[:, :, None], matrix, size), (1, 2)).astype(int)
    # The sides of strokes, which ruled lines lack.
    edges = np.abs(np.diff(strip, axis=1, prepend=strip[:, :1])) * inside
    rows, columns = np.nonzero(edges > max(_LEAST_EDGE, 0.3 * np.quantile(edges, 0.99)))
    if len(rows) < _LINE_HEIGHT:
        return None
    (top, bottom), (left, right) = np.quantile(rows, (0.002, 0.998)), (columns.min(), columns.max())
    by_row, quarter = np.bincount(rows, minlength=_LINE_HEIGHT), _LINE_HEIGHT // 4
    # A line's own ink thins out towards its top and its bottom.
    has_neighbour = any(own[0] > own.min() + 0.2 * by_row.max() for own in (by_row[1:quarter], by_row[-2:-quarter:-1]))
    if has_neighbour or np.diff(np.unique(columns)).max(initial=0) > _WIDEST_GAP * (bottom - top + 1):
        return None
    tight = Rectangle((left + right + 1) / 2, (top + bottom + 1) / 2, right - left + 1, bottom - top + 1, 0)
    return tight.moved(inverted(matrix))


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(pixels[:, :, 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)

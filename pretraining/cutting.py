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
from glyphsmith.media.rectangles import Rectangle, cut_level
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
_LEAST_FILLED, _WIDEST_GAP = 0.55, 2.0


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
        points = np.array(line.points)
        text = Rectangle(0, 0, 1, 1, math.atan2(bottom - top, right - left)).around(points)
        if min(text.length, text.height) >= 2:
            is_straight = cv2.contourArea(points.astype(np.float32)) >= _LEAST_FILLED * text.area
            sides[not (line.text.strip() and is_straight and _longest_gap(pixels, text) < _WIDEST_GAP)].append(text)
    return sides


def _longest_gap(pixels: Pixels, text: Rectangle) -> float:
    """In its heights."""
    strip = cut_level(pixels[:, :, None], text.widened(0, -0.2), 8)[:, :, 0]
    edges = np.abs(np.diff(strip.astype(int), axis=1, prepend=strip[:, :1])).max(axis=0)
    inked = np.flatnonzero(edges > 0.3 * np.quantile(edges, 0.95))
    return float(np.diff(inked, prepend=0, append=len(edges)).max() / len(edges) * text.length / text.height)


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(pixels[:, :, 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)

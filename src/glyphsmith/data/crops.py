"""From pages as their label files have them to crops: one for each region that has a text."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.data.label_rules import LabelRules
from glyphsmith.document.page import OneText, Page, Problem, Region, Row
from glyphsmith.formats.columns import TO_IGNORE_BOXES, unusable_box
from glyphsmith.formats.context import Context
from glyphsmith.formats.marks import restore_marked
from glyphsmith.formats.regions import scale_of
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.media.outlines import Point, cut_out

# The value of `group_column` that makes a group of each page.
PAGE_GROUP = "page"
# How far a box's size may be from its image's, for the image to be that very box.
_ROUNDING = 2


def as_crops(listed: Iterable[Row], context: Context, rules: LabelRules) -> Iterator[Row]:
    """A crop whose label breaks a rule becomes a problem."""
    for row in cut_crops(listed, context):
        if isinstance(row, Problem):
            yield row
            continue
        text, fault = rules.apply(row.text)
        if text != row.text:
            row.regions = OneText(text)
        restore_marked(row)
        yield row.problem(fault) if fault else row


def cut_crops(listed: Iterable[Row], context: Context) -> Iterator[Row]:
    """A region without points takes its whole image, which then stays unopened."""
    cutter = _Cutter(context)
    for row in listed:
        # Most rows are crops as they come.
        if isinstance(row, Problem) or (type(row.regions) is OneText and not row.number):
            yield row
        else:
            yield from filter(None, (cutter.crop_of(row, region) for region in row.regions))


class _Decoded(NamedTuple):
    pixels: Pixels
    digest: str
    # How many pixels a unit of the page's points takes, across and down.
    scale: Point


class _Cutter:
    def __init__(self, context: Context) -> None:
        self._context = context
        # The rows of a table that follow each other often name one image.
        self._last: tuple[object, _Decoded | ImageError] | None = None
        # For each line that was cut so far, the file that describes it.
        self._described_in: dict[tuple[str, str], str] = {}

    def crop_of(self, page: Page, region: Region) -> Row | None:
        """None for a region that is not meant to give one."""
        listing, file = region.listing, page.listed_in
        line, group = listing.line or page.line, listing.group or page.group
        self._context.has_boxes |= bool(region.points)
        if listing.fault:
            return Problem(file, line, listing.fault, "" if region.ignored else region.text)
        if region.ignored or not listing.has_text:
            return None
        uncut = Page(page.name, page.image, OneText(region.text), file, line, group=group, copy_key=page.copy_key)
        if not region.points:
            if listing.box_columns:
                self._context.note(f"Rows of {file} that have no box are taken to label their whole image.")
            return uncut
        place = page.image, page.number, page.stated_size
        if not self._last or self._last[0] != place:
            self._last = place, self._decoded(page)
        decoded = self._last[1]
        return uncut.problem(str(decoded)) if isinstance(decoded, ImageError) else self._cut(uncut, region, decoded)

    def _decoded(self, page: Page) -> _Decoded | ImageError:
        try:
            pixels = load_image(page.image.read(), page=page.number, note=self._context.noting(page.name))
            scale = scale_of(page.stated_size, (pixels.shape[1], pixels.shape[0]))
        except ImageError as error:
            return error
        # Of the pixels, since one file may hold several pages, and one page may be saved twice.
        return _Decoded(pixels, hashlib.sha256(pixels[::4].tobytes()).hexdigest()[:16], scale)

    def _cut(self, uncut: Page, region: Region, decoded: _Decoded) -> Row:
        context, file, (across, down) = self._context, uncut.listed_in, decoded.scale
        outline = [(x * across, y * down) for x, y in region.points]
        ends = [(x * across, y * down) for x, y in region.listing.direction or ()]
        if columns := region.listing.box_columns:
            corners, size = np.array(outline), np.array(decoded.pixels.shape[1::-1])
            if np.abs(np.ptp(corners, axis=0) - size).max() <= _ROUNDING:
                context.note(f"Images of {file} that have the size of their box are taken whole.")
                return uncut
            # Far outside, a box more likely says where a crop once lay in a photograph.
            if np.abs(corners - corners.clip(0, size)).max() > 0.1 * size.max():
                return uncut.problem(unusable_box(columns, f"it does not lie within the {size[0]}x{size[1]} image"))
            context.note(f"The boxes under {columns} in {file} are cut out of their images. {TO_IGNORE_BOXES}")
        crop = replace(uncut, name=f"{uncut.name}#{region.name}", cut_from=decoded.digest)
        try:
            pixels = cut_out(decoded.pixels, outline, (ends[0], ends[1]) if ends else None)
        except ImageError as error:
            return crop.problem(str(error))
        crop.copy_key = f"{decoded.digest} {crop.text}"
        first_file = self._described_in.setdefault((Path(uncut.name).stem, crop.copy_key), file)
        if first_file != file:
            raise RefusedError(
                f"{first_file} and {file} describe the same lines of {uncut.name}, so each would count twice. "
                "Name the folder or the files of one of them, or give --format page or --format alto."
            )
        if not crop.group and context.settings.group_column == PAGE_GROUP:
            crop.group = uncut.name
        # It is encoded, since the digest of those bytes decides its side of a split.
        crop.image, (crop.height, crop.width, _) = context.spool.add(as_png(pixels)), pixels.shape
        return crop

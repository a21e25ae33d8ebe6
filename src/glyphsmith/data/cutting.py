"""From images with regions to samples: a crop for each region that has a text."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.data.columns import TO_IGNORE_BOXES, unusable_box
from glyphsmith.data.regions import FRACTIONS, AnnotatedImage, Entry, ListedRegion, has_same_shape
from glyphsmith.data.sample import Context, Row
from glyphsmith.document.page import Page, Problem, Region
from glyphsmith.media.cutting import Point, cut_out
from glyphsmith.media.encoding import as_png
from glyphsmith.media.loading import Pixels, load_image

# The value of `group_column` that makes a group of each page.
PAGE_GROUP = "page"
# How far a box's size may be from its image's, for the image to be that very box.
_ROUNDING = 2


@dataclass(frozen=True)
class _Decoded:
    """A decoded image. `scale` is how many pixels a unit of its outlines takes, across and down."""

    pixels: Pixels
    digest: str
    scale: Point

    def in_pixels(self, point: Point) -> Point:
        return point[0] * self.scale[0], point[1] * self.scale[1]


def load_page(image: AnnotatedImage, context: Context) -> _Decoded | ImageError:
    try:
        content = image.image.read()
        pixels = load_image(content, page=image.page_number, note=lambda note: context.note(f"{image.name}: {note}"))
        scale = scale_of(image, (pixels.shape[1], pixels.shape[0]))
    except ImageError as error:
        return error
    # Of the pixels, since one file may hold several pages, and one page may be saved twice.
    return _Decoded(pixels, hashlib.sha256(pixels[::4].tobytes()).hexdigest()[:16], scale)


def scale_of(image: AnnotatedImage, size: Point) -> Point:
    """As in `_Decoded`, for an image of this `size` in pixels. Raises `ImageError`."""
    if not (image.size and min(image.size) > 0):
        return 1.0, 1.0
    if image.size is not FRACTIONS and not has_same_shape(image.size, size):
        raise ImageError("the image has another shape than the page that was labelled. Check its rotation.")
    return size[0] / image.size[0], size[1] / image.size[1]


def cut_crops(entries: Iterable[Entry], context: Context) -> Iterator[Row]:
    """A region without an outline takes its whole image, which then stays unopened."""
    for image in entries:
        if isinstance(image, Problem):
            yield image
            continue
        page, reported = None, None
        for region in image.regions:
            if region.outline is not None:
                context.has_boxes = True
            if region.problem:
                if region.problem is not reported:
                    yield (reported := region.problem)
                continue
            if region.text is None or region.ignored:
                continue
            whole = Page(
                image.name,
                image.image,
                (Region(region.text),),
                image.listed_in,
                region.line,
                group=region.group,
                copy_key=region.origin,
            )
            if region.outline is None:
                if image.box_columns:
                    context.note(f"Rows of {image.listed_in} that have no box are taken to label their whole image.")
                yield whole
                continue
            page = page or load_page(image, context)
            if isinstance(page, ImageError):
                yield whole.problem(str(page))
            else:
                yield _cut(whole, region, page, image.box_columns, context)


def _cut(whole: Page, region: ListedRegion, page: _Decoded, box_columns: str | None, context: Context) -> Row:
    outline = [page.in_pixels(point) for point in region.outline or ()]
    file = whole.listed_in
    if box_columns:
        corners, size = np.array(outline), np.array(page.pixels.shape[1::-1])
        if np.abs(np.ptp(corners, axis=0) - size).max() <= _ROUNDING:
            context.note(f"Images of {file} that have the size of their box are taken whole.")
            return whole
        # Far outside, a box more likely says where a crop once lay in a photograph.
        if np.abs(corners - corners.clip(0, size)).max() > 0.1 * size.max():
            return whole.problem(unusable_box(box_columns, f"it does not lie within the {size[0]}x{size[1]} image"))
        context.note(f"The boxes under {box_columns} in {file} are cut out of their images. {TO_IGNORE_BOXES}")
    direction = None
    if region.direction:
        direction = page.in_pixels(region.direction[0]), page.in_pixels(region.direction[1])
    name = f"{whole.name}#{region.name}"
    try:
        crop = cut_out(page.pixels, outline, direction)
    except ImageError as error:
        return Problem(file, whole.line, f"{name}: {error}", whole.text)
    origin = f"{page.digest} {whole.text}"
    first_file = context.described_in.setdefault((Path(whole.name).stem, origin), file)
    if first_file != file:
        raise RefusedError(
            f"{first_file} and {file} describe the same lines of {whole.name}, so each would count twice. "
            "Name the folder or the files of one of them, or give --format page or --format alto."
        )
    group = whole.group
    if not group and context.settings.group_column == PAGE_GROUP:
        group = whole.name
    return Page(
        name,
        context.spool.add(as_png(crop)),
        whole.regions,
        file,
        whole.line,
        group=group,
        copy_key=origin,
        cut_from=page.digest,
    )

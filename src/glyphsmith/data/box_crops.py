"""What the recogniser gets of whole images: a crop for each box that has a text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from glyphsmith.core.console import tracked
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import ImageError
from glyphsmith.core.threads import in_order
from glyphsmith.data.checking import digest_of
from glyphsmith.document.page import OneText, Page, Problem
from glyphsmith.formats.spool import Spool, Spooled
from glyphsmith.media.augmentation import as_in_a_video
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.rectangles import Rectangle, cut_level, resized

# Along and across a text, in its heights. They cover the detector's usual error.
MARGINS = (0.2, 0.06)
# In text heights: more than a margin and the detector's error together.
_SURROUND = (0.9, 0.45)
# In pixels. A smaller text is kept enlarged, so that cutting it again loses nothing.
_TEXT_HEIGHT = 48
# The detector's usual errors, as standard deviations in text heights: at each end, and at the top and the bottom.
_END_ERROR, _SIDE_ERROR = 0.12, 0.05
_MOST_ANGLE_ERROR = 0.04
# So many crops keep only this much or more of their pixels along each side, as from a camera that stands further back.
_SHARE_FROM_AFAR, _LEAST_DETAIL = 0.35, 0.55
# So many more are blurred and compressed too. A recogniser that has met none is sure of its mistakes in such frames.
_SHARE_IN_VIDEO, _LEAST_DETAIL_IN_VIDEO = 0.35, 0.8


@dataclass(frozen=True)
class BoxCrop:
    """A box with its surroundings, from which it can be cut again as the detector might find it."""

    surround: Spooled
    # Where the text lies in those.
    rectangle: Rectangle
    page: Page = field(compare=False, repr=False)
    # The run has found the box, for a label without one.
    is_aligned: bool

    def read(self) -> bytes:
        return as_png(self.cut())

    def cut(self) -> Pixels:
        return cut_level(self.surroundings(), self.rectangle.widened(*MARGINS), _TEXT_HEIGHT)

    def surroundings(self) -> Pixels:
        return load_grey_or_rgb(self.surround.read())


def cut_anew(
    pixels: Pixels, text: Rectangle, photographed_height: int | None, shape: Preprocessing, seed: tuple[int, ...]
) -> Pixels:
    """From its surroundings, with errors like the detector's. A box in a photograph has its height there."""
    rng = np.random.default_rng([*seed, 1])
    left, right = rng.normal(0, _END_ERROR, 2).clip(-MARGINS[0] - 0.1, 0.5) * text.height
    top, bottom = rng.normal(0, _SIDE_ERROR, 2).clip(-0.15, 0.2) * text.height
    angle = rng.normal(0, min(_MOST_ANGLE_ERROR, 0.2 * text.height / text.length))
    length, height = max(text.length / 2, text.length + left + right), text.height + top + bottom
    box = Rectangle(text.x + (right - left) / 2, text.y + (bottom - top) / 2, length, height, angle)
    if photographed_height and (chance := rng.random()) < _SHARE_FROM_AFAR + _SHARE_IN_VIDEO:
        is_in_video = chance < _SHARE_IN_VIDEO
        detail = rng.uniform(_LEAST_DETAIL_IN_VIDEO if is_in_video else _LEAST_DETAIL, 1)
        scale = detail * photographed_height / text.widened(*MARGINS).height
        if scale < 1:
            pixels, box = resized(pixels, scale), box.moved(scale * np.eye(2, 3))
        if is_in_video:
            pixels = as_in_a_video(pixels, rng)
    return shape.apply(cut_level(pixels, box.widened(*MARGINS), shape.height))


def is_aligned(crop: Page) -> bool:
    return isinstance(crop.image, BoxCrop) and crop.image.is_aligned


def crops_of_boxes(pages: Sequence[Page], are_aligned: bool = False) -> tuple[list[Page], list[Page], list[Problem]]:
    """The pages that can be decoded, a crop for each of their boxes that has a text, and why the others cannot."""
    spool, usable, crops, problems = Spool(), [], [], []
    cuts = in_order(_surrounds, pages, min(4, usable_cores()))
    for page, surrounds in tracked(zip(pages, cuts, strict=True), len(pages), "images"):
        if isinstance(surrounds, Problem):
            problems.append(surrounds)
            continue
        usable.append(page)
        for place, (content, rectangle) in surrounds.items():
            crops.append(_crop(place, BoxCrop(spool.add(content), rectangle, page, are_aligned)))
    return usable, crops, problems


def _surrounds(page: Page) -> dict[int, tuple[bytes, Rectangle]] | Problem:
    """By their boxes' places in the page. They are compressed, since a scan's lines would otherwise fill the disk."""
    try:
        pixels = page.load()
    except ImageError as error:
        return page.problem(str(error), label="")
    surrounds = {}
    for place, box in enumerate(page.regions):
        if box.text and box.points and not box.ignored:
            text = box.rectangle
            around = text.widened(*_SURROUND)
            cut = cut_level(pixels, around, _TEXT_HEIGHT * around.height / text.height)
            height, width, _ = cut.shape
            scale = width / around.length
            within = Rectangle(width / 2, height / 2, text.length * scale, text.height * scale, 0)
            surrounds[place] = as_png(cut), within
    return surrounds


def _crop(place: int, image: BoxCrop) -> Page:
    page, box = image.page, image.page.regions[place]
    seen = box.rectangle.widened(*MARGINS)
    size = max(1, round(seen.length)), max(1, round(seen.height))
    # Not of the crop's pixels, which may differ a little between machines.
    digest = digest_of(f"{page.digest} {place}".encode())
    name = f"{page.name}#{place + 1}"
    return Page(name, image, OneText(box.text), page.listed_in, page.line, None, *size, digest, page.source)

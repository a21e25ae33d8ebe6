"""What the recogniser gets of whole images: a crop for each box that has a text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from glyphsmith.core.console import tracked
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import ImageError
from glyphsmith.core.threads import in_order
from glyphsmith.data.checking import digest_of
from glyphsmith.document.page import OneText, Page, Problem
from glyphsmith.formats.spool import Spool, Spooled
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.rectangles import Rectangle, cut_level

# Along and across a text, in its heights. They cover the detector's usual error.
MARGINS = (0.2, 0.06)
# In text heights: more than a margin and the detector's error together.
_SURROUND = (0.9, 0.45)
# In pixels. A smaller text is kept enlarged, so that cutting it again loses nothing.
_TEXT_HEIGHT = 48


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
            text = Rectangle.of(box.points)
            around = text.widened(*_SURROUND)
            cut = cut_level(pixels, around, _TEXT_HEIGHT * around.height / text.height)
            height, width, _ = cut.shape
            scale = width / around.length
            within = Rectangle(width / 2, height / 2, text.length * scale, text.height * scale, 0)
            surrounds[place] = as_png(cut), within
    return surrounds


def _crop(place: int, image: BoxCrop) -> Page:
    page, box = image.page, image.page.regions[place]
    seen = Rectangle.of(box.points).widened(*MARGINS)
    size = max(1, round(seen.length)), max(1, round(seen.height))
    # Not of the crop's pixels, which may differ a little between machines.
    digest = digest_of(f"{page.digest} {place}".encode())
    name = f"{page.name}#{place + 1}"
    return Page(name, image, OneText(box.text), page.listed_in, page.line, None, *size, digest, page.source)

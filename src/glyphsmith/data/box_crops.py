"""Whole images for a run: split by image, with a crop for each box that has a text."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from glyphsmith.core.errors import ImageError
from glyphsmith.core.machine import usable_cores
from glyphsmith.data.checking import digest_of
from glyphsmith.document.page import Page, Problem, Region
from glyphsmith.formats.spool import Spool, Spooled
from glyphsmith.media.encoding import as_png
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.rectangles import Rectangle, cut_level

# Along and across a text, in its heights. They cover the detector's usual error.
MARGINS = (0.2, 0.06)
# In text heights: more than a margin and the detector's error together.
_SURROUND = (0.9, 0.45)
# In pixels. A smaller text is kept enlarged, so that cutting it again loses nothing.
_TEXT_HEIGHT = 48
_IMAGES_AT_ONCE = 32


@dataclass(frozen=True)
class BoxCrop:
    """A box with its surroundings, from which it can be cut again as the detector might find it."""

    surround: Spooled
    # Where the text lies in those.
    rectangle: Rectangle
    margins: tuple[float, float]
    page: Page = field(compare=False, repr=False)
    # By the run, for a label without a box.
    is_found: bool = False

    def read(self) -> bytes:
        return as_png(cut_level(self.pixels(), self.rectangle.widened(*self.margins), _TEXT_HEIGHT))

    def pixels(self) -> Pixels:
        return load_grey_or_rgb(self.surround.read())


def is_found(item: Page) -> bool:
    return isinstance(item.image, BoxCrop) and item.image.is_found


def crops_of_boxes(pages: Sequence[Page], are_aligned: bool = False) -> tuple[list[Page], list[Page], list[Problem]]:
    """The pages that can be decoded, a crop for each of their boxes that has a text, and why the others cannot."""
    cuts = cut_boxes(pages, MARGINS, are_aligned)
    usable = [page for page, cut in zip(pages, cuts, strict=True) if isinstance(cut, list)]
    crops = [crop for cut in cuts if isinstance(cut, list) for crop in cut]
    return usable, crops, [cut for cut in cuts if isinstance(cut, Problem)]


def cut_boxes(
    images: Sequence[Page], margins: tuple[float, float], are_found: bool = False
) -> list[list[Page] | Problem]:
    """For each image, its crops or why it cannot be used."""
    spool, results = Spool(), []
    with ThreadPoolExecutor(min(4, usable_cores())) as pool:
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            some = images[start : start + _IMAGES_AT_ONCE]
            for image, cut in zip(some, pool.map(_surrounds, some), strict=True):
                results.append(cut if isinstance(cut, Problem) else _samples(image, cut, margins, spool, are_found))
    return results


def _surrounds(image: Page) -> dict[int, tuple[bytes, Rectangle]] | Problem:
    try:
        pixels = image.load()
    except ImageError as error:
        return image.problem(str(error), label="")
    surrounds = {}
    for place, box in enumerate(image.regions):
        if box.text and box.points and not box.ignored:
            text = Rectangle.of(box.points)
            around = text.widened(*_SURROUND)
            cut = cut_level(pixels, around, _TEXT_HEIGHT * around.height / text.height)
            height, width, _ = cut.shape
            scale = width / around.length
            surrounds[place] = (
                as_png(cut),
                Rectangle(width / 2, height / 2, text.length * scale, text.height * scale, 0),
            )
    return surrounds


def _samples(
    image: Page,
    cut: dict[int, tuple[bytes, Rectangle]],
    margins: tuple[float, float],
    spool: Spool,
    are_found: bool,
) -> list[Page]:
    samples = []
    for place, (content, rectangle) in cut.items():
        crop = BoxCrop(spool.add(content), rectangle, margins, image, are_found)
        seen = Rectangle.of(image.regions[place].points or ()).widened(*margins)
        # Not of the crop's pixels, which may differ a little between machines.
        digest = digest_of(f"{image.digest} {place}".encode())
        size = max(1, round(seen.length)), max(1, round(seen.height))
        regions = (Region(image.regions[place].text),)
        name = f"{image.name}#{place + 1}"
        samples.append(Page(name, crop, regions, image.listed_in, image.line, None, *size, digest, image.source))
    return samples

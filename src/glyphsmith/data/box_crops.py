"""Whole images for a run: split by image, with a crop for each box that has a text."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from glyphsmith.core.errors import ImageError
from glyphsmith.core.machine import usable_cores
from glyphsmith.data.checking import CheckedSample, digest_of
from glyphsmith.data.sample import Problem, Sample
from glyphsmith.data.spool import Spool, Spooled
from glyphsmith.data.whole_images import WholeImage
from glyphsmith.media.encoding import as_png
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.rectangles import Rectangle, cut_level

# In text heights: more than a margin and the locator's error together.
_SURROUND = (0.9, 0.45)
# In pixels. A smaller text is kept enlarged, so that cutting it again loses nothing.
_TEXT_HEIGHT = 48
_IMAGES_AT_ONCE = 32


@dataclass(frozen=True)
class BoxCrop:
    """A box with its surroundings, from which it can be cut again as the locator might find it."""

    surround: Spooled
    # Where the text lies in those.
    rectangle: Rectangle
    margins: tuple[float, float]
    # By the run, for a label without a box.
    is_found: bool = False

    def read(self) -> bytes:
        return as_png(cut_level(self.pixels(), self.rectangle.widened(*self.margins), _TEXT_HEIGHT))

    def pixels(self) -> Pixels:
        return load_grey_or_rgb(self.surround.read())


def is_found(item: CheckedSample) -> bool:
    return isinstance(item.sample.image, BoxCrop) and item.sample.image.is_found


def cut_boxes(
    images: Sequence[WholeImage], margins: tuple[float, float], are_found: bool = False
) -> list[list[CheckedSample] | Problem]:
    """For each image, its crops or why it cannot be used."""
    spool, results = Spool(), []
    with ThreadPoolExecutor(min(4, usable_cores())) as pool:
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            some = images[start : start + _IMAGES_AT_ONCE]
            for image, cut in zip(some, pool.map(_surrounds, some), strict=True):
                results.append(cut if isinstance(cut, Problem) else _samples(image, cut, margins, spool, are_found))
    return results


def _surrounds(image: WholeImage) -> dict[int, tuple[bytes, Rectangle]] | Problem:
    try:
        pixels = image.load()
    except ImageError as error:
        return image.problem(str(error))
    surrounds = {}
    for place, box in enumerate(image.boxes):
        if box.text and box.corners and not box.ignored:
            text = Rectangle.of(box.corners)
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
    image: WholeImage,
    cut: dict[int, tuple[bytes, Rectangle]],
    margins: tuple[float, float],
    spool: Spool,
    are_found: bool,
) -> list[CheckedSample]:
    samples = []
    for place, (content, rectangle) in cut.items():
        crop = BoxCrop(spool.add(content), rectangle, margins, are_found)
        seen = Rectangle.of(image.boxes[place].corners or ()).widened(*margins)
        sample = Sample(f"{image.name}#{place + 1}", image.boxes[place].text or "", crop, image.listed_in, image.line)
        # Not of the crop's pixels, which may differ a little between machines.
        digest = digest_of(f"{image.digest} {place}".encode())
        samples.append(
            CheckedSample(sample, max(1, round(seen.length)), max(1, round(seen.height)), digest, image.source)
        )
    return samples

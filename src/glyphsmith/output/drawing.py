"""Copies of images with their regions drawn on them."""

import io
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.outputs import Outputs, refuse_inputs
from glyphsmith.core.results import Region
from glyphsmith.media.decoding import as_image
from glyphsmith.media.documents import Scan
from glyphsmith.media.finding import absolute, relative_names
from glyphsmith.media.loading import load_image
from glyphsmith.reading.documents import Sheet, count_pages
from glyphsmith.synth.fonts import FontPicker, UndrawableError, system_fonts

_SURE, _DOUBTFUL, _SURE_FROM = (0, 150, 60), (235, 100, 0), 0.9
# With more regions than this, as on a page, their captions would hide each other.
_MOST_CAPTIONS = 30


class Drawings:
    """Each goes where its image lies among the others, as a JPEG."""

    def __init__(self, folder: Path, images: Sequence[Path]) -> None:
        if folder.is_file():
            raise RefusedError(f"{folder} is a file. Give a folder for the drawings.")
        self._targets: dict[tuple[Path, int], Path] = {}
        for image, name in relative_names(images).items():
            pages = count_pages(image)
            if pages > 1:
                self._targets |= {
                    (absolute(image), page): folder / f"{name}-{page:04}.jpg" for page in range(1, pages + 1)
                }
            else:
                is_jpeg = name.suffix.lower() in (".jpg", ".jpeg")
                self._targets[absolute(image), 0] = folder / (name if is_jpeg else f"{name}.jpg")
        if len(set(self._targets.values())) < len(self._targets):
            raise RefusedError("Two images would get the same drawing, such as a.png and a.png.jpg. Rename one.")
        refuse_inputs(self._targets.values(), images)
        self._outputs = Outputs(folder, "read")
        for target in self._targets.values():
            self._outputs.claim(target)

    def write(self, sheet: Sheet, regions: Sequence[Region]) -> None:
        content, pixels = io.BytesIO(), sheet.scan.pixels if isinstance(sheet.scan, Scan) else load_image(sheet.file)
        drawn(as_image(pixels).convert("RGB"), regions).save(content, "JPEG", quality=90)
        self._outputs.write_many({self._targets[absolute(sheet.file), sheet.page or 0]: content.getvalue()})


def drawn(image: Image.Image, regions: Sequence[Region]) -> Image.Image:
    """A dot marks each text's top left corner."""
    pen, size = ImageDraw.Draw(image), math.sqrt(image.width * image.height)
    line = max(1, round(size / 350))
    for region in regions:
        colour = _SURE if region.confidence >= _SURE_FROM else _DOUBTFUL
        pen.line([*region.points, region.points[0]], colour, line)
        pen.circle(region.points[0], 2 * line, colour)
        if len(regions) <= _MOST_CAPTIONS:
            caption, font = f"{region.text}  {region.confidence:.0%}", _font_for(region.text, max(12, round(size / 36)))
            _, _, width, height = pen.textbbox((0, 0), caption, font)
            left = max(0, min(min(x for x, _ in region.points), image.width - width - 4))
            top = max(0, min(y for _, y in region.points) - height - 3 * line - 2)
            pen.rectangle((left, top, left + width + 4, top + height + 2), colour)
            pen.text((left + 2, top), caption, "white", font)
    return image


def _font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Looking through the system's fonts takes a while, so it is done only for a text that needs it."""
    try:
        path = None if text.isascii() else _fonts().pick(text + "0%", {"plain": 1}, Random(0)).path
    except UndrawableError:
        path = None
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


@cache
def _fonts() -> FontPicker:
    return FontPicker(system_fonts())

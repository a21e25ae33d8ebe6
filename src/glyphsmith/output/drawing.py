"""Copies of images with their regions drawn on them."""

import math
from collections.abc import Sequence
from functools import cache
from random import Random

from PIL import Image, ImageDraw, ImageFont

from glyphsmith.document.page import Region
from glyphsmith.synth.fonts import FontPicker, UnrenderableError, system_fonts

_SURE, _DOUBTFUL, _SURE_FROM = (0, 150, 60), (235, 100, 0), 0.9
# With more regions than this, as on a page, their captions would hide each other.
_MOST_CAPTIONS = 30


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
    except UnrenderableError:
        path = None
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


@cache
def _fonts() -> FontPicker:
    return FontPicker(system_fonts())

"""A reading as a notebook shows it: its picture with its regions, above its texts."""

import base64
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from glyphsmith.core.errors import ImageError
from glyphsmith.document.given import GivenImage
from glyphsmith.document.multipage import Document, may_have_pages
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.media.loading import Pixels, Scan, cut_box, load_image

if TYPE_CHECKING:
    from glyphsmith.document.reading import Reading

_LONGEST_SIDE = 900


def html_of(reading: "Reading", image: GivenImage | None) -> str:
    name = f"{reading.file or ''}#{reading.page}" if reading.page else reading.file
    notes = "".join(f"<div>{escape(note)}</div>" for note in (name, reading.error, reading.hint) if note)
    if reading.error:
        return notes
    rows = "".join(
        f'<tr><td dir="auto" style="text-align: start; white-space: pre-wrap" class="tex2jax_ignore mathjax_ignore">'
        f"{escape(own.text)}</td><td>{own.confidence:.1%}</td></tr>"
        for own in reading.regions or [reading]
    )
    return f"{notes}{_picture(reading, image) if image else ''}<table>{rows}</table>"


def _picture(reading: "Reading", image: GivenImage) -> str:
    """Nothing, if its file is gone."""
    try:
        pixels = _pixels_of(reading, image)
    except ImageError:
        return ""
    height, width, _ = pixels.shape
    jpeg = base64.b64encode(as_jpeg(pixels, _LONGEST_SIDE)).decode()
    outlines = "".join(
        f'<polygon points="{" ".join(f"{x},{y}" for x, y in region.points)}" vector-effect="non-scaling-stroke">'
        f"<title>{escape(region.text)}</title></polygon>"
        for region in reading.regions
    )
    shown = round(width * min(1, _LONGEST_SIDE / max(width, height)))
    return (
        f'<svg viewBox="0 0 {width} {height}" width="{shown}" style="max-width: 100%">'
        f'<image href="data:image/jpeg;base64,{jpeg}" width="{width}" height="{height}"/>'
        f'<g fill="#00963c" fill-opacity="0.1" stroke="#00963c" stroke-width="2">{outlines}</g></svg>'
    )


def _pixels_of(reading: "Reading", image: GivenImage) -> Pixels:
    source = image.source
    if isinstance(source, str) and may_have_pages(Path(source)):
        with Document(Path(source)) as document:
            source = document.scan(min(reading.page or 1, document.count))
    pixels = source.pixels if isinstance(source, Scan) else load_image(source)
    # Regions lie in the whole image.
    return cut_box(pixels, image.box) if image.box and not reading.regions else pixels

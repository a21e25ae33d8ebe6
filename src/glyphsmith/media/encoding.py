"""From pixels to the bytes of an image file."""

import io

from PIL import Image

from glyphsmith.media.loading import Pixels

_LONGEST_JPEG_SIDE = 65_500


def as_png(pixels: Pixels) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def as_jpeg(pixels: Pixels, longest_side: int | None = None) -> bytes:
    """To be looked at."""
    image, content = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((longest_side or _LONGEST_JPEG_SIDE,) * 2)
    image.save(content, "JPEG", quality=92)
    return content.getvalue()

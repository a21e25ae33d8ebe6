"""The one image loader, used by training, validation and reading alike."""

import io
import os
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from glyphsmith.errors import ImageError, ImageSizeError, NotAnImageError, RefusedError
from glyphsmith.images.plain import decode_plain

Pixels = NDArray[np.uint8]
ImageSource = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]
Box = tuple[int, int, int, int]

MOST_PIXELS = 80_000_000
# Only raster formats that Pillow decodes itself: EPS, for one, would start Ghostscript.
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
SUFFIXES = frozenset(
    f".{name}"
    for name in (
        "png", "jpg", "jpeg", "jfif", "webp", "tif", "tiff", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "jp2", "avif",
    )
)  # fmt: skip


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with io.FileIO(os.fspath(path)) as file:
            return file.readall()
    except FileNotFoundError:
        raise ImageError("the file does not exist. Correct its name, or put it back.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"the file cannot be opened ({cause}). Check its name and permissions.") from error


def load_image(source: ImageSource, box: Box | None = None, most_pixels: int = MOST_PIXELS) -> Pixels:
    """An upright RGB array of shape (height, width, 3), cut to `box` (x, y, width, height) if one is given."""
    pixels = load_grey_or_rgb(source, box, most_pixels)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8) if pixels.shape[2] == 1 else pixels


def load_grey_or_rgb(source: ImageSource, box: Box | None = None, most_pixels: int = MOST_PIXELS) -> Pixels:
    """As `load_image`, but an image that is stored in grey keeps its one channel, which is quicker to work on."""
    if isinstance(source, str | os.PathLike):
        source = read_file(source)
    pixels = decode_plain(source, most_pixels) if isinstance(source, bytes) else None
    pixels = _decode(source, most_pixels) if pixels is None else pixels
    return pixels if box is None else _cut(pixels, box)


def _decode(source: object, most_pixels: int) -> Pixels:
    try:
        image = _open(source)
        if not 0 < image.width * image.height <= most_pixels:
            raise ImageSizeError(
                f"the image is {image.width}x{image.height}; it must have 1 to {most_pixels:,} pixels. "
                "Give a crop of the text."
            )
        return _to_grey_or_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise ImageSizeError(f"the image has far more than {most_pixels:,} pixels. Give a crop of the text.") from None
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise NotAnImageError("the file is not an image in a known format. Save it as PNG or JPEG.") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        raise ImageError(f"the image cannot be decoded ({error}). Replace it with a whole copy.") from error


def parse_box(text: str) -> Box:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        x = y = width = height = -1
    if min(x, y) < 0 or min(width, height) < 1:
        raise RefusedError(f"The crop `{text}` is not a box. Give X,Y,W,H in whole pixels, such as 10,20,200,50.")
    return x, y, width, height


def as_png(pixels: Pixels) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def _open(source: object) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, bytes):
        if not source:
            raise NotAnImageError("the file is empty. Replace it with the image.")
        # Importing every plugin takes a twentieth of the time that reading one image does, from start to exit.
        (Image.preinit if source.startswith((b"\x89PNG", b"\xff\xd8")) else Image.init)()
        return Image.open(io.BytesIO(source), formats=[name for name in _FORMATS if name in Image.OPEN])
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or not (source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (1, 3, 4))):
            raise ImageError(
                f"the array is {source.dtype} of shape {source.shape}. "
                "Give uint8 grey, RGB or RGBA, as (height, width) or (height, width, channels)."
            )
        return Image.fromarray(source[:, :, 0] if source.shape[2:] == (1,) else source)
    raise ImageError(f"a {type(source).__name__} is not an image. Give a path, bytes, a PIL image or an array.")


def _to_grey_or_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep values at 255, which leaves a white page.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(min=0)
        peak = float(values.max())
        full_scale = next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
        image = Image.fromarray((values * (255 / full_scale)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = _flatten(image.convert("RGBA"))
    return np.asarray(image.convert("L"))[:, :, None] if image.mode in ("1", "L") else np.asarray(image.convert("RGB"))


def _flatten(image: Image.Image) -> Image.Image:
    """Put ink on a background that contrasts with it. A mostly opaque image is paper, and is extended instead."""
    opacity = np.asarray(image.getchannel("A"), dtype=np.float32) / 255
    light = float((np.asarray(image.convert("L")) * opacity).sum()) > 127 * float(opacity.sum())
    is_paper = float(opacity.mean()) > 0.75
    return Image.alpha_composite(Image.new("RGBA", image.size, "white" if light == is_paper else "black"), image)


def _cut(pixels: Pixels, box: Box) -> Pixels:
    x, y, width, height = box
    if min(x, y) < 0 or min(width, height) < 1 or x + width > pixels.shape[1] or y + height > pixels.shape[0]:
        raise ImageError(
            f"the crop {x},{y},{width},{height} does not lie within the {pixels.shape[1]}x{pixels.shape[0]} image. "
            "Give a box inside it."
        )
    return pixels[y : y + height, x : x + width]

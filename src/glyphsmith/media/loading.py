"""The one image loader, used by training, validation and reading alike."""

import io
import math
import os
import stat
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from glyphsmith.core.errors import ImageError, ImageSizeError, RefusedError
from glyphsmith.media.decoding import Note, in_eight_bits, open_image, refuse_if_no_image
from glyphsmith.media.plain import decode_plain

Pixels = NDArray[np.uint8]
# An image in floats, while it is worked on.
Canvas = NDArray[np.float32]
ImageSource = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]
Box = tuple[int, int, int, int]

MOST_PIXELS = 80_000_000
# Room for that many pixels of uncompressed 16-bit colour.
MOST_BYTES = 500_000_000
# Beyond this size, a file's first bytes are looked at before the rest is loaded.
_SMALL_BYTES = 1 << 22
_HEAD_BYTES = 64
_LONGEST_JPEG_SIDE = 65_500
_JUDGED_PIXELS = 1_000_000
SUFFIXES = frozenset(
    f".{name}"
    for name in (
        "png", "jpg", "jpeg", "jfif", "webp", "tif", "tiff", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "jp2", "avif",
        "heic", "heif", "hif",
    )
)  # fmt: skip


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def read_file(path: str | os.PathLike[str]) -> bytes:
    """A pipe such as /dev/stdin is read to its end. One that is named like an image is a trap, and is not opened."""
    name = os.fspath(path)
    try:
        status = os.stat(name)  # noqa: PTH116 - A `Path` for each image would slow reading.
        is_file = stat.S_ISREG(status.st_mode)
        if is_file and status.st_size <= _SMALL_BYTES:
            with io.FileIO(name) as file:
                return file.readall()
        if not is_file and (has_image_suffix(name) or not stat.S_ISFIFO(status.st_mode)):
            raise ImageError("it is a folder, a pipe or a device, not a file. Correct its name.")
        return _read_large(name, status.st_size)
    except FileNotFoundError:
        raise ImageError("the file does not exist. Correct its name, or put it back.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"the file cannot be opened ({cause}). Check its name and permissions.") from error


def _read_large(name: str, size: int) -> bytes:
    """A pipe's `size` is 0."""
    content = io.BytesIO()
    with open(name, "rb") as file:  # noqa: PTH123
        if content.write(file.read(_HEAD_BYTES)):
            refuse_if_no_image(content.getvalue())
        while max(size, content.tell()) <= MOST_BYTES:
            if not content.write(file.read(_SMALL_BYTES)):
                return content.getvalue()
    raise ImageSizeError(f"the file has over {MOST_BYTES // 10**6} MB. Give a crop of the text.")


def load_image(
    source: ImageSource,
    box: Box | None = None,
    most_pixels: int = MOST_PIXELS,
    *,
    page: int | None = None,
    note: Note | None = None,
) -> Pixels:
    """An upright RGB array of shape (height, width, 3), cut to `box` (x, y, width, height) if one is given."""
    pixels = load_grey_or_rgb(source, box, most_pixels, page=page, note=note)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8) if pixels.shape[2] == 1 else pixels


def load_grey_or_rgb(
    source: ImageSource,
    box: Box | None = None,
    most_pixels: int = MOST_PIXELS,
    *,
    page: int | None = None,
    note: Note | None = None,
) -> Pixels:
    """As `load_image`, but an image that is stored in grey keeps its one channel, which is quicker to work on."""
    if isinstance(source, str | os.PathLike):
        source = read_file(source)
    pixels = decode_plain(source, most_pixels) if isinstance(source, bytes) else None
    if pixels is None:
        pixels = _decode(source, most_pixels, page, note)
    return pixels if box is None else cut_box(pixels, box)


def _decode(source: object, most_pixels: int, page: int | None, note: Note | None) -> Pixels:
    try:
        image = open_image(source, page, note) if isinstance(source, bytes) else as_image(source)
        if not 0 < image.width * image.height <= most_pixels:
            raise ImageSizeError(
                f"the image is {image.width}x{image.height}; it must have 1 to {most_pixels:,} pixels. "
                "Give a crop of the text."
            )
        image = ImageOps.exif_transpose(image)
        return _to_grey_or_rgb(in_eight_bits(image, note) if image.mode.startswith(("I", "F")) else image)
    except Image.DecompressionBombError:
        raise ImageSizeError(f"the image has far more than {most_pixels:,} pixels. Give a crop of the text.") from None
    except MemoryError:
        raise ImageSizeError("there is not enough memory to decode the image. Give a crop of the text.") from None
    except ImageError:
        raise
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


def as_jpeg(pixels: Pixels, longest_side: int | None = None) -> bytes:
    """To be looked at."""
    image, content = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((longest_side or _LONGEST_JPEG_SIDE,) * 2)
    image.save(content, "JPEG", quality=92)
    return content.getvalue()


def as_image(source: object) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or not (source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (1, 3, 4))):
            raise ImageError(
                f"the array is {source.dtype} of shape {source.shape}. "
                "Give uint8 grey, RGB or RGBA, as (height, width) or (height, width, channels)."
            )
        return Image.fromarray(source[:, :, 0] if source.shape[2:] == (1,) else source)
    raise ImageError(f"a {type(source).__name__} is not an image. Give a path, bytes, a PIL image or an array.")


def _to_grey_or_rgb(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = _flatten(image.convert("RGBA"))
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L"))[:, :, None]
    return np.asarray(image.convert("RGB"))


def _flatten(image: Image.Image) -> Image.Image:
    """Put ink on a background that contrasts with it. A mostly opaque image is paper, and is extended instead."""
    # Some rows and columns of a large image tell as much, in far less memory.
    stride = max(1, round(math.sqrt(image.width * image.height / _JUDGED_PIXELS)))
    alpha, grey = (np.asarray(plane)[::stride, ::stride] for plane in (image.getchannel("A"), image.convert("L")))
    opacity = alpha.astype(np.float32) / 255
    light = float((grey * opacity).sum()) > 127 * float(opacity.sum())
    is_paper = float(opacity.mean()) > 0.75
    return Image.alpha_composite(Image.new("RGBA", image.size, "white" if light == is_paper else "black"), image)


def cut_box(pixels: Pixels, box: Box) -> Pixels:
    x, y, width, height = box
    if min(x, y) < 0 or min(width, height) < 1 or x + width > pixels.shape[1] or y + height > pixels.shape[0]:
        raise ImageError(
            f"the crop {x},{y},{width},{height} does not lie within the {pixels.shape[1]}x{pixels.shape[0]} image. "
            "Give a box inside it."
        )
    return pixels[y : y + height, x : x + width]

"""The one image loader, used by training, validation and reading alike.

The commonest files need none of Pillow's care, so OpenCV decodes them, to the same pixels, and Pillow is imported only
for others. OpenCV cannot tell an image's size first, so their headers are read here. Pillow's lazy open would do that
too, but it adds about 35 microseconds, which makes loading a small crop up to half as slow again.
"""

import io
import os
import stat
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Union, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.messages import ImageError, ImageSizeError, RefusedError

if TYPE_CHECKING:
    from PIL import Image

    from glyphsmith.media.pdf_text import PdfWord

Pixels = NDArray[np.uint8]
# An image in floats, while it is worked on.
Canvas = NDArray[np.float32]
ImageSource: TypeAlias = Union[str, os.PathLike[str], bytes, "Image.Image", NDArray[Any]]
Box = tuple[int, int, int, int]
# A callback, which is told what had to be guessed or passed over in an image.
Note = Callable[[str], None]

MOST_PIXELS = 80_000_000
# Room for that many pixels of uncompressed 16-bit colour.
MOST_BYTES = 500_000_000
# Beyond this size, a file's first bytes are looked at before the rest is loaded.
_SMALL_BYTES = 1 << 22
_HEAD_BYTES = 64
_FOR_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
SUFFIXES = frozenset(
    f".{name}"
    for name in (
        "png", "jpg", "jpeg", "jfif", "webp", "tif", "tiff", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "jp2", "avif",
        "heic", "heif", "hif",
    )
)  # fmt: skip
# Baseline and progressive frames; and JFIF, tables and comments, which change no pixel.
_JPEG_FRAMES, _JPEG_HARMLESS = (0xC0, 0xC2), (0xE0, 0xDB, 0xC4, 0xDD, 0xFE)
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", 0xDA, b"\xff\xd9"
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0\0\0\0IEND\xaeB`\x82"
# Bit depth and colour type: grey, RGB and RGBA.
_PNG_KINDS = (b"\x08\x00", b"\x08\x02", b"\x08\x06")
_PNG_NEEDED = (b"IHDR", b"IDAT", b"IEND")
_PNG_IGNORED = (b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"bKGD", b"sBIT", b"tIME", b"tEXt")
# Text under these keys can say that the image is to be turned.
_PNG_TURNING = (b"exif", b"Raw profile", b"XML:")


@dataclass(frozen=True)
class Scan:
    """A decoded page. `notes` say what the loader guessed. A TIFF states its `dpi`, and a PDF may show `words`."""

    pixels: Pixels
    notes: list[str]
    dpi: tuple[float, float] | None = None
    words: Sequence["PdfWord"] = ()
    without_words: Pixels | None = None

    def cut(self, box: Box) -> Self:
        """Raises `ImageError`."""
        left, top, width, height = box
        moved = ((word, word.rectangle.x - left, word.rectangle.y - top) for word in self.words)
        words = [
            word._replace(rectangle=word.rectangle._replace(x=x, y=y))
            for word, x, y in moved
            if 0 <= x <= width and 0 <= y <= height
        ]
        rest = None if self.without_words is None else cut_box(self.without_words, box)
        return replace(self, pixels=cut_box(self.pixels, box), words=words, without_words=rest)


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def read_file(path: str | os.PathLike[str]) -> bytes:
    """A pipe such as /dev/stdin is read to its end. One that is named like an image is a trap, and is not opened."""
    name = os.fspath(path)
    try:
        status = os.stat(name)  # noqa: PTH116 - A `Path` for each image would slow reading.
        is_file = stat.S_ISREG(status.st_mode)
        if is_file and status.st_size <= _SMALL_BYTES:
            # With the fewest calls to the system, since other threads wait at each.
            descriptor = os.open(name, _FOR_READING)
            try:
                content = os.read(descriptor, status.st_size + 1)
                is_whole = len(content) == status.st_size
                return content if is_whole else content + io.FileIO(descriptor, closefd=False).readall()
            finally:
                os.close(descriptor)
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
    from glyphsmith.media.image_formats import refuse_if_no_image

    content = io.BytesIO()
    with open(name, "rb") as file:  # noqa: PTH123
        if content.write(file.read(_HEAD_BYTES)):
            refuse_if_no_image(content.getvalue())
        while max(size, content.tell()) <= MOST_BYTES:
            if not content.write(file.read(_SMALL_BYTES)):
                return content.getvalue()
    raise ImageSizeError(f"the file has over {MOST_BYTES // 10**6} MB. Give a crop of the text.")


def load_image(source: ImageSource, *, page: int | None = None, note: Note | None = None) -> Pixels:
    """An upright RGB array of shape (height, width, 3)."""
    pixels = load_grey_or_rgb(source, page=page, note=note)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8) if pixels.shape[2] == 1 else pixels


def load_grey_or_rgb(
    source: ImageSource, most_pixels: int = MOST_PIXELS, *, page: int | None = None, note: Note | None = None
) -> Pixels:
    """As `load_image`, but an image that is stored in grey keeps its one channel, which is quicker to work on."""
    if isinstance(source, str | os.PathLike):
        source = read_file(source)
    if isinstance(source, bytes) and (pixels := decode_plain(source, most_pixels)) is not None:
        return pixels
    from glyphsmith.media.image_formats import decode

    return decode(source, most_pixels, page, note)


def parse_box(text: str) -> Box:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        x = y = width = height = -1
    if min(x, y) < 0 or min(width, height) < 1:
        raise RefusedError(f"The crop `{text}` is not a box. Give X,Y,W,H in whole pixels, such as 10,20,200,50.")
    return x, y, width, height


def as_box(numbers: Any) -> Box | None:
    """A caller's `crop`. Fractions, as a detector gives them, are rounded."""
    if numbers is None:
        return None
    try:
        x, y, width, height = (int(round(number)) for number in numbers)  # noqa: RUF046 - numpy's may stay floats.
    except (TypeError, ValueError, OverflowError):
        raise RefusedError(f"The crop {numbers!r} is not a box. Give four numbers: (x, y, width, height).") from None
    return x, y, width, height


def cut_box(pixels: Pixels, box: Box) -> Pixels:
    x, y, width, height = box
    if min(x, y) < 0 or min(width, height) < 1 or x + width > pixels.shape[1] or y + height > pixels.shape[0]:
        raise ImageError(
            f"the crop {x},{y},{width},{height} does not lie within the {pixels.shape[1]}x{pixels.shape[0]} image. "
            "Give a box inside it."
        )
    return pixels[y : y + height, x : x + width]


def decode_plain(content: bytes, most_pixels: int) -> Pixels | None:
    """Grey (height, width, 1) or RGB. None for a file with an orientation, transparency, another depth, or damage."""
    if content.startswith(_JPEG_START):
        area, is_colour_jpeg = _jpeg_frame(content)
    else:
        (content, area), is_colour_jpeg = _bare_png(content), False
    if not 0 < area <= most_pixels:
        return None
    if is_colour_jpeg:
        return cast("Pixels | None", cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or (pixels.shape[2:] == (4,) and pixels[:, :, 3].min() < 255):
        return None
    return np.asarray(pixels[:, :, None] if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)


def _jpeg_frame(content: bytes) -> tuple[int, bool]:
    """The number of pixels, or 0 if the file is not plain; and whether they have colour."""
    offset, area, has_colour = 2, 0, False
    while offset + 10 < len(content) and content[offset] == 0xFF:
        marker = content[offset + 1]
        if marker == _JPEG_SCAN:
            # OpenCV would fill the rest of a file that was cut short with grey.
            return area if content.endswith(_JPEG_END) else 0, has_colour
        length, bits, height, width, channels = struct.unpack_from(">HBHHB", content, offset + 2)
        if marker in _JPEG_FRAMES and not area and bits == 8 and channels in (1, 3):
            area, has_colour = width * height, channels == 3
        elif marker not in _JPEG_HARMLESS:
            break
        offset += 2 + length
    return 0, False


def _bare_png(content: bytes) -> tuple[bytes, int]:
    """The file without the chunks that change no pixel, of which libpng might complain aloud; and its area."""
    if not (content.startswith(_PNG_START) and content.endswith(_PNG_END) and content[24:26] in _PNG_KINDS):
        return b"", 0
    width, height = struct.unpack_from(">II", content, 16)
    offset, kept = 8, [content[:8]]
    while offset < len(content):
        kind, end = content[offset + 4 : offset + 8], offset + 12 + int.from_bytes(content[offset : offset + 4])
        if kind in _PNG_NEEDED:
            kept.append(content[offset:end])
        elif kind not in _PNG_IGNORED or content.startswith(_PNG_TURNING, offset + 8):
            break
        offset = end
    return (b"".join(kept), width * height) if offset == len(content) else (b"", 0)

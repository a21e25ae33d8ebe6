"""Between a file's bytes and one picture, with Pillow: its format, page, range of values and transparency."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from glyphsmith.core.messages import ImageError, ImageSizeError, NotAnImageError
from glyphsmith.media.loading import MOST_PIXELS, Note, Pixels, load_grey_or_rgb
from glyphsmith.media.outlines import Point

# Only raster formats that Pillow decodes itself: EPS, for one, would start Ghostscript.
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
# TIFF's NewSubfileType, and its bits for a thumbnail and for a mask.
_SUBFILE_TYPE, _NOT_A_PAGE = 254, 0b101
MOST_PAGES = 10_000
_ALL_PAGES = "`glyphsmith read --whole` and `Reader.read_pages` read all its pages."
# The tops of the usual ranges: floats, and 8, 12 and 16 bits.
_FULL_SCALES = (1, 255, 4095, 65535)
_FEWEST_LEVELS = 32
_JUDGED_PIXELS = _BAND_PIXELS = 1_000_000
_LONGEST_JPEG_SIDE = 65_500
# Where a PNG can state an orientation. Pillow would decode all of it to look for one.
_PNG_TURNING = (b"eXIf", b"tEXtexif", b"Raw profile", b"XML:")


def decode(source: object, most_pixels: int, page: int | None, note: Note | None) -> Pixels:
    try:
        image = open_image(source, page, note) if isinstance(source, bytes) else as_image(source)
        if not 0 < image.width * image.height <= most_pixels:
            raise ImageSizeError(
                f"the image is {image.width}x{image.height}; it must have 1 to {most_pixels:,} pixels. "
                "Give a crop of the text."
            )
        # It would copy an upright image too. Loading turns a TIFF by itself.
        image.load()
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
        return _to_grey_or_rgb(_in_eight_bits(image, note) if image.mode.startswith(("I", "F")) else image)
    except Image.DecompressionBombError:
        raise ImageSizeError(f"the image has far more than {most_pixels:,} pixels. Give a crop of the text.") from None
    except MemoryError:
        raise ImageSizeError("there is not enough memory to decode the image. Give a crop of the text.") from None
    except ImageError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        raise ImageError(f"the image cannot be decoded ({error}). Replace it with a whole copy.") from error


def is_heic(head: bytes) -> bool:
    """By the brands that the file's first box lists."""
    brands = head[8 : min(int.from_bytes(head[:4]), 64)]
    return head[4:8] == b"ftyp" and any(brand in brands for brand in _HEIC_BRANDS)


def is_pdf(head: bytes) -> bool:
    return head[:64].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"%PDF-")


def refuse_if_no_image(head: bytes) -> None:
    Image.init()
    tests = (Image.OPEN[name][1] for name in _FORMATS if name in Image.OPEN)
    if not is_heic(head) and not any(test and test(head) for test in tests):
        raise _unknown_format(head)


def open_image(content: bytes, page: int | None = None, note: Note | None = None) -> Image.Image:
    """Not yet decoded. `page` counts from 1, and chooses among the pages of a file that has several."""
    if not content:
        raise NotAnImageError("the file is empty. Replace it with the image.")
    if is_heic(content):
        return _open_heic(content, note)
    image = open_header(io.BytesIO(content))
    if getattr(image, "is_animated", False):
        if image.format == "TIFF":
            _seek_page(image, page)
        # A JPEG's further pictures are previews and depth maps.
        elif note and image.format != "MPO":
            note("it is an animation, and only its first frame is read.")
    return image


def open_header(file: BinaryIO) -> Image.Image:
    head = file.read(64)
    # Importing every plugin takes a twentieth of the time that reading one image does, from start to exit.
    Image.preinit()
    if not head.startswith((b"\x89PNG", b"\xff\xd8")):
        Image.init()
    try:
        return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        raise _unknown_format(head) from None


def _unknown_format(head: bytes) -> NotAnImageError:
    if is_pdf(head):
        return NotAnImageError(f"the file is a PDF, and not one image. Save its page as PNG or JPEG. {_ALL_PAGES}")
    return NotAnImageError("the file is not an image in a known format. Save it as PNG or JPEG.")


def _open_heic(content: bytes, note: Note | None) -> Image.Image:
    try:
        from pi_heif import HeifImageFile
    except ImportError:
        raise NotAnImageError(
            'HEIC needs pi-heif. Install the `heic` extra: pip install ".[heic]" in a clone of Glyphsmith.'
        ) from None
    image: Image.Image = HeifImageFile(io.BytesIO(content))
    if note and getattr(image, "is_animated", False):
        note("it holds several pictures, and only its primary one is read.")
    return image


def page_frames(tiff: Image.Image) -> Iterator[int]:
    for number, frame in enumerate(ImageSequence.Iterator(tiff)):
        if number == MOST_PAGES:
            raise ImageSizeError(f"the file has over {MOST_PAGES:,} pages. Split it.")
        if not frame.tag_v2.get(_SUBFILE_TYPE, 0) & _NOT_A_PAGE:  # type: ignore[attr-defined]
            yield number


def _seek_page(image: Image.Image, page: int | None) -> None:
    frames = list(page_frames(image))
    if len(frames) <= 1:
        image.seek(frames[0] if frames else 0)
        return
    if page is None or not 1 <= page <= len(frames):
        raise ImageError(
            f"the file has {len(frames):,} pages, and nothing says which of them is meant. "
            f"Save each page as a file of its own. {_ALL_PAGES}"
        )
    image.seek(frames[page - 1])


def _in_eight_bits(image: Image.Image, note: Note | None) -> Image.Image:
    """A deep grey image does not say how much of its range it uses. Pillow would clip it at 255, to a white page."""
    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
    least, most = float(values.min()), float(values.max())
    low, high = 0.0, next((top for top in _FULL_SCALES if most <= top), most)
    if most > least and (least < 0 or 255 * (most - least) / high < _FEWEST_LEVELS):
        low, high = least, most
    if note and most > least and (low, high) != (0, 1 if image.mode == "F" else 65535):
        note(f"its values run from {least:g} to {most:g}, so {low:g} is taken for black and {high:g} for white.")
    values -= low
    values *= 255 / (high - low)
    return Image.fromarray(values.clip(0, 255, out=values).round(out=values).astype(np.uint8))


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
    raise ImageError(f"this {type(source).__name__} is not an image. Give a path, bytes, a PIL image or an array.")


def _to_grey_or_rgb(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = _flatten(image.convert("RGBA"))
    mode = "L" if image.mode in ("1", "L") else "RGB"
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    # Band by band, since converting all of a large scan at once takes three more copies of it.
    rows = max(1, _BAND_PIXELS // image.width)
    for top in range(0, image.height, rows):
        band = image if rows >= image.height else image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.atleast_3d(np.asarray(band.convert(mode)))
    return pixels


def _flatten(image: Image.Image) -> Image.Image:
    """Put ink on a background that contrasts with it. A mostly opaque image is paper, and is extended instead."""
    # Some rows and columns of a large image tell as much, in far less memory.
    stride = max(1, round(math.sqrt(image.width * image.height / _JUDGED_PIXELS)))
    alpha, grey = (np.asarray(plane)[::stride, ::stride] for plane in (image.getchannel("A"), image.convert("L")))
    opacity = alpha.astype(np.float32) / 255
    light = float((grey * opacity).sum()) > 127 * float(opacity.sum())
    is_paper = float(opacity.mean()) > 0.75
    return Image.alpha_composite(Image.new("RGBA", image.size, "white" if light == is_paper else "black"), image)


def as_png(pixels: Pixels) -> bytes:
    content = io.BytesIO()
    as_image(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def as_jpeg(pixels: Pixels, longest_side: int | None = None) -> bytes:
    """To be looked at."""
    image, content = as_image(pixels), io.BytesIO()
    image.thumbnail((longest_side or _LONGEST_JPEG_SIDE,) * 2)
    image.save(content, "JPEG", quality=92)
    return content.getvalue()


@dataclass(frozen=True)
class Header:
    """`size` is that of the upright image. `orientation` is EXIF's, from 1 to 8."""

    size: tuple[int, int]
    orientation: int = 1
    has_pages: bool = False

    @property
    def stored_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation > 4 else self.size

    def upright(self, point: Point) -> Point:
        """Where a point of the stored image lies once that is upright."""
        x, y = point[::-1] if self.orientation > 4 else point
        return (
            self.size[0] - x if self.orientation in (2, 3, 6, 7) else x,
            self.size[1] - y if self.orientation in (3, 4, 7, 8) else y,
        )


def read_header(content: bytes, page: int | None, note: Note) -> Header:
    """Cameras' formats are decoded only if they seem to be cut short. Raises `ImageError`."""
    orientation, has_pages = 1, False
    # The loader says what is wrong with a damaged file, for which Pillow raises many types.
    with suppress(Exception):
        image = open_image(content, page, note)
        has_pages = image.format == "TIFF" and getattr(image, "is_animated", False)
        if image.format != "PNG" or any(mark in content for mark in _PNG_TURNING):
            stated = image.getexif().get(ExifTags.Base.Orientation, 1)
            orientation = int(stated) if stated in range(1, 9) else 1
        if _seems_whole(image, content) and 0 < image.width * image.height <= MOST_PIXELS:
            return Header(image.size[::-1] if orientation > 4 else image.size, orientation)
    height, width, _ = load_grey_or_rgb(content, page=page, note=note).shape
    return Header((width, height), orientation, has_pages)


def _seems_whole(image: Image.Image, content: bytes) -> bool:
    if image.format in ("JPEG", "MPO"):
        # The mark of the end follows the last scan. An earlier one ends a thumbnail.
        return content.find(b"\xff\xd9", content.rfind(b"\xff\xda")) > 0
    return content[-8:-4] == b"IEND" if image.format == "PNG" else is_heic(content)

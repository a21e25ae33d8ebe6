"""An image's size and EXIF orientation, if possible without decoding it."""

from contextlib import suppress
from dataclasses import dataclass

from PIL import ExifTags, Image

from glyphsmith.media.image_formats import is_heic, open_image
from glyphsmith.media.loading import MOST_PIXELS, Note, load_grey_or_rgb
from glyphsmith.media.outlines import Point

# Where a PNG can state an orientation. Pillow would decode all of it to look for one.
_PNG_TURNING = (b"eXIf", b"tEXtexif", b"Raw profile", b"XML:")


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

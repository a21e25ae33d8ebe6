"""Pages of images that a caller hands over: by their paths, or in memory."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from glyphsmith.core.messages import ImageError
from glyphsmith.document.page import Page, Region
from glyphsmith.media.loading import Box, ImageSource, Scan, read_file


@dataclass(slots=True)
class GivenImage:
    """With a `box`, only that part of it is to be read. A decoded page may name the `document` that it is of."""

    # A path is a `str`.
    source: ImageSource | Scan
    box: Box | None = None
    document: str | None = None

    def read(self) -> bytes:
        if isinstance(self.source, str):
            return read_file(self.source)
        if isinstance(self.source, bytes):
            return self.source
        raise ImageError("it was given as pixels, and has no file")


def page_of(
    image: ImageSource | BinaryIO | Scan,
    box: Box | None = None,
    regions: Sequence[Region] = (),
    name: str = "",
    number: int | None = None,
) -> Page:
    """A file's page is named by its path. A file object is read now, from its start, as Pillow does."""
    if isinstance(image, str | os.PathLike):
        image = os.fspath(image)
        name = name or image
    elif hasattr(image, "read"):
        return _page_of_file_object(image, box)
    return Page(name, GivenImage(image, box), regions, number=number)


def _page_of_file_object(file: Any, box: Box | None) -> Page:
    name = own if isinstance(own := getattr(file, "name", None), str) else ""
    try:
        # A stream from a socket or a pipe has no start to go back to.
        with suppress(AttributeError, OSError):
            file.seek(0)
        if isinstance(content := file.read(), bytes):
            return page_of(content, box, name=name)
        cause = "it gives text"
    except (OSError, ValueError) as error:
        cause = str(error)
    return Page(name, error=ImageError(f"the file object cannot be read ({cause}). Open it in binary mode, as `rb`."))

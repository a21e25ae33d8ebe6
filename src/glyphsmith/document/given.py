"""Pages of images that a caller hands over: by their paths, or in memory."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Page, Region
from glyphsmith.media.loading import Box, ImageSource, Scan, read_file


@dataclass(slots=True)
class GivenImage:
    """With a `box`, only that part of it is to be read."""

    source: ImageSource | Scan
    box: Box | None = None

    @property
    def is_file(self) -> bool:
        return isinstance(self.source, str | os.PathLike)

    def read(self) -> bytes:
        if isinstance(self.source, str | os.PathLike):
            return read_file(self.source)
        if isinstance(self.source, bytes):
            return self.source
        raise ImageError("it was given as pixels, and has no file")


def page_of(
    image: ImageSource | Scan,
    box: Box | None = None,
    regions: Sequence[Region] = (),
    name: str = "",
    number: int | None = None,
) -> Page:
    """A file's page is named by its path."""
    if isinstance(image, str | os.PathLike):
        name = name or os.fspath(image)
    return Page(name, GivenImage(image, box), regions, number=number)

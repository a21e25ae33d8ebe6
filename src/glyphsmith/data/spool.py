"""A temporary file for images that their format cannot give one at a time, such as lines cut from a page."""

import atexit
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from glyphsmith.errors import GlyphsmithError, ImageError


@dataclass(slots=True, unsafe_hash=True)
class Spooled:
    path: str
    offset: int
    size: int

    def read(self) -> bytes:
        try:
            with Path(self.path).open("rb") as file:
                file.seek(self.offset)
                return file.read(self.size)
        except OSError as error:
            raise ImageError(f"its copy in {self.path} is gone ({error.strerror}). Run the command again.") from error


@cache
def _file() -> IO[bytes]:
    # Deleted at exit rather than on closing, because Windows would not let a worker open it otherwise.
    file = tempfile.NamedTemporaryFile(prefix="glyphsmith-", suffix=".images", delete=False)  # noqa: SIM115
    atexit.register(Path(file.name).unlink, missing_ok=True)
    atexit.register(file.close)
    return file


def spool(content: bytes) -> Spooled:
    try:
        file = _file()
        offset = file.tell()
        file.write(content)
        file.flush()
    except OSError as error:
        raise GlyphsmithError(
            f"Cannot keep the images in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a folder with room."
        ) from error
    return Spooled(file.name, offset, len(content))

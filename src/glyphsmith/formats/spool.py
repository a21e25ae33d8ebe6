"""A temporary file for images that their format cannot give one at a time, such as lines cut from a page."""

import hashlib
import os
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glyphsmith.core.messages import GlyphsmithError, ImageError


@dataclass(slots=True, unsafe_hash=True)
class Spooled:
    path: str
    offset: int
    size: int
    # Keeps the file. A copy in a worker process does without, and must not delete it.
    spool: "Spool | None" = field(default=None, compare=False, repr=False)

    def read(self) -> bytes:
        try:
            with Path(self.path).open("rb") as file:
                file.seek(self.offset)
                return file.read(self.size)
        except OSError as error:
            raise ImageError(f"its copy in {self.path} is gone ({error.strerror}). Run the command again.") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Spooled, (self.path, self.offset, self.size)


class Spool:
    """Each reading of a data set has its own. Its file is deleted with the last page that lies in it."""

    def __init__(self) -> None:
        self._path = ""
        self._offsets: dict[bytes, int] = {}

    def add(self, content: bytes, once: bool = False) -> Spooled:
        """With `once`, equal images get the same place."""
        digest = hashlib.sha256(content).digest() if once else b""
        if digest not in self._offsets or not once:
            self._offsets[digest] = self._append(content)
        return Spooled(self._path, self._offsets[digest], len(content), self)

    def _append(self, content: bytes) -> int:
        try:
            if not self._path:
                descriptor, self._path = tempfile.mkstemp(prefix="glyphsmith-", suffix=".images")
                os.close(descriptor)
                weakref.finalize(self, _delete, Path(self._path), os.getpid())
            with Path(self._path).open("ab") as file:
                offset = file.tell()
                file.write(content)
        except OSError as error:
            raise GlyphsmithError(
                f"Cannot keep the images in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from error
        return offset


def _delete(path: Path, owner: int) -> None:
    """Not in a process that was forked from its owner."""
    if os.getpid() == owner:
        with suppress(OSError):
            path.unlink()

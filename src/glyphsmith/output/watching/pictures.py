"""Each event's best frame, as a JPEG."""

import re
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import cannot_write, write_quickly
from glyphsmith.media.encoding import as_jpeg
from glyphsmith.media.loading import Pixels


class EventPictures:
    """They are numbered, after any that the folder holds already."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            numbers = [int(file.stem) for file in folder.iterdir() if re.fullmatch(r"[0-9]{6,9}\.jpg", file.name)]
        except OSError as error:
            raise RefusedError(f"Cannot keep pictures in {folder}: {error.strerror}. Give another folder.") from error
        self._folder, self._number = folder, max(numbers, default=0)

    def save(self, pixels: Pixels) -> Path:
        content = as_jpeg(pixels)
        while True:
            self._number += 1
            path = self._folder / f"{self._number:06}.jpg"
            try:
                # Another camera may share the folder, so the name is taken in one step.
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            except OSError as error:
                raise cannot_write(path, error) from error
            write_quickly(path, content)
            return path

"""From the names in a label file to the image files, wherever its tool or its author put them."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

from glyphsmith.errors import ImageError
from glyphsmith.images.loading import SUFFIXES, read_file
from glyphsmith.text.alphabet import normalise

IMAGE_SUFFIX = rf"(?i:\.(?:{'|'.join(sorted(suffix[1:] for suffix in SUFFIXES))}))"
_IMAGE_NAME = re.compile(rf"[^\t]*{IMAGE_SUFFIX} *")
_IMAGE_FOLDERS = ("images", "imgs", "img", "image")
_NAMES_TRIED = 20
_DEEPEST = 100


def looks_like_image(name: str) -> bool:
    return bool(_IMAGE_NAME.fullmatch(name))


@dataclass(slots=True, unsafe_hash=True)
class ImageFile:
    path: str

    def read(self) -> bytes:
        path = _existing(self.path)
        # Reading a pipe or a device might never end.
        if path and not os.path.isfile(path):  # noqa: PTH113
            raise ImageError("it is a folder or a device, not a file. Correct its name.")
        return read_file(path or self.path)


def _existing(path: str) -> str | None:
    """The file, also where its name differs only as Windows and macOS allow: in case, or in composed accents."""
    if os.path.exists(path):  # noqa: PTH110 - A million `Path` objects would take seconds.
        return path
    parent, name = os.path.split(path)
    folder = _existing(parent or ".") if name and path.count("/") < _DEEPEST else None
    try:
        matches = _listing(folder, os.stat(folder).st_mtime_ns).get(_folded(name), []) if folder else []  # noqa: PTH116
    except OSError:
        return None
    return matches[0] if len(matches) == 1 else None


def _folded(name: str) -> str:
    return normalise(name.casefold())


@lru_cache(maxsize=16)
def _listing(folder: str, changed: int) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for entry in os.scandir(folder):
        entries.setdefault(_folded(entry.name), []).append(entry.path)
    return entries


@dataclass(frozen=True)
class Locator:
    """One rule for a whole label file: a folder, how many last parts of each name count, and an added suffix."""

    folder: str
    last_parts: int | None = None
    suffix: str = ""

    def __call__(self, name: str) -> ImageFile:
        name = name.strip().replace("\\", "/")
        if self.last_parts:
            name = "/".join(name.split("/")[-self.last_parts :])
        return ImageFile(os.path.join(self.folder, name.removeprefix("./") + self.suffix))  # noqa: PTH118

    def found(self, names: Sequence[str]) -> int:
        return sum(bool((path := _existing(self(name).path)) and Path(path).is_file()) for name in names)


def locator_for(file: Path, names: Sequence[str], images: Path | None, note: Callable[[str], None]) -> Locator:
    """The plainest rule that finds most of some `names`. `images` is the folder that the user named, if any."""
    tried = names[:: max(1, len(names) // _NAMES_TRIED)][:_NAMES_TRIED]
    home, above = file.parent, file.parent.parent if file.parent.name not in ("", "..") else file.parent / ".."
    folders = [images] if images else [home, *(home / name for name in (*_IMAGE_FOLDERS, file.stem)), above]
    plainest = Locator(_as_prefix(folders[0]))
    if plainest.found(tried):
        return plainest
    suffixes = [""] if any(map(looks_like_image, tried)) else ["", ".png", ".jpg", ".jpeg", ".tif"]
    rules = product((None, 3, 2, 1), (folder for folder in folders if folder.is_dir()), suffixes)
    for last_parts, folder, suffix in rules:
        if 2 * (locator := Locator(_as_prefix(folder), last_parts, suffix)).found(tried) >= len(tried) > 0:
            if last_parts:
                note(f"The paths in {file} do not exist here. {tried[0]} is taken to be {locator(tried[0]).path}.")
            return locator
    return plainest


def _as_prefix(folder: Path) -> str:
    return "" if folder == Path() else str(folder)

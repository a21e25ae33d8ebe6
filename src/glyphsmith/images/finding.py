"""Turning the files, folders and globs that a user names into image paths."""

import glob
from collections.abc import Iterable
from pathlib import Path

from glyphsmith.errors import RefusedError
from glyphsmith.images.loading import SUFFIXES


def find_images(patterns: Iterable[str]) -> list[Path]:
    """A file is taken as named. Folders, searched recursively, and globs give their images in sorted order.

    A name that gives nothing is kept, to be reported as that one image's error, unless all are like that.
    """
    found = {pattern: _expand(pattern) for pattern in dict.fromkeys(patterns)}
    if not any(found.values()):
        raise RefusedError(
            f"Found no image at {', '.join(found)}. Give image files, folders of them, or a glob such as '*.png'."
        )
    return [path for pattern, paths in found.items() for path in paths or [Path(pattern)]]


def _expand(pattern: str) -> list[Path]:
    path = Path(pattern)
    if path.exists():
        return images_in(path) if path.is_dir() else [path]
    # Path.glob takes no absolute pattern.
    matches = sorted(Path(match) for match in glob.glob(pattern, recursive=True))  # noqa: PTH207
    images = (image for match in matches for image in (images_in(match) if match.is_dir() else [match]))
    return list(dict.fromkeys(image for image in images if image.suffix.lower() in SUFFIXES))


def images_in(folder: Path) -> list[Path]:
    # Hidden files and folders hold thumbnails, editors' copies and macOS's "._" companions, not crops.
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )

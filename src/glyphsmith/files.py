"""Paths as callers give them, files written whole, and files that come from a newer release."""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path

from glyphsmith._version import __version__
from glyphsmith.errors import GlyphsmithError, RefusedError

PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


def read_text(file: Path) -> str:
    """UTF-8, or UTF-16 with a byte order mark."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise RefusedError(f"Cannot read {file}: {error.strerror}. Check its path and permissions.") from error
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise RefusedError(f"{file} is not UTF-8 text (see line {line}). Save it again as UTF-8.") from error


def write_whole(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, so that a crash leaves the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                # A file name that is not valid Unicode must not cost the user a whole report.
                file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise GlyphsmithError(
            f"Cannot write {path}: {error.strerror}. Check the path, its permissions and the free space."
        ) from error


def check_format_version(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int) or found < 1:
        raise RefusedError(f"{path} has no valid format version (found {found!r}). Use an unaltered copy of the file.")
    if found > newest:
        raise RefusedError(
            f"{path} has format version {found}, but Glyphsmith {__version__} reads only up to version {newest}. "
            "Upgrade Glyphsmith to use it."
        )

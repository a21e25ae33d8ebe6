"""Paths as callers give them, files written whole, and files that come from a newer release."""

import errno
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from glyphsmith._version import __version__
from glyphsmith.core.messages import GlyphsmithError, RefusedError

PathLike = str | os.PathLike[str]
HEAD_BYTES = 16384
_RETRY_SECONDS = (0.05, 0.1, 0.25, 0.5, 1)


class InUseError(GlyphsmithError):
    """A file can be neither replaced nor deleted, as on Windows while another program has it open."""


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a file's byte order mark names, if it has one."""
    # Without a mark this guesses from NUL bytes, and gives another name such as utf-16-le. No guess is taken.
    encoding = json.detect_encoding(head)
    return encoding if encoding in ("utf-8-sig", "utf-16", "utf-32") else None


def head_of(file: Path) -> bytes:
    """The start of a file, by which its format is known."""
    with file.open("rb") as content:
        return content.read(HEAD_BYTES)


def glimpse(head: bytes) -> str:
    """The start of a file as text: good enough to tell its format, whatever its encoding."""
    return head.decode(marked_encoding(head) or "utf-8", errors="replace").replace("\0", "")


def read_text(file: Path, encoding: str | None = None, option: str | None = None) -> str:
    """Unicode, or else `encoding`. `option` is the setting that gives one, if there is such a setting.

    A code page is never guessed: most bytes are valid in all of them, so a wrong guess would go unnoticed.
    """
    try:
        with file.open("rb") as stream:
            content = stream.read(HEAD_BYTES)
            codec = marked_encoding(content) or encoding or "utf-8"
            # A large file of another kind is refused below, without being loaded.
            if not (codec.startswith("utf-8") and b"\0" in content[:100]):
                content += stream.read()
    except OSError as error:
        raise RefusedError(f"Cannot read {file}: {error.strerror}. Check its path and permissions.") from error
    try:
        text = content.decode(codec)
        if "\0" not in text[:100]:
            return text
        detail = "it has NUL characters, as UTF-16 would"
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        detail = f"see line {line}"
    remedy = "Save it again as UTF-8"
    if option:
        remedy += f", or name its encoding: --set {option}=cp1252 for Western Windows, or cp1251, gbk, utf-16-le"
    raise RefusedError(f"{file} is not {encoding or 'UTF-8'} text ({detail}). {remedy}.")


def lines_of(text: str) -> list[str]:
    """Not `splitlines`, which also breaks at characters that a label may hold."""
    return re.split(r"\r\n|\r|\n", text)


def as_bytes(content: bytes | str) -> bytes:
    # A file name that is not valid Unicode must not cost the user a whole report.
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def write_quickly(path: Path, content: bytes) -> None:
    """For one of many small files, which are not worth a wait for the disk each. A failure leaves no part of it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        with suppress(OSError):
            path.unlink()
        raise cannot_write(path, error) from error


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(as_bytes(content))


def shortened(name: str, most_bytes: int) -> str:
    while len(os.fsencode(name)) > most_bytes:
        name = name[:-1]
    return name


def partial_start(path: Path) -> str:
    """How its name starts while it is being written. With the rest, that fits a name's 255 bytes."""
    return "." + shortened(path.name, 230)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replace `path` in one step, so that a crash leaves the old content or the new, never a part."""
    partial = path.with_name(f"{partial_start(path)}.{os.getpid()}.partial")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _with_retries(lambda: partial.replace(path), path)
        finally:
            partial.unlink(missing_ok=True)


def delete(path: Path) -> None:
    with writing_to(path):
        _with_retries(lambda: path.unlink(missing_ok=True), path)


def _with_retries(change: Callable[[], object], path: Path) -> None:
    """Tries again, since a virus scanner or an indexer holds a new file open for a moment."""
    for seconds in (*_RETRY_SECONDS, None):
        try:
            change()
            return
        except PermissionError as error:
            if seconds is None:
                raise InUseError(
                    f"Cannot replace or delete {path}: {error.strerror}. "
                    "Close any program that has it open, and check its permissions."
                ) from error
            time.sleep(seconds)


def append_whole(path: Path, text: bytes | str) -> None:
    """On disk when this returns. If the disk is full, no part of `text` is left behind."""
    with writing_to(path), path.open("ab", buffering=0) as file:
        content = as_bytes(text)
        if (written := file.write(content)) < len(content):
            file.truncate(file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(file.fileno())


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Gives a failure its cause and a remedy."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> GlyphsmithError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free some space on its disk." if is_full else "Check the path, its permissions and the free space."
    return GlyphsmithError(f"Cannot write {path}: {error.strerror}. {remedy}")


def check_format_version(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int) or found < 1:
        raise RefusedError(f"{path} has no valid format version (found {found!r}). Use an unaltered copy of the file.")
    if found > newest:
        raise RefusedError(
            f"{path} has format version {found}, but Glyphsmith {__version__} reads only up to version {newest}. "
            "Upgrade Glyphsmith to use it."
        )


def name_from(output: Path, image: Path) -> str:
    """The way from the one to the other. On Windows there is none between drives."""
    image = image.parent.resolve() / image.name
    try:
        return Path(os.path.relpath(image, output.parent.resolve())).as_posix()
    except ValueError:
        return image.as_posix()

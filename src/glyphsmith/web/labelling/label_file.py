"""A folder's label file, changed one label at a time while others may change it too."""

import codecs
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from filelock import FileLock

from glyphsmith.core.files import append_whole, marked_encoding, read_text, write_whole
from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.document.page import Region
from glyphsmith.formats.discovery import label_files_beside, label_files_in
from glyphsmith.formats.parsers.beside_images import transcripts_among
from glyphsmith.formats.registry import box_files
from glyphsmith.media.folders import walk
from glyphsmith.media.outlines import Point
from glyphsmith.web.labelling.labels import Label, texts_of

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MOST_QUOTED = 100


class ConflictError(GlyphsmithError):
    """The label is no longer the one that the person saw."""


@dataclass
class Contents:
    """Each of the `lines` keeps its end. One that is removed becomes empty, so the others keep their `places`.

    Images go by their paths within the folder.
    """

    lines: list[str]
    labels: dict[str, Label] = field(default_factory=dict)
    places: dict[str, list[int]] = field(default_factory=dict)

    @property
    def line_end(self) -> str:
        first = next(filter(None, self.lines), "")
        return end_of(first) or "\n"

    def changed(self, rows: Mapping[int, str | None]) -> list[str]:
        """The lines with these rows in their places. None removes a row, and the place after the last adds one."""
        lines = self.lines.copy()
        for place, row in rows.items():
            if place < len(lines):
                lines[place] = "" if row is None else row + end_of(lines[place])
            elif row is not None:
                last = next((at for at in reversed(range(len(lines))) if lines[at]), None)
                if last is not None and not end_of(lines[last]):
                    lines[last] += self.line_end
                lines.append(row + self.line_end)
        return lines

    def take(self, lines: list[str], name: str, label: Label | None, places: list[int]) -> None:
        """After a change that is known to leave all other labels alone."""
        self.lines = lines
        if label is None:
            del self.labels[name], self.places[name]
        else:
            self.labels[name], self.places[name] = label, places


class LabelFile(ABC):
    """`edition` grows whenever the file has been read anew, since any label may then have changed."""

    is_whole = False

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.path, self.edition = folder, folder / name, 0
        self.lock = FileLock(folder / ".labelling.lock")
        self._prefix = os.path.join(os.path.abspath(folder), "")  # noqa: PTH100, PTH118 - Links keep their names.
        self._bytes: bytes | None = None
        self._contents = Contents([])

    @abstractmethod
    def label_of(self, regions: Sequence[Region]) -> Label:
        """A reading as this file would hold it."""

    @abstractmethod
    def check(self, label: Label, size_of_image: Callable[[], Point] | None) -> None:
        """That the page could show it. With the image's size, also that `train` could use it."""

    @abstractmethod
    def new_file_of(self, labels: Mapping[str, Label]) -> str:
        """The text of another file of this format, which may lie anywhere."""

    @abstractmethod
    def _parse(self, text: str) -> Contents: ...

    @abstractmethod
    def _save(self, name: str, label: Label | None, earlier_row: str | None) -> None:
        """Calls `_write`, and brings `_contents` up to date."""

    def labels(self) -> Mapping[str, Label]:
        """As they are on disk now. The result changes with later calls."""
        content = self._read()
        if content != self._bytes:
            self._contents = self._parse(read_text(self.path) if content else "")
            self._bytes = content
            self.edition += 1
        return self._contents.labels

    def check_writable(self) -> None:
        try:
            self.lock.acquire()
        except OSError as error:
            raise RefusedError(
                f"Cannot save labels in {self.folder}: {error.strerror}. Make it writable, or label a copy of it."
            ) from error
        self.lock.release()

    def change(self, name: str, label: Label | None, was: Label | None, earlier_row: str | None = None) -> str | None:
        """It is on disk when this returns. None is no label.

        The result is the row that was removed, if any. Given as `earlier_row`, its other columns come back.
        """
        with self.lock:
            now = self.labels().get(name)
            if now == label:
                return None
            if now != was:
                raise ConflictError(
                    f"{name} was changed elsewhere, and now {_described(now)}. Confirm again to replace that."
                )
            removed = self._contents.lines[self._contents.places[name][-1]] if label is None else None
            self._save(name, label, earlier_row)
        return removed and without_end(removed)

    def _name_of(self, path: str) -> str:
        return os.path.abspath(path).removeprefix(self._prefix).replace(os.sep, "/")  # noqa: PTH100

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise GlyphsmithError(f"Cannot read {self.path}: {error.strerror}. Check its permissions.") from error

    def _write(self, lines: list[str]) -> None:
        old = self._bytes or b""
        codec, mark = _codec_of(old)
        new = (mark + "".join(lines)).encode(codec)
        # Appending cannot undo what another program has just written.
        if old and new.startswith(old):
            append_whole(self.path, new[len(old) :])
        else:
            write_whole(self.path.resolve(), new)
        self._bytes = new


def other_label_files(folder: Path, whole: bool) -> list[Path]:
    """In the folder or beside it. A label file of the page's own would hide them from `check` and `train`."""
    tree = walk(folder)
    files = [*label_files_in(folder), *chain(*box_files(tree.others).values()), *label_files_beside(folder)]
    return list(dict.fromkeys([*files, *(transcripts_among(tree.others, tree.images) if whole else ())]))


def lines_with_ends(text: str) -> list[str]:
    return _LINE.findall(text)


def without_end(line: str) -> str:
    return line.rstrip("\r\n")


def end_of(line: str) -> str:
    return line[len(without_end(line)) :]


def _codec_of(content: bytes) -> tuple[str, str]:
    """With the byte order mark to start with."""
    marked = marked_encoding(content)
    if marked is None:
        return "utf-8", ""
    if marked == "utf-8-sig":
        return "utf-8", "\ufeff"
    order = "le" if content.startswith(codecs.BOM_UTF16_LE) else "be"
    return f"{marked}-{order}", "\ufeff"


def _described(label: Label | None) -> str:
    if label is None:
        return "has no label"
    return f'is labelled "{" / ".join(texts_of(label))[:_MOST_QUOTED]}"'

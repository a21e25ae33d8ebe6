"""A folder's labels.tsv, changed one label at a time while others may change it too."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from glyphsmith.core.errors import GlyphsmithError, RefusedError
from glyphsmith.core.files import append_whole, lines_of, marked_encoding, read_text, write_whole
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.formats import lists
from glyphsmith.data.formats.list_layout import LABELS_FILE
from glyphsmith.data.sample import Context, Sample
from glyphsmith.text.alphabet import normalise

# For each image, by its path within the folder: its label, and the lines that give it one.
_Entries = dict[str, tuple[str, list[int]]]


class ConflictError(GlyphsmithError):
    """The label is no longer the one that the person saw."""


class LabelFile:
    """It is read as `train` reads it. A change is written only if it reads back as meant, and alters no other label."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / LABELS_FILE
        self._lock = FileLock(folder / ".labelling.lock")
        self._known: tuple[str, _Entries] = "", {}

    def labels(self) -> dict[str, str]:
        return _labels(self._current()[1])

    def check_writable(self) -> None:
        try:
            self._lock.acquire()
        except OSError as error:
            raise RefusedError(
                f"Cannot save labels in {self._folder}: {error.strerror}. Make it writable, or label a copy of it."
            ) from error
        self._lock.release()

    def change(self, name: str, label: str | None, was: str | None) -> None:
        """None is no label. It is on disk when this returns."""
        with self._lock:
            text, entries = self._current()
            labels = _labels(entries)
            now = labels.pop(name, None)
            if now == label:
                return
            if now != was:
                state = "has no label" if now is None else f'is labelled "{now}"'
                raise ConflictError(f"{name} was changed elsewhere, and now {state}. Confirm again to replace that.")
            if label is not None:
                labels[name] = label
            for candidate in _candidates(text, entries, name, label):
                # A candidate that cannot be parsed is passed over, like one that reads back wrongly.
                with suppress(RefusedError):
                    if _labels(parsed := self._parsed(candidate)) == labels:
                        self._write(text, candidate)
                        self._known = candidate, parsed
                        return
        raise RefusedError(
            f"{self.path} cannot take this label and keep its others. Give the image a plainer name, "
            "or bring the file to two columns, a name and a text, with a tab between."
        )

    def _current(self) -> tuple[str, _Entries]:
        text = read_text(self.path) if self.path.exists() else ""
        if text != self._known[0]:
            self._known = text, self._parsed(text)
        return self._known

    def _parsed(self, text: str) -> _Entries:
        entries: _Entries = {}
        folder = os.path.abspath(self._folder) + os.sep  # noqa: PTH100 - Links must not be followed.
        for row in lists.rows_of(text, self.path, Context(DataSettings())):
            if isinstance(row, Sample):
                name = os.path.abspath(row.name).removeprefix(folder).replace(os.sep, "/")  # noqa: PTH100
                earlier_lines = entries[name][1] if name in entries else []
                entries[name] = normalise(row.label), [*earlier_lines, row.line or 0]
        return entries

    def _write(self, old: str, new: str) -> None:
        encoding = marked_encoding(self.path.read_bytes()) if self.path.exists() else None
        # Appending cannot undo what another program has just written.
        if encoding in (None, "utf-8-sig") and new.startswith(old):
            append_whole(self.path, new[len(old) :])
        else:
            write_whole(self.path.resolve(), "\ufeff" + new if encoding else new)


def _labels(entries: _Entries) -> dict[str, str]:
    return {name: label for name, (label, _) in entries.items()}


def _candidates(text: str, entries: _Entries, name: str, label: str | None) -> Iterator[str]:
    """From the least change to the most: a plain row, a quoted one, and every row quoted."""
    end = "\r\n" if "\r\n" in text else "\n"
    lines = lines_of(text)
    if not lines[-1]:
        lines.pop()
    # The image's last row is replaced, and its earlier ones go. Without any, a row is added.
    numbers = entries[name][1] if name in entries else [len(lines) + 1]

    def with_row(row: str, lines: list[str]) -> str:
        kept = {number: line for number, line in enumerate(lines, 1) if number not in numbers}
        if label is not None:
            kept[max(numbers)] = row
        return "".join(kept[number] + end for number in sorted(kept))

    yield with_row(f"{name}\t{label}", lines)
    yield with_row(_quoted(name, label or ""), lines)
    yield with_row(_quoted(name, label or ""), [line and _quoted(*line.split("\t")) for line in lines])


def _quoted(*cells: str) -> str:
    return "\t".join('"' + cell.replace('"', '""') + '"' for cell in cells)

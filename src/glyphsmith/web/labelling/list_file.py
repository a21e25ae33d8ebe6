"""labels.tsv, in whatever layout `train` can read it. A change touches one cell, and must read back as it was meant."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.messages import RefusedError, list_names
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.crops import cut_crops
from glyphsmith.document.page import Page, Region
from glyphsmith.formats import LABELS_FILE
from glyphsmith.formats.columns import Columns
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import PathRule, existing
from glyphsmith.formats.parsers import lists
from glyphsmith.formats.parsers.list_layout import LINES_JUDGED, Dialect, ListLayout, quoted
from glyphsmith.formats.writers.labels import label_rows
from glyphsmith.media.outlines import Point
from glyphsmith.text.alphabet import normalise
from glyphsmith.web.labelling.label_file import (
    Contents,
    LabelFile,
    end_of,
    lines_with_ends,
    other_label_files,
    without_end,
)
from glyphsmith.web.labelling.labels import Label, check_text

# Below so many lines, a plain row has no say in how the list is taken to be laid out.
_LINES_THAT_DECIDE = 3 * LINES_JUDGED


@dataclass(kw_only=True)
class _List(Contents):
    layout: ListLayout


class ListFile(LabelFile):
    _contents: _List

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, LABELS_FILE)
        if not self.path.exists() and (others := other_label_files(folder, whole=False)):
            listed = list_names([os.path.relpath(other, folder) for other in others], most=3)
            raise RefusedError(
                f"{folder} has labels in another form, which a labels.tsv would hide. Their files: {listed}. "
                "If they are of whole images, give --whole. Otherwise `glyphsmith convert` writes them to a new "
                "folder, to which you can add the unlabelled crops."
            )

    def label_of(self, regions: Sequence[Region]) -> Label:
        return Page(regions=regions).text

    def check(self, label: Label, size_of_image: Callable[[], Point] | None) -> None:
        if not isinstance(label, str):
            raise RefusedError(f"A label in {self.path.name} is a text.")
        check_text(label)

    def new_file_of(self, labels: Mapping[str, Label]) -> str:
        return label_rows([(str(self.folder.absolute() / name), str(text)) for name, text in labels.items()])

    def _parse(self, text: str) -> _List:
        context = Context(DataSettings())
        layout, rows = lists.layout_and_rows(text, self.path, context)
        standard = ListLayout(Dialect("\t", False), [], Columns(["", ""], 0, 1), PathRule(str(self.folder)), False, "")
        contents = _List(lines_with_ends(text), layout=layout or standard)
        for row in cut_crops(rows, context):
            if isinstance(row, Page) and row.line:
                name = self._name_of(existing(row.name) or row.name)
                contents.labels[name] = normalise(row.text)
                contents.places.setdefault(name, []).append(row.line - 1)
        return contents

    def _save(self, name: str, label: Label | None, earlier_row: str | None) -> None:
        assert not isinstance(label, list)
        contents = self._contents
        places = contents.places.get(name, [len(contents.lines)])
        for lines in self._candidates(name, label, earlier_row):
            if self._is_plain(lines, places, name, label):
                self._write(lines)
                contents.take(lines, name, label, places)
                return
            # One that cannot be parsed is passed over, like one that reads back wrongly.
            with suppress(RefusedError):
                parsed = self._parse("".join(lines))
                others = {other: text for other, text in contents.labels.items() if other != name}
                if parsed.labels == (others if label is None else others | {name: label}):
                    self._write(lines)
                    self._contents = parsed
                    return
        raise RefusedError(
            f"{self.path} cannot take this label and keep its others. Give the image a plainer name, "
            "or bring the file to two columns, a name and a text, with a tab between."
        )

    def _candidates(self, name: str, label: str | None, earlier_row: str | None) -> Iterator[list[str]]:
        """From the least change to the most."""
        contents, layout = self._contents, self._contents.layout
        rows, emptied = self._rows_of(name)
        if label is None:
            removed = contents.changed(dict.fromkeys([*rows, *emptied]))
            yield removed
            # The row may have been the only sign that the others are quoted.
            yield _all_quoted(removed, layout.dialect)
            return
        choices = [rows]
        if not rows:
            new_rows = filter(None, (earlier_row, self._new_row(name), self._new_row(name, is_quoted=True)))
            choices = [{len(contents.lines): row} for row in new_rows]

        def with_cell(rows: dict[int, str], cell: str) -> dict[int, str | None]:
            return dict.fromkeys(emptied) | {place: _with_label(row, cell, layout) for place, row in rows.items()}

        for rows in choices:
            was_quoted = layout.dialect.quoting and all(_label_of(row, layout).startswith('"') for row in rows.values())
            for cell in (quoted(label), label) if was_quoted else (label, quoted(label)):
                yield contents.changed(with_cell(rows, cell))
        lines = contents.changed(with_cell(choices[0], "\0"))
        yield [line.replace('"\0"', quoted(label)) for line in _all_quoted(lines, layout.dialect)]

    def _rows_of(self, name: str) -> tuple[dict[int, str], list[int]]:
        """By their places; and the places of the further lines over which a quoted cell of theirs runs."""
        contents, rows, further = self._contents, {}, list[int]()
        for place in contents.places.get(name, ()):
            row, last = contents.lines[place], place
            while contents.layout.dialect.quoting and row.count('"') % 2 and last + 1 < len(contents.lines):
                last += 1
                row += contents.lines[last]
            if row.count('"') % 2 or not _is_one_row(without_end(row), contents.layout.dialect):
                row, last = contents.lines[place], place
            rows[place] = without_end(row)
            further += range(place + 1, last + 1)
        return rows, further

    def _new_row(self, name: str, is_quoted: bool = False) -> str:
        """With an empty label."""
        layout = self._contents.layout
        listed = Path(os.path.relpath(self.folder / name, layout.find_image.folder or ".")).as_posix()
        cells = [""] * len(layout.columns.names)
        cells[layout.columns.image] = quoted(listed) if is_quoted else listed
        separator = layout.dialect.separator + " " * layout.dialect.spaced
        return separator.join(cells) + layout.padding

    def _is_plain(self, lines: list[str], places: list[int], name: str, label: str | None) -> bool:
        """Whether the change is so simple that a long list need not be parsed again."""
        old, layout = self._contents.lines, self._contents.layout
        rule = layout.find_image
        if layout.padding or rule.last_parts or Path(rule.folder) != self.folder:
            return False
        if sum(map(bool, map(str.strip, old[: min(places)][: 2 * _LINES_THAT_DECIDE]))) < _LINES_THAT_DECIDE:
            return False
        if any(mark in "".join(old[place : place + 1]) + lines[place] for place in places for mark in '"['):
            return False
        if label is None:
            return True
        for place in places:
            cells = layout.dialect.cells(without_end(lines[place]))
            if len(cells) != len(layout.columns.names) or cells[layout.columns.label or 0] != label:
                return False
            if self._name_of(rule(cells[layout.columns.image]).path) != name:
                return False
        return True


def _raw_cells(row: str, dialect: Dialect) -> list[str]:
    """With their quotation marks and spaces."""
    if not dialect.quoting:
        return row.split(dialect.separator)
    separator = re.escape(dialect.separator)
    return re.findall(rf'(?:^|{separator})( ?"(?:[^"]|"")*"(?={separator}|\Z)|[^{separator}]*)', row)


def _is_one_row(row: str, dialect: Dialect) -> bool:
    """A line break may stand only within a quoted cell."""
    broken = (cell for cell in _raw_cells(row, dialect) if re.search("[\r\n]", cell))
    return all(cell.lstrip(" ").startswith('"') and cell.endswith('"') for cell in broken)


def _label_span(row: str, layout: ListLayout) -> tuple[int, int]:
    dialect, column = layout.dialect, layout.columns.label or 0
    cells = _raw_cells(row, dialect)
    start = sum(len(cell) + 1 for cell in cells[:column])
    end = start + len(cells[column]) if column < len(cells) else start
    if layout.takes_rest:
        end = len(row.removesuffix(layout.padding))
    if dialect.separator == " " and not dialect.quoting:
        start = len(row) - len(dialect.cells(row)[-1])
    if dialect.spaced and row.startswith(" ", start):
        start += 1
    return start, end


def _label_of(row: str, layout: ListLayout) -> str:
    start, end = _label_span(row, layout)
    return row[start:end]


def _with_label(row: str, cell: str, layout: ListLayout) -> str:
    start, end = _label_span(row, layout)
    return row[:start] + cell + row[end:]


def _all_quoted(lines: list[str], dialect: Dialect) -> list[str]:
    def quoted_row(row: str) -> str:
        return dialect.separator.join(map(quoted, dialect.likely_cells(row)))

    return [quoted_row(without_end(line)) + end_of(line) if line.strip() else line for line in lines]

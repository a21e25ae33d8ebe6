"""Detecting how a label list is laid out. All guesses about a list are made here, before any row is parsed."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.formats import LABELS_FILE
from glyphsmith.formats.columns import Columns, choose_columns, find_box_columns, is_known_name
from glyphsmith.formats.context import Context
from glyphsmith.formats.foreign import row_of_boxes
from glyphsmith.formats.image_paths import IMAGE_SUFFIX, PathRule, looks_like_image, path_rule_for

LINES_JUDGED = 100

_SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}
# The value of `label_column` for all of a line after its first separator.
_REST = "rest"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_NAME_TAB_TEXT = re.compile(rf'[^\t,;|"]+{IMAGE_SUFFIX}\t[^\t]*')
_NAME_THEN_SPACE = re.compile(rf"\s*+(.+?{IMAGE_SUFFIX}) (.*)")
# ICDAR's form escapes a quotation mark with a backslash, or not at all.
_ICDAR_LINE = re.compile(rf'([^,"]+{IMAGE_SUFFIX}), "(.*)"\s*')
# A title does not start with the name of a file.
_STARTS_WITH_FILE = re.compile(rf'"?(\S+{IMAGE_SUFFIX}\b|[^\s,;|]*[^\s,;|.]\.[A-Za-z][A-Za-z0-9]{{0,4}}"?[\t,;|])')
# What programs call columns that have no names: 0, Column1, Unnamed: 0.
_NUMBERED_COLUMN = re.compile(r"(?i)\s*[^\W\d]*:?[ _]?[0-9]\s*")

# A line's number in its file, and its text.
Line = tuple[int, str]


@dataclass(frozen=True)
class Dialect:
    """How a line falls into cells."""

    separator: str
    quoting: bool
    # A space follows each separator, and is no part of the cell.
    spaced: bool = False

    @property
    def name(self) -> str:
        return next(name for name, separator in _SEPARATORS.items() if separator == self.separator)

    def cells(self, line: str) -> list[str]:
        """Raises `csv.Error` for a quotation mark that is not closed."""
        if self.spaced and self.quoting and (icdar := _ICDAR_LINE.fullmatch(line)):
            name, text = icdar.groups()
            if "\\" not in text and _QUOTED.fullmatch(f'"{text}"'):
                return [name, text.replace('""', '"')]
            return [name, re.sub(r'\\(["\\])', r"\1", text)]
        # Only quotation marks make a cell run over several lines.
        if (self.quoting or (self.separator == "\t" and "\n" in line)) and '"' in line:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=self.spaced, strict=True))
        if self.separator == " ":
            named = _NAME_THEN_SPACE.fullmatch(line)
            return list(named.groups()) if named else line.split(" ", 1)
        cells = line.split(self.separator)
        return [cell.removeprefix(" ") for cell in cells] if self.spaced else cells

    def likely_cells(self, line: str) -> list[str]:
        """Also where a quotation mark is out of place."""
        try:
            return self.cells(line)
        except csv.Error:
            return replace(self, quoting=False).cells(line)

    def rest(self, line: str) -> str:
        """All that follows the first cell."""
        rest = line.partition(self.separator)[2]
        return rest.removeprefix(" ") if self.spaced else rest


@dataclass(frozen=True)
class ListLayout:
    dialect: Dialect
    header: list[str]
    columns: Columns
    find_image: PathRule
    # The label is all that follows the name. People and scripts often leave it unquoted, so `1,50` looks like two.
    takes_rest: bool
    # The separators that end every row, as a spreadsheet writes its empty columns.
    padding: str


def detect_layout(
    file: Path, lines: list[Line], context: Context, known: Dialect | None = None
) -> tuple[ListLayout, list[Line]] | None:
    """The layout and the rows that it applies to, or None where there is no row."""
    settings, texts = context.settings, [line for _, line in lines]
    header: list[str] = []
    if _is_standard(file, texts, settings):
        dialect = _dialect_with("\t", texts, settings.quoting)
        rows, columns = _joined(lines, dialect), Columns(["", ""], image=0, label=1)
    else:
        beside = PathRule(str(settings.images or file.parent))
        dialect = known or _best_dialect(texts, beside, settings)
        header, rows = _split_off_header(file, _joined(lines, dialect), dialect, beside, context)
        if not rows:
            return None
        if not header and settings.label_column is None and file.name != LABELS_FILE:
            _refuse_bare_boxes(file, rows, dialect, context)
        columns = _columns(file, header, rows, dialect, context)
        context.layouts.append(str(columns) if known else f"{dialect.name}-separated, {columns}")
    if not dialect.quoting and settings.quoting is None:
        _note_kept_quotes(file, rows, dialect, context)
    some_names = list(_names(rows[:: max(1, len(rows) // LINES_JUDGED)], dialect, columns.image))
    find_image = path_rule_for(file, some_names, context).knowing(_names(rows, dialect, columns.image))
    wants_rest = settings.label_column == _REST
    takes_rest = wants_rest or (len(columns.names) == 2 and columns.image == 0 and dialect.separator != "\t")
    padding = _padding(file, header, rows, dialect.separator, context) if takes_rest and not wants_rest else ""
    return ListLayout(dialect, header, columns, find_image, takes_rest, padding), rows


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def is_from_spreadsheet(cells: Iterable[str]) -> bool:
    """Whether every quotation mark is in a quoted cell, and some are doubled there."""
    marked = [cell for cell in cells if '"' in cell]
    return all(map(_QUOTED.fullmatch, marked)) and any('""' in cell[1:-1] for cell in marked)


def _is_standard(file: Path, lines: list[str], settings: DataSettings) -> bool:
    """A labels.tsv that starts as documented, with a name, a tab and a text on each line, leaves little to guess."""
    choices = (settings.separator, settings.image_column, settings.label_column, settings.group_column)
    if file.name != LABELS_FILE or any(choice is not None for choice in choices):
        return False
    return all(map(_NAME_TAB_TEXT.fullmatch, lines[:LINES_JUDGED]))


def _best_dialect(lines: list[str], beside: PathRule, settings: DataSettings) -> Dialect:
    """The separator that leaves the most cells naming an image: first one that exists, then any."""
    judged = lines[:LINES_JUDGED]

    def merit(dialect: Dialect) -> tuple[int, int, bool]:
        rows = [cells for cells in map(dialect.likely_cells, judged) if len(cells) > 1]
        names = [name for cells in rows if (name := next(filter(looks_like_image, cells), None))]
        # A name that holds another separator is likely two cells.
        clean = sum(not re.search("[,;|]", name) for name in names)
        return beside.found(names), clean, 2 * len(rows) > len(judged)

    separators = [_SEPARATORS[settings.separator]] if settings.separator else _SEPARATORS.values()
    return max((_dialect_with(separator, lines, settings.quoting) for separator in separators), key=merit)


def _dialect_with(separator: str, lines: list[str], quoting: bool | None) -> Dialect:
    naming = [line for line in lines[:200] if re.search(IMAGE_SUFFIX, line) and separator in line]
    following = {line.partition(separator)[2][:1] for line in naming}
    spaced = separator in ",;|" and following - {'"'} == {" "}
    if quoting is None:
        # Tab and space lists are mostly written by scripts, which quote nothing, and labels do hold quotation marks.
        names_are_quoted = bool(naming) and all(re.search(rf'{IMAGE_SUFFIX}"', line) for line in naming)
        cells = (cell for line in lines if '"' in line for cell in line.split(separator))
        quoting = separator in ",;|" or names_are_quoted or (separator == "\t" and is_from_spreadsheet(cells))
    return Dialect(separator, quoting, spaced)


def _joined(lines: list[Line], dialect: Dialect) -> list[Line]:
    """A quoted cell may run over several lines, though never so far that the row would name two images."""
    rows, end = [], 0
    for index, row in enumerate(lines):
        if index < end:
            continue
        number, line = row
        # Also without quoting: the halves of such a cell must not pass for a label and a stray line.
        if '"' in line and line.count('"') % 2 and (dialect.quoting or f'{dialect.separator}"' in line):
            for last, (_, following) in enumerate(lines[index + 1 : index + LINES_JUDGED], index + 1):
                if re.search(IMAGE_SUFFIX, following) and re.search(IMAGE_SUFFIX, line):
                    break
                if following.count('"') % 2:
                    end = last + 1
                    row = number, "\n".join(text for _, text in lines[index:end])
                    break
        rows.append(row)
    return rows


def _split_off_header(
    file: Path, lines: list[Line], dialect: Dialect, beside: PathRule, context: Context
) -> tuple[list[str], list[Line]]:
    """The rows start at the first line that names a file. Above it there may be a title and a header."""
    top = [dialect.likely_cells(line) for _, line in lines[:LINES_JUDGED]]
    after_known_names = next((index for index, cells in enumerate(top, 1) if sum(map(is_known_name, cells)) >= 2), None)
    first_image = next((index for index, cells in enumerate(top) if any(map(looks_like_image, cells))), None)
    start = min((index for index in (after_known_names, first_image) if index is not None), default=0)
    # A line above is a row too if its name lacks an extension or has a slip, or if its separator does.
    for index in range(start):
        if _STARTS_WITH_FILE.match(lines[index][1]) or any(map(beside.finds_image, top[index])):
            start = index
            break
    has_known_header = start == after_known_names
    while start and not has_known_header and _is_like_row(top[start - 1], top[start]):
        start -= 1
    if start == 0:
        return [], lines
    has_header = has_known_header or sum(map(bool, top[start - 1])) >= 2
    is_sure = has_header and (any(map(is_known_name, top[start - 1])) or find_box_columns(top[start - 1]))
    # A header that was typed by hand may have another separator than the rows.
    is_sure = is_sure or all(map(is_known_name, re.split("[\t,;|]", lines[start - 1][1])))
    if guessed := lines[: start - 1 if is_sure else start]:
        words = " ".join(filter(None, top[0]))[:60]
        context.note(
            f"Taken for a title or a header, from line {guessed[0][0]} of {file} to line {guessed[-1][0]}: {words}"
        )
    return top[start - 1] if has_header else [], lines[start:]


def _is_like_row(cells: list[str], following: list[str]) -> bool:
    """Rather than a header, which has words where the rows have a file's name and its text."""
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) < 2 or len(cells) != len(following) or any(map(is_known_name, cells)) or find_box_columns(cells):
        return False
    if all(map(_NUMBERED_COLUMN.fullmatch, filled)):
        return False
    image = next((index for index, cell in enumerate(following) if looks_like_image(cell)), 0)
    return bool(re.search(r"[0-9/\\]|\.\w", cells[image]) or (len(filled) == 2 and re.search(r"\d", "".join(filled))))


def _refuse_bare_boxes(file: Path, rows: list[Line], dialect: Dialect, context: Context) -> None:
    judged = [dialect.likely_cells(line) for _, line in rows[:LINES_JUDGED]]
    find_image = path_rule_for(file, [cells[0] for cells in judged], replace(context, notes=[]))
    if example := row_of_boxes([(find_image(cells[0]), " ".join(cells[1:])) for cells in judged]):
        raise RefusedError(
            f"The rows of {file} seem to hold boxes, as in `{example}`, and no header says what the numbers are. "
            "Give each number a column, and add a header such as file,xmin,ymin,xmax,ymax,text. "
            f"If the numbers are the texts, give --set label_column={_REST}."
        )


def _columns(file: Path, header: list[str], rows: list[Line], dialect: Dialect, context: Context) -> Columns:
    settings, box = context.settings, find_box_columns(header)
    if settings.label_column == _REST:
        return Columns(["", ""], image=0, label=1, box=box)
    judged = [dialect.likely_cells(line) for _, line in rows[:LINES_JUDGED]]
    widths = [max((index for index, cell in enumerate(cells, 1) if cell), default=0) for cells in judged]
    if header:
        names = header
    elif dialect.separator != "\t" and 2 in widths:
        # Where any line gets by with two columns, the further commas of the others are likely in their labels.
        names = ["", ""]
    else:
        names = [""] * max(2, Counter(widths).most_common(1)[0][0])
    while len(names) > max(2, *widths) and not names[-1]:
        names = names[:-1]
    images = Counter(
        index for cells in judged for index, cell in enumerate(cells[: len(names)]) if looks_like_image(cell)
    )
    image = max(sorted(images), key=images.__getitem__, default=None if header else 0)
    filled = {index for cells in (names, *judged) for index, cell in enumerate(cells) if cell.strip()}
    blank = [index for index in range(len(names)) if index not in filled]
    try:
        return choose_columns(names, image, box, settings, file, context.whole, blank)
    except RefusedError as error:
        if header or image != 0:
            raise
        raise RefusedError(f"{error} For all that follows the file name, give --set label_column={_REST}.") from None


def _names(rows: list[Line], dialect: Dialect, column: int) -> Iterator[str]:
    for _, line in rows:
        if len(cells := dialect.likely_cells(line)) > column:
            yield cells[column]


def _padding(file: Path, header: list[str], rows: list[Line], separator: str, context: Context) -> str:
    """Separators that end only some rows are text."""
    if separator == " ":
        return ""
    # The first separator of a row with an empty label is no padding.
    rests = (line.partition(separator)[2] for _, line in rows)
    padding = separator * min(len(rest) - len(rest.rstrip(separator)) for rest in rests)
    if not padding or len(header) > 2:
        return padding
    if len(rows) == 1:
        return ""
    context.note(
        f"Every row of {file} ends in `{separator}`, which is taken for an empty column. "
        f"If it belongs to the labels, give --set label_column={_REST}."
    )
    return padding


def _note_kept_quotes(file: Path, rows: Sequence[Line], dialect: Dialect, context: Context) -> None:
    marked = (cell for _, line in rows if '"' in line for cell in dialect.cells(line) if '"' in cell)
    cells = list(islice(marked, LINES_JUDGED))
    if cells and all(map(_QUOTED.fullmatch, cells)):
        context.note(
            f"Quotation marks in {file} are kept as part of the label, as in {cells[0][:60]}. "
            "If a spreadsheet added them, give --set quoting=true."
        )

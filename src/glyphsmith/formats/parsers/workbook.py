"""Excel and OpenDocument workbooks. Each sheet that names images is a list, whose cells read as they are shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from glyphsmith.core.errors import RefusedError
from glyphsmith.document.page import Page, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers import lists
from glyphsmith.formats.parsers.list_layout import LINES_JUDGED, Dialect, Line, detect_layout, quoted
from glyphsmith.formats.parsers.shown_cells import UNCLEAR, Place, Shown, shown_cells
from glyphsmith.formats.regions import with_facts, with_text
from glyphsmith.formats.splits import split_of

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

_AS_TEXT = "Give its column the format Text, and type it again."


@dataclass(frozen=True)
class _Sheet:
    name: str
    # As those of a list with tabs, in which every cell is quoted.
    lines: list[Line]
    # The cells that are stored as numbers, and those whose look is unknown, with what they hold.
    numbers: set[Place]
    unclear: dict[Place, str]
    # The columns that hold anything.
    columns: set[int]


def recognises(file: Path, head: bytes) -> bool:
    try:
        return file.suffix.lower() in SUFFIXES and bool(_sheets_of_labels(file))
    except RefusedError:
        return False


def refuse(file: Path) -> NoReturn:
    """One that is not recognised, with the reason."""
    _sheets_of_labels(file)
    raise RefusedError(
        f"No sheet of the workbook {file} names images. Give it a column of file names, and one of texts."
    )


def read(file: Path, context: Context) -> Iterator[Row]:
    sheets = _sheets_of_labels(file) or _sheets(file, file.stat().st_mtime_ns)[:1]
    _sheets.cache_clear()
    if not (tables := [sheet for sheet in sheets if len(sheet.columns) > 1]) and sheets:
        raise RefusedError(f"The sheet {sheets[0].name} of {file} has only one column. Put the texts beside the names.")
    if others := [sheet.name for sheet in sheets if len(sheet.columns) == 1]:
        context.note(f"Passed over the sheets of {file} that have only one column: {', '.join(others)}.")
    sheets = tables
    if len({split_of(sheet.name) for sheet in sheets} - {None}) > 1:
        names = ", ".join(sheet.name for sheet in sheets)
        raise RefusedError(f"{file} holds several splits, as the sheets {names}. Save each as a file of its own.")
    if len(sheets) > 1:
        context.note(f"The sheets of {file} are taken together: {', '.join(sheet.name for sheet in sheets)}.")
    for sheet in sheets:
        yield from _rows(sheet, file, context)


def _rows(sheet: _Sheet, file: Path, context: Context) -> Iterator[Row]:
    if not (detected := detect_layout(file, sheet.lines, context, Dialect("\t", quoting=True))):
        return
    layout, rows = detected
    column = -1 if layout.columns.label is None else layout.columns.label
    for row in lists.parse(rows, layout, set(), str(file), context):
        if isinstance(row, Page) and (held := sheet.unclear.get((row.line or 0, column))):
            fault = f"{row.name}: its label in the sheet {sheet.name} is {held}. {_AS_TEXT}"
            row.regions = [with_facts(with_text(region, None), fault=fault) for region in row.regions]
        yield row
    if numbers := sum((number, column) in sheet.numbers for number, _ in rows):
        context.note(
            f"Labels that {file} stores as numbers, which are read as the sheet shows them: {numbers:,}. "
            "If it has dropped zeros that you typed, give their column the format Text, and type them again."
        )


def _sheets_of_labels(file: Path) -> list[_Sheet]:
    def text_of(sheet: _Sheet) -> str:
        return "\n".join(line.replace('"', "").strip("\t") for _, line in sheet.lines[:LINES_JUDGED])

    return [sheet for sheet in _sheets(file, file.stat().st_mtime_ns) if lists.names_images(file, text_of(sheet))]


@lru_cache(maxsize=1)
def _sheets(file: Path, changed: int) -> list[_Sheet]:
    """The visible ones that are not empty."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        # This comes first, since it refuses a sheet that would take all memory.
        shown = shown_cells(file)
        # By content, since the name may say .xls for any of them.
        with file.open("rb") as content, CalamineWorkbook.from_filelike(content) as book:
            sheets = [
                _sheet(book, about.name, None if shown is None else shown.get(about.name, Shown({}, {})))
                for about in book.sheets_metadata
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
            ]
    except (CalamineError, ValueError, OSError) as error:
        raise RefusedError(
            f"The workbook {file} cannot be read ({error}). It may have a password, or be damaged. "
            "Save it again as .xlsx with no password, or as CSV."
        ) from None
    return [sheet for sheet in sheets if sheet.lines]


def _sheet(book: Any, name: str, shown: Shown | None) -> _Sheet:
    merged = shown.merged if shown else None
    cells = book.get_sheet_by_name(name, load_merged_cells=merged is None)
    if merged is None:
        merged = {(top + 1, left): bottom + 1 for (top, left), (bottom, _) in cells.merged_cell_ranges}
    sheet, rows = _Sheet(name, [], set(), {}, set()), cells.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell that is merged over several rows holds for each. For a column, this has the first and the last of them.
    spans: dict[int, tuple[int, int]] = {}
    for number, values in enumerate(rows, 1):
        texts, has_own = [], False
        for column in range(len(values)):
            if (number, column) in merged:
                spans[column] = number, merged[number, column]
            first, last = spans.get(column, (0, 0))
            row = first if number <= last else number
            value = rows[row - 1][column]
            text, unclear = _text_of(value, shown.texts.get((row, column), "") if shown else None)
            texts.append(text)
            if unclear:
                sheet.unclear[number, column] = unclear
            elif isinstance(value, int | float):
                sheet.numbers.add((number, column))
            if text.strip() or unclear:
                sheet.columns.add(column)
                has_own = has_own or row == number
        if has_own and any(map(str.strip, texts)):
            sheet.lines.append((number, "\t".join(map(quoted, texts))))
    return sheet


def _text_of(value: Any, look: str | None) -> tuple[str, str | None]:
    """With what it is, if that may not be what the sheet shows. `look` is None where the file does not tell."""
    if isinstance(value, str):
        return value, "a formula that has never been worked out" if look == UNCLEAR else None
    if hasattr(value, "type"):
        return "", f"the error {value.value}"
    if look and look != UNCLEAR:
        return look, None
    if isinstance(value, bool):
        return str(value).upper(), None
    if not isinstance(value, int | float):
        return str(value), "a date or a time, which each computer shows in its own way"
    text = format(Decimal(f"{value:.15g}"), "f")
    if abs(value) >= 10**15:
        return text, "a number with more digits than a spreadsheet keeps"
    if look is None:
        return text, "a number, whose leading zeros an .xls or .xlsb file does not tell as an .xlsx file does"
    return text, "a number in a format that each computer shows in its own way" if look else None

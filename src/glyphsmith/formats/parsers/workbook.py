"""Excel and OpenDocument workbooks. Each sheet that names images is a list, whose cells read as they are shown."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse

from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Page, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers import lists
from glyphsmith.formats.parsers.list_layout import LINES_JUDGED, Dialect, Line, detect_layout, quoted
from glyphsmith.formats.regions import with_facts, with_text
from glyphsmith.formats.splits import split_of

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

_AS_TEXT = "Give its column the format Text, and type it again."
# A cell's row from 1, and its column from 0.
_Place = tuple[int, int]
# In place of a cell's text, where that depends on the computer that shows it.
_UNCLEAR = "\0"
_MOST_BYTES, _MOST_CELLS = 500 << 20, 20_000_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ArithmeticError, RuntimeError, ValueError, OSError)
_BUILT_IN = {"0": "General", "1": "0", "2": "0.00", "49": "General"}
# Digits, a point, and characters that stand for themselves.
_PLAIN_PART = r'"[^"]*"|\\.|[-0#. +()]'


@dataclass(frozen=True)
class _Sheet:
    name: str
    # As those of a list with tabs, in which every cell is quoted.
    lines: list[Line]
    # The cells that are stored as numbers, and those whose look is unknown, with what they hold.
    numbers: set[_Place]
    unclear: dict[_Place, str]
    # The columns that hold anything.
    columns: set[int]


class _Shown(NamedTuple):
    """The `texts` of the cells that do not look like their plain values.

    `merged` has the last row of each cell that spans several. It is None where calamine tells that.
    """

    texts: dict[_Place, str]
    merged: dict[_Place, int] | None = None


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
    numbers = sum((number, column) in sheet.numbers for number, _ in rows)
    for row in lists.parse(rows, layout, set(), str(file), context):
        if isinstance(row, Page) and (held := sheet.unclear.get((row.line or 0, column))):
            fault = f"{row.name}: its label in the sheet {sheet.name} is {held}. {_AS_TEXT}"
            row.regions = [with_facts(with_text(region, None), fault=fault) for region in row.regions]
        yield row
    if numbers:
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
        shown = _shown_cells(file)
        # By content, since the name may say .xls for any of them.
        with file.open("rb") as content, CalamineWorkbook.from_filelike(content) as book:
            sheets = [
                _sheet(book, about.name, None if shown is None else shown.get(about.name, _Shown({}, {})))
                for about in book.sheets_metadata
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
            ]
    except (CalamineError, *_DAMAGE) as error:
        raise RefusedError(
            f"The workbook {file} cannot be read ({error}). It may have a password, or be damaged. "
            "Save it again as .xlsx with no password, or as CSV."
        ) from None
    return [sheet for sheet in sheets if sheet.lines]


def _sheet(book: Any, name: str, shown: _Shown | None) -> _Sheet:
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
        return value, "a formula that has never been worked out" if look == _UNCLEAR else None
    if hasattr(value, "type"):
        return "", f"the error {value.value}"
    if look and look != _UNCLEAR:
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


def _shown_cells(file: Path) -> dict[str, _Shown] | None:
    """calamine gives only values, so 00123 would come as 123. By sheet, and None for Excel's binary formats."""
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as book:
        if sum(part.file_size for part in book.infolist()) > _MOST_BYTES:
            raise RefusedError(f"{file} unpacks to more than {_MOST_BYTES >> 20} MB. Save its labels as CSV.")
        if "content.xml" in book.namelist():
            return dict(_in_open_document(book))
        return dict(_in_excel(book)) if "xl/workbook.xml" in book.namelist() else None


def _elements(book: zipfile.ZipFile, part: str, *tags: str) -> Iterator[Element]:
    """Without namespaces. Each is emptied after its turn."""
    with book.open(part) as content:
        for _, element in iterparse(content):
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
            if element.tag in tags:
                yield element
                element.clear()


def _refuse_vast(book: zipfile.ZipFile, rows: int, columns: int) -> None:
    if rows * columns > _MOST_CELLS:
        raise RefusedError(
            f"A sheet of {book.filename} reaches over {rows:,} rows and {columns:,} columns, and the limit is "
            f"{_MOST_CELLS:,} cells. Clear the cells that lie far from the labels, or save those as CSV."
        )


def _in_open_document(book: zipfile.ZipFile) -> Iterator[tuple[str, _Shown]]:
    """It stores what each cell shows."""
    shown: dict[_Place, str] = {}
    merged: dict[_Place, int] = {}
    rows = width = 0
    for element in _elements(book, "content.xml", "table-row", "table"):
        if element.tag == "table":
            yield element.get("name", ""), _Shown(shown, merged)
            shown, merged, rows, width = {}, {}, 0, 0
            continue
        first, rows, column = rows + 1, rows + int(element.get("number-rows-repeated", 1)), 0
        for cell in element:
            start, column = column, column + int(cell.get("number-columns-repeated", 1))
            if kind := cell.get("value-type"):
                _refuse_vast(book, rows, width := max(width, column))
            if (height := int(cell.get("number-rows-spanned", 1))) > 1:
                merged[first, start] = first + height - 1
            if kind not in (None, "string"):
                text = "".join(text for paragraph in cell.findall("p") for text in paragraph.itertext())
                # Nobody typed 1.23457E+18.
                text = _UNCLEAR if re.search(r"[0-9]E[-+][0-9]", text) else text
                shown |= {(row, at): text for row in range(first, rows + 1) for at in range(start, column)}


def _in_excel(book: zipfile.ZipFile) -> Iterator[tuple[str, _Shown]]:
    codes, styles = dict(_BUILT_IN), ["General"]
    if "xl/styles.xml" in book.namelist():
        for element in _elements(book, "xl/styles.xml", "numFmts", "cellXfs"):
            if element.tag == "numFmts":
                codes |= {code.attrib["numFmtId"]: code.attrib["formatCode"] for code in element}
            else:
                styles = [codes.get(style.get("numFmtId", "0"), _UNCLEAR) for style in element] or styles
    links = _elements(book, "xl/_rels/workbook.xml.rels", "Relationship")
    parts = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    for sheet in _elements(book, "xl/workbook.xml", "sheet"):
        part = parts[sheet.attrib["id"]]
        texts = _in_sheet(book, part[1:] if part.startswith("/") else f"xl/{part}", styles)
        yield sheet.attrib["name"], _Shown(dict(texts))


def _in_sheet(book: zipfile.ZipFile, part: str, styles: list[str]) -> Iterator[tuple[_Place, str]]:
    row = width = 0
    for element in _elements(book, part, "row"):
        row, column = int(element.get("r", row + 1)), -1
        for cell in element.iterfind("c"):
            letters = cell.get("r", "").rstrip("0123456789")[:4].upper()
            column = sum((ord(c) - 64) * 26**at for at, c in enumerate(letters[::-1])) - 1 if letters else column + 1
            if len(cell):
                _refuse_vast(book, row, width := max(width, column + 1))
            if cell.get("t", "n") != "n":
                continue
            if not (value := cell.findtext("v")):
                if cell.find("f") is not None:
                    yield (row, column), _UNCLEAR
            elif (code := styles[int(cell.get("s") or 0)]).lower() not in ("general", "@"):
                yield (row, column), _formatted(Decimal(value), code)


def _formatted(value: Decimal, code: str) -> str:
    """Only codes that look the same everywhere, such as 00000, 0.00 and "SN-"000-000."""
    # There may be a section each for positive numbers, negative ones and zero.
    sections = code.split(";")
    positive, negative, zero = [*sections, *["-" + sections[0], sections[0]][len(sections) - 1 :]][:3]
    code, value = negative if value < 0 else positive if value else zero, abs(value)
    # Neither a colour, a language nor room for a bracket is a character.
    code = re.sub(r'("[^"]*"|\\.)|_.|\[([A-Za-z]+|\$-[0-9A-F]{3,4})\]', r"\1", code)
    if not re.fullmatch(f"({_PLAIN_PART})+", code) or value >= 10**15:
        return _UNCLEAR
    parts = re.findall(_PLAIN_PART, code)
    point = parts.index(".") if "." in parts else len(parts)
    if parts.count(".") > 1 or "#" in parts[point:] or not {"0", "#"} & set(parts[:point]):
        return _UNCLEAR
    rounded = value.quantize(Decimal(1).scaleb(-min(12, parts[point:].count("0"))), ROUND_HALF_UP)
    whole, _, fraction = f"{rounded:f}".partition(".")
    digits, decimals = list(whole.lstrip("0")), iter(fraction)
    first = min(at for at, part in enumerate(parts) if part in ("0", "#"))
    shown = [part[1:-1] if part[0] == '"' else part[-1] for part in parts]
    for at in reversed(range(point)):
        if parts[at] in ("0", "#"):
            # The first place takes all the digits that are left.
            digit = "".join(digits) if at == first else digits.pop() if digits else ""
            shown[at] = digit or parts[at].strip("#")
    return "".join(next(decimals, "0") if at > point and parts[at] == "0" else text for at, text in enumerate(shown))

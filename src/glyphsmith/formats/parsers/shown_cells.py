"""How a workbook shows its numbers. calamine gives only their values, so 00123 would come as 123."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse

from glyphsmith.core.errors import RefusedError

# A cell's row from 1, and its column from 0.
Place = tuple[int, int]
# In place of a cell's text, where that depends on the computer that shows it.
UNCLEAR = "\0"
MOST_BYTES, MOST_CELLS = 500 << 20, 20_000_000

_BUILT_IN = {"0": "General", "1": "0", "2": "0.00", "49": "General"}
# Digits, a point, and characters that stand for themselves.
_PLAIN_PART = r'"[^"]*"|\\.|[-0#. +()]'


class Shown(NamedTuple):
    """The `texts` of the cells that do not look like their plain values.

    `merged` has the last row of each cell that spans several. It is None where calamine tells that.
    """

    texts: dict[Place, str]
    merged: dict[Place, int] | None = None


def shown_cells(file: Path) -> dict[str, Shown] | None:
    """For each sheet. None for Excel's binary formats.

    Raises `ValueError` for a damaged file.
    """
    if not zipfile.is_zipfile(file):
        return None
    try:
        with zipfile.ZipFile(file) as book:
            if sum(part.file_size for part in book.infolist()) > MOST_BYTES:
                raise RefusedError(f"{file} unpacks to more than {MOST_BYTES >> 20} MB. Save its labels as CSV.")
            if "content.xml" in book.namelist():
                return dict(_in_open_document(book))
            return dict(_in_excel(book)) if "xl/workbook.xml" in book.namelist() else None
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ArithmeticError, RuntimeError) as error:
        raise ValueError(error) from None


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
    if rows * columns > MOST_CELLS:
        raise RefusedError(
            f"A sheet of {book.filename} reaches over {rows:,} rows and {columns:,} columns, and the limit is "
            f"{MOST_CELLS:,} cells. Clear the cells that lie far from the labels, or save those as CSV."
        )


def _in_open_document(book: zipfile.ZipFile) -> Iterator[tuple[str, Shown]]:
    """It stores what each cell shows."""
    shown: dict[Place, str] = {}
    merged: dict[Place, int] = {}
    rows = width = 0
    for element in _elements(book, "content.xml", "table-row", "table"):
        if element.tag == "table":
            yield element.get("name", ""), Shown(shown, merged)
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
                text = UNCLEAR if re.search(r"[0-9]E[-+][0-9]", text) else text
                shown |= {(row, at): text for row in range(first, rows + 1) for at in range(start, column)}


def _in_excel(book: zipfile.ZipFile) -> Iterator[tuple[str, Shown]]:
    codes, styles = dict(_BUILT_IN), ["General"]
    if "xl/styles.xml" in book.namelist():
        for element in _elements(book, "xl/styles.xml", "numFmts", "cellXfs"):
            if element.tag == "numFmts":
                codes |= {code.attrib["numFmtId"]: code.attrib["formatCode"] for code in element}
            else:
                styles = [codes.get(style.get("numFmtId", "0"), UNCLEAR) for style in element] or styles
    links = _elements(book, "xl/_rels/workbook.xml.rels", "Relationship")
    parts = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    for sheet in _elements(book, "xl/workbook.xml", "sheet"):
        part = parts[sheet.attrib["id"]]
        texts = _in_sheet(book, part[1:] if part.startswith("/") else f"xl/{part}", styles)
        yield sheet.attrib["name"], Shown(dict(texts))


def _in_sheet(book: zipfile.ZipFile, part: str, styles: list[str]) -> Iterator[tuple[Place, str]]:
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
                    yield (row, column), UNCLEAR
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
        return UNCLEAR
    parts = re.findall(_PLAIN_PART, code)
    point = parts.index(".") if "." in parts else len(parts)
    if parts.count(".") > 1 or "#" in parts[point:] or not {"0", "#"} & set(parts[:point]):
        return UNCLEAR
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

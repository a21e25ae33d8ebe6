"""Splitting the lines of a label list into cells, as the program that saved it meant them."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from glyphsmith.data.locating import IMAGE_SUFFIX

SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# ICDAR's form escapes a quotation mark with a backslash, or not at all.
_ICDAR_LINE = re.compile(rf'([^,"]+{IMAGE_SUFFIX}), "(.*)"\s*')
_NAME_THEN_SPACE = re.compile(rf"\s*+(.+?{IMAGE_SUFFIX}) (.*)")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: bool
    # A space follows each separator, and is no part of the cell.
    spaced: bool = False

    def cells(self, line: str) -> list[str]:
        """Raises `csv.Error` for a quotation mark that is not closed."""
        if self.spaced and self.quoting and (icdar := _ICDAR_LINE.fullmatch(line)):
            is_doubled = "\\" not in icdar[2] and _QUOTED.fullmatch(f'"{icdar[2]}"')
            return [icdar[1], icdar[2].replace('""', '"') if is_doubled else re.sub(r'\\(["\\])', r"\1", icdar[2])]
        if self.quoting and '"' in line:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=self.spaced, strict=True))
        if self.separator == " ":
            return list(named.groups()) if (named := _NAME_THEN_SPACE.fullmatch(line)) else line.split(" ", 1)
        cells = line.split(self.separator)
        return [cell.removeprefix(" ") for cell in cells] if self.spaced else cells

    def rest(self, line: str) -> str:
        """All that follows the first cell."""
        return line.partition(self.separator)[2].removeprefix(" " * self.spaced)


def dialect_of(lines: Sequence[str], separator: str, quoting: bool | None) -> Dialect:
    listing = [line for line in lines[:200] if re.search(IMAGE_SUFFIX, line) and separator in line]
    following = {line.partition(separator)[2][:1] for line in listing}
    spaced = separator in ",;|" and following - {'"'} == {" "}
    if quoting is None:
        # Tab and space lists are mostly written by scripts, which quote nothing, and labels do hold quotation marks.
        names_are_quoted = bool(listing) and all(re.search(rf'{IMAGE_SUFFIX}"', line) for line in listing)
        cells = (cell for line in lines if '"' in line for cell in line.split(separator))
        quoting = separator in ",;|" or names_are_quoted or (separator == "\t" and is_from_spreadsheet(cells))
    return Dialect(separator, quoting, spaced)


def is_wrapped(cell: str) -> bool:
    return bool(_QUOTED.fullmatch(cell))


def is_from_spreadsheet(cells: Iterable[str]) -> bool:
    """Whether every quotation mark is in a quoted cell, and some are doubled there."""
    marked = [cell for cell in cells if '"' in cell]
    return all(map(is_wrapped, marked)) and any('""' in cell[1:-1] for cell in marked)

"""Label lists: on each line an image's name and its text, with any separator, and perhaps a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from glyphsmith.data.columns import Columns, choose_columns, is_known_name
from glyphsmith.data.delimited import SEPARATORS, Dialect, dialect_of, is_wrapped
from glyphsmith.data.formats.beside_images import MJSYNTH_NAME
from glyphsmith.data.locating import IMAGE_SUFFIX, Locator, locator_for, looks_like_image
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.errors import RefusedError
from glyphsmith.files import glimpse, lines_of, read_text

OWN_NAME = "labels.tsv"
# The value of `label_column` for all of a line after its first separator.
_REST = "rest"
_LINES_JUDGED = 100
_CORNERS = re.compile(rf"{IMAGE_SUFFIX}(, ?-?[0-9]+){{8}}\s*$", re.M)

_Line = tuple[int, str]


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() not in (".txt", ".tsv", ".csv", ".tab", ".lst", ".list"):
        return False
    text = glimpse(head)
    lines = [line for line in lines_of(text) if line.strip()]
    naming = sum(bool(re.search(rf"{IMAGE_SUFFIX}\b", line)) for line in lines)
    has_header = any(sum(map(is_known_name, re.split("[\t,;|]", line))) >= 2 for line in lines[:5])
    # ICDAR ships each word's corners in a file beside its labels, and a read-me may mention an image.
    return file.name == OWN_NAME or ((has_header or 4 * naming > len(lines)) and not _CORNERS.search(text))


def read(file: Path, context: Context) -> Iterator[Row]:
    return rows_of(read_text(file, context.settings.encoding, option="encoding"), file, context)


def rows_of(text: str, file: Path, context: Context) -> Iterator[Row]:
    texts = lines_of(text)
    lines = [(number, line) for number, line in enumerate(texts, 1) if line.strip(' \t,;|"\x1a')]
    if not lines:
        return
    dialect = _best_dialect(file, [line for _, line in lines], context)
    header, lines = _split_off_header(file, list(_joined(lines, dialect)), dialect, context)
    if not lines:
        return
    judged = [_cells(line, dialect) for _, line in lines[:_LINES_JUDGED]]
    if _is_mjsynth(judged) and context.settings.label_column is None:
        context.notes.append(f"{file} is an MJSynth list, so each label is taken from its file's name.")
        yield from _mjsynth_rows(file, lines, dialect, _locator(file, lines, dialect, 0, context))
        return
    columns, width = _columns(file, header, judged, dialect, context)
    if not dialect.quoting and context.settings.quoting is None:
        _note_kept_quotes(file, lines, dialect, context)
    locate, listed_in = _locator(file, lines, dialect, columns.image, context), str(file)
    # People and scripts often leave a last column unquoted, so that `1,50` looks like two.
    takes_rest = width == 2 and columns.image == 0 and (dialect.separator != "\t" or _wants_rest(context))
    needed = max(columns.image, columns.label, columns.group or 0)
    for number, line in lines:
        try:
            cells = dialect.cells(line)
        except csv.Error:
            yield Problem(
                listed_in, number, "a quotation mark is out of place. Double it, or give --set quoting=false."
            )
            continue
        if len(cells) <= needed:
            name = next(name for name, char in SEPARATORS.items() if char == dialect.separator)
            cause = f"the line has no {name}" if len(cells) == 1 else f"the line has only {len(cells)} columns"
            yield Problem(listed_in, number, f"{cause}. Give it a file name and a text, as on the other lines.")
            continue
        if cells == header:
            continue
        image, has_extra = locate(cells[columns.image]), any(cells[width:])
        label = dialect.rest(line) if has_extra and takes_rest else cells[columns.label]
        group = None if columns.group is None else cells[columns.group].strip() or None
        sample = Sample(image.path, label, image, listed_in, number, group)
        if has_extra and not (takes_rest and not (dialect.quoting and line.startswith('"'))):
            yield sample.problem(f"the line has more than {width} columns. Remove the rest, or quote the text.")
        else:
            yield sample


def _wants_rest(context: Context) -> bool:
    return context.settings.label_column == _REST


def _cells(line: str, dialect: Dialect) -> list[str]:
    try:
        return dialect.cells(line)
    except csv.Error:
        return replace(dialect, quoting=False).cells(line)


def _best_dialect(file: Path, lines: Sequence[str], context: Context) -> Dialect:
    """The separator that leaves the most cells naming an image: first one that exists, then any."""
    settings, beside = context.settings, Locator(str(context.settings.images or file.parent))

    def merit(dialect: Dialect) -> tuple[int, int, int]:
        rows = [cells for line in lines[:_LINES_JUDGED] if len(cells := _cells(line, dialect)) > 1]
        names = [next(filter(looks_like_image, cells), "") for cells in rows]
        # A name that holds another separator is likely two cells.
        clean = sum(bool(name) and not re.search("[,;|]", name) for name in names)
        return beside.found([name for name in names if name]), clean, 2 * len(rows) > len(lines[:_LINES_JUDGED])

    separators = [SEPARATORS[settings.separator]] if settings.separator else list(SEPARATORS.values())
    return max((dialect_of(lines, separator, settings.quoting) for separator in separators), key=merit)


def _split_off_header(
    file: Path, lines: list[_Line], dialect: Dialect, context: Context
) -> tuple[list[str], list[_Line]]:
    """The rows start at the first line that names an image. Above it there may be a title and a header."""
    top = [_cells(line, dialect) for _, line in lines[:_LINES_JUDGED]]
    named = next((index + 1 for index, cells in enumerate(top) if sum(map(is_known_name, cells)) >= 2), 0)
    first = next((index for index, cells in enumerate(top) if any(map(looks_like_image, cells))), named)
    start = min(first, named) if named else first
    has_header = start > 0 and (start == named or sum(map(bool, top[start - 1])) >= 2)
    if skipped := lines[: start - (start == named > 0)]:
        number, line = skipped[0]
        context.notes.append(
            f"Taken for a title or a header, from line {number} of {file} to line {skipped[-1][0]}: {line[:60]}"
        )
    return top[start - 1] if has_header else [], lines[start:]


def _columns(
    file: Path, header: list[str], judged: list[list[str]], dialect: Dialect, context: Context
) -> tuple[Columns, int]:
    """The columns, and how many a row has."""
    settings = context.settings
    if _wants_rest(context):
        return Columns(0, 1, None), 2
    filled = [max((index + 1 for index, cell in enumerate(cells) if cell), default=0) for cells in judged]
    # Where any line gets by with two columns, the further commas of the others are likely in their labels.
    is_ragged = dialect.separator != "\t" and 2 in filled
    width = len(header) or max(2, 2 if is_ragged else Counter(filled).most_common(1)[0][0])
    names = header or [""] * width
    while len(names) > 2 and not names[-1] and len(names) > max(filled):
        names = names[:-1]
    looks = Counter(
        index for cells in judged for index, cell in enumerate(cells[: len(names)]) if looks_like_image(cell)
    )
    image = min(looks, key=lambda index: (-looks[index], index)) if looks else None if header else 0
    try:
        return choose_columns(names, image, settings, file), len(names)
    except RefusedError as error:
        if header or image != 0:
            raise
        raise RefusedError(f"{error} For all that follows the file name, give --set label_column={_REST}.") from None


def _locator(file: Path, lines: Sequence[_Line], dialect: Dialect, column: int, context: Context) -> Locator:
    rows = (_cells(line, dialect) for _, line in lines[:: max(1, len(lines) // _LINES_JUDGED)])
    names = [cells[column] for cells in rows if len(cells) > column]
    return locator_for(file, names, context.settings.images, context.notes.append)


def _joined(lines: Sequence[_Line], dialect: Dialect) -> Iterator[_Line]:
    """A quoted cell may run over several lines, though never so far that the row would name two images."""
    end = 0
    for index, (number, line) in enumerate(lines):
        if index < end:
            continue
        # Also without quoting: the halves of such a cell must not pass for a label and a stray line.
        if line.count('"') % 2 and (dialect.quoting or f'{dialect.separator}"' in line):
            for last, (_, following) in enumerate(lines[index + 1 : index + _LINES_JUDGED], index + 1):
                if re.search(IMAGE_SUFFIX, following) and re.search(IMAGE_SUFFIX, line):
                    break
                if following.count('"') % 2:
                    line, end = "\n".join(text for _, text in lines[index : last + 1]), last + 1
                    break
        yield number, line


def _note_kept_quotes(file: Path, lines: Sequence[_Line], dialect: Dialect, context: Context) -> None:
    marked = (cell for _, line in lines if '"' in line for cell in dialect.cells(line) if '"' in cell)
    if (cells := list(islice(marked, _LINES_JUDGED))) and all(map(is_wrapped, cells)):
        context.notes.append(
            f"Quotation marks in {file} are kept as part of the label, as in {cells[0][:60]}. "
            "If a spreadsheet added them, give --set quoting=true."
        )


def _is_mjsynth(rows: Sequence[list[str]]) -> bool:
    """Its second column, if it has one, is the number that ends the file's name."""
    matches = [(MJSYNTH_NAME.search(cells[0]), cells[1:]) for cells in rows]
    return 2 * sum(bool(match and rest in ([], [match["number"]])) for match, rest in matches) > len(rows)


def _mjsynth_rows(file: Path, lines: Sequence[_Line], dialect: Dialect, locate: Locator) -> Iterator[Row]:
    listed_in = str(file)
    for number, line in lines:
        name = _cells(line, dialect)[0]
        if match := MJSYNTH_NAME.search(name):
            image = locate(name)
            yield Sample(image.path, match["label"], image, listed_in, number)
        else:
            yield Problem(listed_in, number, f"{name} is not named like 12_Word_345.jpg. Rename or remove it.")

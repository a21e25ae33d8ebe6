"""Label lists: on each line an image's name and its text, with any separator, and perhaps a header."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse, lines_of, read_text
from glyphsmith.data.boxes import BoxColumns, cut_boxes
from glyphsmith.data.columns import Columns, choose_columns, is_known_name
from glyphsmith.data.delimited import SEPARATORS, Dialect, dialect_of, is_wrapped
from glyphsmith.data.formats import mjsynth
from glyphsmith.data.locating import IMAGE_SUFFIX, Locator, locator_for, looks_like_image
from glyphsmith.data.sample import Context, Problem, Row, Sample

OWN_NAME = "labels.tsv"
# The value of `label_column` for all of a line after its first separator.
_REST = "rest"
_LINES_JUDGED = 100
_CORNERS = re.compile(rf"{IMAGE_SUFFIX}(, ?-?[0-9]+){{8}}\s*$", re.M)

# PaddleOCR lists the augmented copies of a crop in one row.
_SEVERAL_NAMES = re.compile(rf'(\[\s*"[^\t]*{IMAGE_SUFFIX}"\s*\])\t(.*)')
# A title does not start with the name of a file.
_STARTS_WITH_FILE = re.compile(rf'"?(\S+{IMAGE_SUFFIX}\b|[^\s,;|]*[^\s,;|.]\.[A-Za-z][A-Za-z0-9]{{2,3}}"?[\t,;|])')

_Line = tuple[int, str]


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() not in (".txt", ".tsv", ".csv", ".tab", ".lst", ".list"):
        return False
    text = glimpse(head)
    lines = [line for line in lines_of(text) if line.strip()]
    naming = sum(bool(re.search(rf"{IMAGE_SUFFIX}\b", line)) for line in lines)
    has_header = any(sum(map(is_known_name, re.split("[\t,;|]", line))) >= 2 for line in lines[:5])
    if not naming and not has_header and _has_names_without_extension(file, lines[:_LINES_JUDGED]):
        return True
    # ICDAR ships each word's corners in a file beside its labels, and a read-me may mention an image.
    return file.name == OWN_NAME or ((has_header or 4 * naming > len(lines)) and not _CORNERS.search(text))


def _has_names_without_extension(file: Path, lines: list[str]) -> bool:
    locate = Locator(str(file.parent))
    # A file that is named like an image is about that image, as YOLO's are.
    if locate.finds_image(file.stem) or not any(re.search(r"\S[\t,;| ]+\S", line) for line in lines):
        return False
    return 2 * sum(locate.finds_image(re.split("[\t,;| ]", line)[0]) for line in lines) > len(lines)


def read(file: Path, context: Context) -> Iterator[Row]:
    return rows_of(read_text(file, context.settings.encoding, option="encoding"), file, context)


def rows_of(text: str, file: Path, context: Context) -> Iterator[Row]:
    texts = lines_of(text)
    lines = [(number, line) for number, line in enumerate(texts, 1) if line.strip(' \t,;|"\x1a')]
    if not lines:
        return
    if context.settings.label_column is None and not context.settings.format:
        _refuse_if_like_mjsynth(file, [line for _, line in lines[:_LINES_JUDGED]])
    lines = list(_one_name_each(lines))
    dialect = _best_dialect(file, [line for _, line in lines], context)
    header, lines = _split_off_header(file, list(_joined(lines, dialect)), dialect, context)
    if lines:
        boxes = BoxColumns.among(header)
        yield from cut_boxes(_rows(file, header, lines, dialect, boxes, context), boxes, file, context)


def _rows(
    file: Path, header: list[str], lines: list[_Line], dialect: Dialect, boxes: BoxColumns | None, context: Context
) -> Iterator[tuple[Row, Sequence[str]]]:
    """Each with its values in the box's columns."""
    box_places = boxes.places if boxes else []
    judged = [_cells(line, dialect) for _, line in lines[:_LINES_JUDGED]]
    columns, width = _columns(file, header, judged, dialect, box_places, context)
    if not dialect.quoting and context.settings.quoting is None:
        _note_kept_quotes(file, lines, dialect, context)
    some = list(_names(lines[:: max(1, len(lines) // _LINES_JUDGED)], dialect, columns.image))
    locate, listed_in = locator_for(file, some, context.settings.images, context.notes.append), str(file)
    locate = locate.knowing(_names(lines, dialect, columns.image))
    # People and scripts often leave a last column unquoted, so that `1,50` looks like two.
    takes_rest = width == 2 and columns.image == 0 and (dialect.separator != "\t" or _wants_rest(context))
    padding = _padding(file, header, lines, dialect, context) if takes_rest else ""
    needed = max(columns.image, columns.label, columns.group or 0)
    repeated = {number for (number, _), (following, _) in pairwise(lines) if number == following}
    for number, line in lines:
        line = line.removesuffix(padding)
        try:
            cells = dialect.cells(line)
        except csv.Error:
            cause = "a quotation mark is out of place. Double it, or give --set quoting=false."
            yield Problem(listed_in, number, cause), ()
            continue
        if len(cells) <= needed:
            name = next(name for name, char in SEPARATORS.items() if char == dialect.separator)
            cause = f"the line has no {name}" if len(cells) == 1 else f"the line has only {len(cells)} columns"
            yield Problem(listed_in, number, f"{cause}. Give it a file name and a text, as on the other lines."), ()
            continue
        if cells == header:
            continue
        image, label, has_extra = locate(cells[columns.image]), cells[columns.label], any(cells[width:])
        if takes_rest and len(cells) > width:
            has_quoted_name = dialect.quoting and line.startswith('"')
            has_quoted_label = dialect.quoting and dialect.rest(line).startswith('"')
            if not has_quoted_name and (has_extra or not has_quoted_label):
                label, has_extra = dialect.rest(line), False
        group = None if columns.group is None else cells[columns.group].strip() or None
        origin = f"{listed_in} {number}" if number in repeated else None
        sample = Sample(image.path, label, image, listed_in, number, group, origin)
        if has_extra:
            yield sample.problem(f"the line has more than {width} columns. Remove the rest, or quote the text."), ()
        else:
            yield sample, [cells[place] if place < len(cells) else "" for place in box_places]


def _names(lines: list[_Line], dialect: Dialect, column: int) -> Iterator[str]:
    rows = (_cells(line, dialect) for _, line in lines)
    return (cells[column] for cells in rows if len(cells) > column)


def _refuse_if_like_mjsynth(file: Path, lines: list[str]) -> None:
    if file.name != OWN_NAME and mjsynth.fits(lines):
        raise RefusedError(
            f"In {file}, the number after each name repeats the end of that name, as in `{lines[0][:60]}`. "
            "If that number is the label, give --set label_column=2. "
            "If the label is the middle of the name, as in MJSynth, give --format mjsynth."
        )


def _one_name_each(lines: list[_Line]) -> Iterator[_Line]:
    for number, line in lines:
        several = _SEVERAL_NAMES.fullmatch(line) if line.startswith("[") else None
        try:
            names = json.loads(several[1]) if several else None
        except (json.JSONDecodeError, RecursionError):
            names = None
        if several and names:
            yield from ((number, f"{name}\t{several[2]}") for name in names)
        else:
            yield number, line


def _padding(file: Path, header: list[str], lines: list[_Line], dialect: Dialect, context: Context) -> str:
    """The separators that end every row, as a spreadsheet writes its empty columns. On some rows, they are text."""
    separator = dialect.separator
    if separator == " " or _wants_rest(context):
        return ""
    # The first separator of a row with an empty label is no padding.
    rests = (line.partition(separator)[2] for _, line in lines)
    empty_columns = min(len(rest) - len(rest.rstrip(separator)) for rest in rests)
    if not empty_columns or len(header) > 2:
        return separator * empty_columns
    if len(lines) == 1:
        return ""
    context.notes.append(
        f"Every row of {file} ends in `{separator}`, which is taken for an empty column. "
        f"If it belongs to the labels, give --set label_column={_REST}."
    )
    return separator * empty_columns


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
    """The rows start at the first line that names a file. Above it there may be a title and a header."""
    top = [_cells(line, dialect) for _, line in lines[:_LINES_JUDGED]]
    named = next((index + 1 for index, cells in enumerate(top) if sum(map(is_known_name, cells)) >= 2), 0)
    first = next((index for index, cells in enumerate(top) if any(map(looks_like_image, cells))), named)
    start = min(first, named) if named else first
    above = (line for _, line in lines[:start])
    start = next((index for index, line in enumerate(above) if _is_row(line, file, dialect, context)), start)
    has_header = start > 0 and (start == named or sum(map(bool, top[start - 1])) >= 2)
    if skipped := lines[: start - (start == named > 0)]:
        number, line = skipped[0]
        context.notes.append(
            f"Taken for a title or a header, from line {number} of {file} to line {skipped[-1][0]}: {line[:60]}"
        )
    return top[start - 1] if has_header else [], lines[start:]


def _is_row(line: str, file: Path, dialect: Dialect, context: Context) -> bool:
    """Though no cell of it looks like an image: its name lacks an extension or has a slip, or its separator does."""
    locate = Locator(str(context.settings.images or file.parent))
    return bool(_STARTS_WITH_FILE.match(line)) or any(map(locate.finds_image, _cells(line, dialect)))


def _columns(
    file: Path, header: list[str], judged: list[list[str]], dialect: Dialect, taken: Sequence[int], context: Context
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
        return choose_columns(names, image, settings, file, taken), len(names)
    except RefusedError as error:
        if header or image != 0:
            raise
        raise RefusedError(f"{error} For all that follows the file name, give --set label_column={_REST}.") from None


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

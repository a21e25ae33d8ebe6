"""Label lists: on each line an image's name and its text. A row that does not fit the list's layout is a problem."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import OneText, Page, Problem, Row
from glyphsmith.formats import LABELS_FILE
from glyphsmith.formats.columns import is_known_name
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX, PathRule, path_rule_for
from glyphsmith.formats.parsers import label_studio
from glyphsmith.formats.parsers.list_layout import LINES_JUDGED, Line, ListLayout, detect_layout
from glyphsmith.formats.regions import listed

_CORNERS = re.compile(rf"{IMAGE_SUFFIX}(, ?-?[0-9]+){{8}}\s*$", re.M)
# PaddleOCR lists the augmented copies of a crop in one row.
_SEVERAL_NAMES = re.compile(rf'(\[\s*"[^\t]*{IMAGE_SUFFIX}"\s*\])\t(.*)')
# MJSynth has the label in a file's name. The second column of its lists is that label's number in a lexicon.
MJSYNTH_NAME = re.compile(r"(?:^|[/\\])[0-9]+_(?P<label>[^_/\\]+)_(?P<number>[0-9]+)\.\w+$")
# As the set itself has its rows.
_MJSYNTH_PATH = re.compile(r"\./[0-9]+/[0-9]+/")


def recognises(file: Path, head: bytes) -> bool:
    if file.name == LABELS_FILE:
        return True
    if file.suffix.lower() not in (".txt", ".tsv", ".csv", ".tab", ".lst", ".list"):
        return False
    return names_images(file, glimpse(head))


def names_images(file: Path, text: str) -> bool:
    lines = [line for line in lines_of(text) if line.strip()]
    naming = sum(bool(re.search(rf"{IMAGE_SUFFIX}\b", line)) for line in lines)
    has_header = any(sum(map(is_known_name, re.split("[\t,;|]", line))) >= 2 for line in lines[:5])
    if not naming and not has_header:
        return _has_names_without_extension(file, lines[:LINES_JUDGED])
    # ICDAR ships each word's corners in a file beside its labels, and a read-me may mention an image.
    return (has_header or 4 * naming > len(lines)) and not _CORNERS.search(text)


def _has_names_without_extension(file: Path, lines: list[str]) -> bool:
    beside = PathRule(str(file.parent))
    # A file that is named like an image is about that image, as YOLO's are.
    if beside.finds_image(file.stem) or not any(re.search(r"\S[\t,;| ]+\S", line) for line in lines):
        return False
    return 2 * sum(beside.finds_image(re.split("[\t,;| ]", line)[0]) for line in lines) > len(lines)


def read(file: Path, context: Context) -> Iterator[Row]:
    text = context.read_text(file)
    if tasks := label_studio.tasks_in_table(text, file):
        return label_studio.read_tasks(tasks, file, context)
    return layout_and_rows(text, file, context)[1]


def layout_and_rows(text: str, file: Path, context: Context) -> tuple[ListLayout | None, Iterator[Row]]:
    """What `file` would give, if it held `text`."""
    lines = [(number, line) for number, line in enumerate(lines_of(text), 1) if line.strip(' \t,;|"\x1a')]
    if not lines:
        return None, iter(())
    is_guessed = file.name != LABELS_FILE and context.settings.label_column is None and not context.settings.format
    if is_guessed and _fits_mjsynth([line for _, line in lines[:LINES_JUDGED]]):
        raise RefusedError(
            f"In {file}, the number after each name repeats the end of that name, as in `{lines[0][1][:60]}`. "
            "If that number is the label, give --set label_column=2. "
            "If the label is the middle of the name, as in MJSynth, give --format mjsynth."
        )
    shared_lines = set()
    if "[" in text:
        lines = list(_one_name_each(lines))
        shared_lines = {number for (number, _), (following, _) in pairwise(lines) if number == following}
    if not (detected := detect_layout(file, lines, context)):
        return None, iter(())
    layout, rows = detected
    return layout, parse(rows, layout, shared_lines, str(file), context)


def parse(
    rows: list[Line], layout: ListLayout, shared_lines: set[int], listed_in: str, context: Context
) -> Iterator[Row]:
    """It empties `rows`. Those that come from one of the `shared_lines` are copies of one crop."""
    dialect, columns, width = layout.dialect, layout.columns, len(layout.columns.names)
    label = columns.label
    last_needed = max(columns.image, label or 0, columns.group or 0)
    repeated_headers = 0
    for place, (number, line) in enumerate(_used_up(rows), 1):
        line = line.removesuffix(layout.padding)
        try:
            cells = dialect.cells(line)
        except csv.Error:
            cause = "a quotation mark is out of place. Double it, or give --set quoting=false."
            yield Problem(listed_in, number, cause)
            continue
        if len(cells) <= last_needed:
            cause = f"the line has no {dialect.name}" if len(cells) == 1 else f"the line has only {len(cells)} columns"
            yield Problem(listed_in, number, f"{cause}. Give it a file name and a text, as on the other lines.")
            continue
        if cells == layout.header:
            repeated_headers += 1
            continue
        if not cells[columns.image].strip():
            cause = "the line names no image. Give it one, or remove it."
            yield Problem(listed_in, number, cause, "" if label is None else cells[label])
            continue
        image = layout.find_image(cells[columns.image])
        text = None if label is None else cells[label]
        if len(cells) > width:
            if _label_is_rest(line, cells, layout):
                text = dialect.rest(line)
            elif any(cells[width:]):
                cause = f"the line has more than {width} columns. Remove the rest, or quote the text."
                yield Problem(listed_in, number, f"{image.path}: {cause}", text or "")
                continue
        row = Page(image.path, image, [listed(None)] if text is None else OneText(text), listed_in, number)
        if columns.group is not None:
            row.group = cells[columns.group].strip() or None
        if number in shared_lines:
            row.copy_key = f"{listed_in} {number}"
        if columns.box:
            if columns.category is not None and columns.category < len(cells):
                row.regions = (listed(text, category=cells[columns.category].strip() or None),)
            values = [cells[index] if index < len(cells) else "" for index in columns.box.indexes]
            columns.box.add_to(row, place - repeated_headers, values, context.settings)
        yield row


def _used_up(rows: list[Line]) -> Iterator[Line]:
    """So that the pages of a long list take the memory that its lines had."""
    rows.reverse()
    while rows:
        yield rows.pop()


def _label_is_rest(line: str, cells: list[str], layout: ListLayout) -> bool:
    """Of a line with more than two cells. Whoever quotes a name or a label has marked where the label ends."""
    if not layout.takes_rest or not layout.dialect.quoting:
        return layout.takes_rest
    if line.startswith('"'):
        return False
    return any(cells[2:]) or not layout.dialect.rest(line).startswith('"')


def _one_name_each(lines: list[Line]) -> Iterator[Line]:
    for number, line in lines:
        texts = [line]
        if line.startswith("[") and (several := _SEVERAL_NAMES.fullmatch(line)):
            with suppress(json.JSONDecodeError, RecursionError):
                texts = [f"{name}\t{several[2]}" for name in json.loads(several[1])]
        for text in texts:
            yield number, text


def _fits_mjsynth(lines: list[str]) -> bool:
    """Whether most lines are such a name, alone or with a space and the number that ends it."""
    rows = [line.strip().partition(" ") for line in lines[:LINES_JUDGED]]
    matches = [(MJSYNTH_NAME.search(name), rest) for name, _, rest in rows if not re.search("[\t,;|]", name)]
    return 2 * sum(bool(match and rest in ("", match["number"])) for match, rest in matches) > len(rows)


def is_mjsynth(file: Path, head: bytes) -> bool:
    """Only where the second column cannot be a label that somebody typed."""
    lines = [line.strip() for line in lines_of(glimpse(head)) if line.strip()]
    if file.suffix.lower() != ".txt" or not _fits_mjsynth(lines):
        return False
    if not any(" " in line for line in lines):
        return True
    # An index has no leading zero.
    if any(re.search(" 0[0-9]", line) for line in lines):
        return False
    return "annotation" in file.name.lower() or bool(_MJSYNTH_PATH.match(lines[0]))


def read_mjsynth(file: Path, context: Context) -> Iterator[Row]:
    lines = lines_of(context.read_text(file))
    names = {number: line.split()[0] for number, line in enumerate(lines, 1) if line.strip()}
    context.note(
        f"{file} is an MJSynth list, so each label is taken from its file's name. "
        "If its second column is the label, give --set label_column=2."
    )
    find_image, listed_in = path_rule_for(file, list(names.values()), context), str(file)
    for number, name in names.items():
        if match := MJSYNTH_NAME.search(name):
            image = find_image(name)
            yield Page(image.path, image, OneText(match["label"]), listed_in, number)
        else:
            yield Problem(listed_in, number, f"{name} is not named like 12_Word_345.jpg. Rename or remove it.")

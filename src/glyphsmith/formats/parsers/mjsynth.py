"""MJSynth's annotation lists. A label is part of its file's name, and the second column is its number in a lexicon."""

import re
from collections.abc import Iterator
from pathlib import Path

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.document.page import OneText, Page, Problem, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import path_rule_for

NAME = re.compile(r"(?:^|[/\\])[0-9]+_(?P<label>[^_/\\]+)_(?P<number>[0-9]+)\.\w+$")
# As the set itself has its rows.
_ORIGINAL_PATH = re.compile(r"\./[0-9]+/[0-9]+/")
_LINES_JUDGED = 100


def fits(lines: list[str]) -> bool:
    """Whether most lines are such a name, alone or with a space and the number that ends it."""
    rows = [line.strip().partition(" ") for line in lines[:_LINES_JUDGED]]
    matches = [(NAME.search(name), rest) for name, _, rest in rows if not re.search("[\t,;|]", name)]
    return 2 * sum(bool(match and rest in ("", match["number"])) for match, rest in matches) > len(rows)


def recognises(file: Path, head: bytes) -> bool:
    """Only where the second column cannot be a label that somebody typed."""
    lines = [line.strip() for line in lines_of(glimpse(head)) if line.strip()]
    if file.suffix.lower() != ".txt" or not fits(lines):
        return False
    if not any(" " in line for line in lines):
        return True
    # An index has no leading zero.
    if any(re.search(" 0[0-9]", line) for line in lines):
        return False
    return "annotation" in file.name.lower() or bool(_ORIGINAL_PATH.match(lines[0]))


def read(file: Path, context: Context) -> Iterator[Row]:
    lines = lines_of(context.read_text(file))
    names = {number: line.split()[0] for number, line in enumerate(lines, 1) if line.strip()}
    context.note(
        f"{file} is an MJSynth list, so each label is taken from its file's name. "
        "If its second column is the label, give --set label_column=2."
    )
    find_image, listed_in = path_rule_for(file, list(names.values()), context), str(file)
    for number, name in names.items():
        if match := NAME.search(name):
            image = find_image(name)
            yield Page(image.path, image, OneText(match["label"]), listed_in, number)
        else:
            yield Problem(listed_in, number, f"{name} is not named like 12_Word_345.jpg. Rename or remove it.")

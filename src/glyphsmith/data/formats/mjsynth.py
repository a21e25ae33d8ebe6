"""MJSynth's annotation lists. A label is part of its file's name, and the second column is its number in a lexicon."""

import re
from collections.abc import Iterator
from pathlib import Path

from glyphsmith.core.files import glimpse, lines_of, read_text
from glyphsmith.data.locating import locator_for
from glyphsmith.data.sample import Context, Problem, Row, Sample

NAME = re.compile(r"(?:^|[/\\])[0-9]+_(?P<label>[^_/\\]+)_(?P<number>[0-9]+)\.\w+$")
# As the set itself has its rows.
_OWN_PATH = re.compile(r"\./[0-9]+/[0-9]+/")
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
    has_numbers = any(" " in line for line in lines)
    # An index has no leading zero.
    is_like_the_set = not any(re.search(" 0[0-9]", line) for line in lines) and (
        "annotation" in file.name.lower() or bool(_OWN_PATH.match(lines[0]))
    )
    return is_like_the_set or not has_numbers


def read(file: Path, context: Context) -> Iterator[Row]:
    lines = lines_of(read_text(file, context.settings.encoding, option="encoding"))
    names = {number: line.split()[0] for number, line in enumerate(lines, 1) if line.strip()}
    context.notes.append(
        f"{file} is an MJSynth list, so each label is taken from its file's name. "
        "If its second column is the label, give --set label_column=2."
    )
    locate = locator_for(file, list(names.values()), context.settings.images, context.notes.append)
    listed_in = str(file)
    for number, name in names.items():
        if match := NAME.search(name):
            image = locate(name)
            yield Sample(image.path, match["label"], image, listed_in, number)
        else:
            yield Problem(listed_in, number, f"{name} is not named like 12_Word_345.jpg. Rename or remove it.")

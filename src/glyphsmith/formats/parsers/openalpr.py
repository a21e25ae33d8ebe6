"""OpenALPR's benchmarks: a text file for each image. A row is the image's name, a box's corner and size, and a text."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glyphsmith.document.page import Page
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX
from glyphsmith.formats.parsers.shapes import NUMBER, has_rows_like, rows_of, shape, sized

_ROW = re.compile(rf"([^\t]+){IMAGE_SUFFIX}(\t{NUMBER}){{4}}\t[^\t]*")


def recognises(file: Path, head: bytes) -> bool:
    return has_rows_like(lambda row: (match := _ROW.fullmatch(row)) and match[1] == file.stem, file, head)


def parse(file: Path, context: Context) -> Iterator[Page]:
    rows = {line: row.split("\t") + [""] * 5 for line, row in rows_of(file, context).items()}
    shapes = [shape(None, {"text": cells[5].strip()}, partial(sized, cells[1:5]), line) for line, cells in rows.items()]
    yield Page(regions=shapes)

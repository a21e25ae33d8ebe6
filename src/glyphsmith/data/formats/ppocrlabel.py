"""PPOCRLabel's Label.txt: on each line a photograph's name, a tab, and its transcribed boxes as JSON."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glyphsmith.data.json_text import parse_json
from glyphsmith.data.locating import locator_for
from glyphsmith.data.pages import Region, cut_page
from glyphsmith.data.sample import Context, Problem, Row
from glyphsmith.files import glimpse, lines_of, read_text

# The marks for a box that cannot be read, and for one that is still to be transcribed.
_NO_TEXT = ("###", "", "TEMPORARY", "待识别")


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".txt" and bool(re.search(r'\t\[\{.*"(transcription|points)"', glimpse(head)))


def read(file: Path, context: Context) -> Iterator[Row]:
    text = read_text(file, context.settings.encoding, option="encoding")
    lines = [(number, *line.partition("\t")[::2]) for number, line in enumerate(lines_of(text), 1) if line.strip()]
    locate = locator_for(file, [name for _, name, _ in lines], context.settings.images, context.notes.append)
    untranscribed = 0
    for number, name, boxes in lines:
        try:
            regions = [_region(str(place), box) for place, box in enumerate(parse_json(boxes), 1)]
        except (KeyError, TypeError, ValueError) as error:
            yield Problem(str(file), number, f"{name[:200]}: its boxes are damaged ({error!r}). Save them again.")
            continue
        transcribed = [region for region in regions if region.label not in _NO_TEXT]
        untranscribed += len(regions) - len(transcribed)
        yield from cut_page(locate(name), transcribed, None, file, number, context)
    if untranscribed:
        context.notes.append(f"Boxes in {file} that are marked as having no text, and passed over: {untranscribed:,}.")


def _region(name: str, box: dict[str, Any]) -> Region:
    """Four points run clockwise from the text's top left."""
    points = [(float(x), float(y)) for x, y in box["points"]]
    if not isinstance(box["transcription"], str):
        raise TypeError("a transcription is not text")
    return Region(name, box["transcription"], points, (points[0], points[1]) if len(points) == 4 else None)

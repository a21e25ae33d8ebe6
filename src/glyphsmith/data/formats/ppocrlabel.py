"""PPOCRLabel's Label.txt: on each line a photograph's name, a tab, and its transcribed boxes as JSON."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glyphsmith.core.files import glimpse, lines_of, read_text
from glyphsmith.data.boxes import is_clockwise
from glyphsmith.data.json_text import parse_json
from glyphsmith.data.locating import locator_for
from glyphsmith.data.pages import Region, cut_page
from glyphsmith.data.sample import Context, Problem, Row

# The marks for a box that cannot be read, and for one that is still to be transcribed.
_NO_TEXT = ("###", "NULL", "无法识别", "", "TEMPORARY", "待识别")
# The tool takes a box that is so many times as high as wide to hold text that runs downwards.
_TALL = 1.5
# It keeps these lists beside Label.txt: which photographs are done, and the crops that it has cut.
STATE_FILE, CROPS_FILE = "fileState.txt", "rec_gt.txt"


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".txt" and bool(re.search(r'\t\[\{.*"(transcription|points)"', glimpse(head)))


def read(file: Path, context: Context) -> Iterator[Row]:
    text = read_text(file, context.settings.encoding, option="encoding")
    lines = [(number, *line.partition("\t")[::2]) for number, line in enumerate(lines_of(text), 1) if line.strip()]
    locate = locator_for(file, [name for _, name, _ in lines], context.settings.images, context.notes.append)
    untranscribed = 0
    for number, name, boxes in lines:
        try:
            drawn = parse_json(boxes)
            # The tool leaves the difficult ones out of its own crops.
            regions = [_region(str(place), box) for place, box in enumerate(drawn, 1) if not box.get("difficult")]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            yield Problem(str(file), number, f"{name[:200]}: its boxes are damaged ({error!r}). Save them again.")
            continue
        transcribed = [region for region in regions if region.label not in _NO_TEXT]
        untranscribed += len(drawn) - len(transcribed)
        yield from cut_page(locate(name), transcribed, None, file, number, context)
    if untranscribed:
        context.notes.append(
            f"Boxes in {file} that are marked as unreadable, difficult or without text, and passed over: "
            f"{untranscribed:,}."
        )


def _region(name: str, box: dict[str, Any]) -> Region:
    """Four points start at the box's top left, and are turned as the tool turns its own crops."""
    points = [(float(x), float(y)) for x, y in box["points"]]
    if not isinstance(box["transcription"], str):
        raise TypeError("a transcription is not text")
    if len(points) != 4:
        return Region(name, box["transcription"], points)
    first, second, third, fourth = points if is_clockwise(points) else [points[0], *points[:0:-1]]
    width = max(math.dist(first, second), math.dist(third, fourth))
    height = max(math.dist(first, fourth), math.dist(second, third))
    return Region(name, box["transcription"], points, (first, fourth if height >= _TALL * width else second))

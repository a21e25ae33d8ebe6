"""PPOCRLabel's Label.txt: on each line a photograph's name, a tab, and its transcribed boxes as JSON."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glyphsmith.core.files import lines_of
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import path_rule_for
from glyphsmith.formats.regions import UNREADABLE, listed
from glyphsmith.formats.syntax import DAMAGE, parse_json, signature
from glyphsmith.media.outlines import clockwise

# The marks for a box that cannot be read, and for one that is still to be transcribed.
_UNREADABLE, _UNTRANSCRIBED = (UNREADABLE, "*", "NULL", "无法识别"), ("", "TEMPORARY", "待识别")
# The tool takes a box that is so many times as high as wide to hold text that runs downwards.
_TALL = 1.5
# It keeps these lists beside Label.txt: which photographs are done, and the crops that it has cut.
STATE_FILE, CROPS_FILE = "fileState.txt", "rec_gt.txt"

recognises = signature("txt", r'\t\[\{.*"(transcription|points)"')


def read(file: Path, context: Context) -> Iterator[Row]:
    lines = lines_of(context.read_text(file))
    rows = {number: line.partition("\t") for number, line in enumerate(lines, 1) if line.strip()}
    find_image = path_rule_for(file, [name for name, _, _ in rows.values()], context)
    passed_over = 0
    for number, (name, _, boxes) in rows.items():
        try:
            regions = [_region(box, place, name, context.whole) for place, box in enumerate(parse_json(boxes), 1)]
        except DAMAGE as error:
            yield Problem(str(file), number, f"{name[:200]}: its boxes are damaged ({error!r}). Save them again.")
            continue
        passed_over += sum(not region.text or region.ignored for region in regions)
        image = find_image(name)
        yield Page(image.path, image, regions, str(file), number)
    if passed_over and not context.whole:
        context.note(
            f"Boxes in {file} that are marked as unreadable, difficult or without text, and passed over: "
            f"{passed_over:,}."
        )


def _region(box: Any, place: int, image: str, whole: bool) -> Region:
    """In a whole image, it needs no transcription, and keeps its text if its points are damaged."""
    if whole and not (isinstance(box, dict) and isinstance(box.get("transcription"), str)):
        box = (box if isinstance(box, dict) else {}) | {"transcription": ""}
    # The tool leaves the difficult ones out of its own crops.
    is_difficult, outline, direction, fault = bool(box.get("difficult")), None, None, None
    try:
        outline = [(float(x), float(y)) for x, y in box["points"]]
        if not isinstance(box["transcription"], str):
            raise TypeError("a transcription is not text")
    except DAMAGE as error:
        if is_difficult:
            return listed(None, outline, str(place), ignored=True)
        if not whole:
            raise
        outline, fault = [], f"{image[:200]}#{place}: the box cannot be used ({error!r}). Draw it again."
    text = None if box["transcription"] in _UNREADABLE + _UNTRANSCRIBED else box["transcription"]
    # Four points start at the box's top left, and are turned as the tool turns its own crops.
    if len(outline) == 4:
        first, second, third, fourth = clockwise(outline)
        width = max(math.dist(first, second), math.dist(third, fourth))
        height = max(math.dist(first, fourth), math.dist(second, third))
        # The box of a character or two is tall though it stands upright.
        is_short = whole and len(text or "") <= 2
        direction = first, fourth if height >= _TALL * width and not is_short else second
    ignored = is_difficult or box["transcription"] in _UNREADABLE
    return listed(text, outline, str(place), ignored, direction=direction, fault=fault)

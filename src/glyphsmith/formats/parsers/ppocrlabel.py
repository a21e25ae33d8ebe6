"""PPOCRLabel's Label.txt: on each line a photograph's name, a tab, and its transcribed boxes as JSON."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.data.image_paths import path_rule_for
from glyphsmith.data.json_text import parse_json
from glyphsmith.data.regions import UNREADABLE, AnnotatedImage, Entry, ListedRegion, clockwise
from glyphsmith.data.sample import Context
from glyphsmith.document.page import Problem

# The marks for a box that cannot be read, and for one that is still to be transcribed.
_UNREADABLE, _UNTRANSCRIBED = (UNREADABLE, "*", "NULL", "无法识别"), ("", "TEMPORARY", "待识别")
_DAMAGE = (AttributeError, KeyError, TypeError, ValueError)
# The tool takes a box that is so many times as high as wide to hold text that runs downwards.
_TALL = 1.5
# It keeps these lists beside Label.txt: which photographs are done, and the crops that it has cut.
STATE_FILE, CROPS_FILE = "fileState.txt", "rec_gt.txt"


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".txt" and bool(re.search(r'\t\[\{.*"(transcription|points)"', glimpse(head)))


def read(file: Path, context: Context) -> Iterator[Entry]:
    lines = lines_of(context.read_text(file))
    rows = {number: line.partition("\t") for number, line in enumerate(lines, 1) if line.strip()}
    find_image = path_rule_for(file, [name for name, _, _ in rows.values()], context)
    passed_over = 0
    for number, (name, _, boxes) in rows.items():
        try:
            listed = enumerate(parse_json(boxes), 1)
            if context.whole:
                regions = [_whole_region(box, str(place), number, str(file), name) for place, box in listed]
            else:
                regions = [_region(box, str(place), number) for place, box in listed]
        except _DAMAGE as error:
            yield Problem(str(file), number, f"{name[:200]}: its boxes are damaged ({error!r}). Save them again.")
            continue
        passed_over += sum(region.text is None or region.ignored for region in regions)
        image = find_image(name)
        yield AnnotatedImage(image.path, image, str(file), regions)
    if passed_over and not context.whole:
        context.note(
            f"Boxes in {file} that are marked as unreadable, difficult or without text, and passed over: "
            f"{passed_over:,}."
        )


def _whole_region(box: Any, name: str, line: int, file: str, image: str) -> ListedRegion:
    """It needs no transcription, and keeps its text if its points are damaged."""
    fields = box if isinstance(box, dict) else {}
    fields = fields | {"transcription": text if isinstance(text := fields.get("transcription"), str) else ""}
    try:
        region = _region(fields, name, line)
    except _DAMAGE as error:
        region = _region(fields | {"points": []}, name, line)
        region.problem = Problem(
            file, line, f"{image[:200]}#{name}: the box cannot be used ({error!r}). Draw it again."
        )
    # The box of a character or two is tall though it stands upright.
    if region.outline and region.direction and len(region.text or "") <= 2:
        region.direction = region.outline[0], clockwise(region.outline)[1]
    return region


def _region(box: dict[str, Any], name: str, line: int) -> ListedRegion:
    # The tool leaves the difficult ones out of its own crops.
    region = ListedRegion(None, name=name, line=line, ignored=bool(box.get("difficult")))
    try:
        region.outline = [(float(x), float(y)) for x, y in box["points"]]
        if not isinstance(text := box["transcription"], str):
            raise TypeError("a transcription is not text")
    except _DAMAGE:
        if region.ignored:
            return region
        raise
    if text in _UNREADABLE:
        region.ignored = True
    elif text not in _UNTRANSCRIBED:
        region.text = text
    # Four points start at the box's top left, and are turned as the tool turns its own crops.
    if len(region.outline) == 4:
        first, second, third, fourth = clockwise(region.outline)
        width = max(math.dist(first, second), math.dist(third, fourth))
        height = max(math.dist(first, fourth), math.dist(second, third))
        region.direction = first, fourth if height >= _TALL * width else second
    return region

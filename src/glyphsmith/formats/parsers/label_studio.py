"""Label Studio's JSON, JSON-MIN and CSV exports: transcribed rectangles and polygons, or a text for the whole image."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.columns import choose_columns
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX, path_rule_for
from glyphsmith.formats.regions import listed
from glyphsmith.formats.syntax import DAMAGE, parse_json
from glyphsmith.media.outlines import Point, rectangle

# Keys by which the start of an export is known, though its first image's name may come much later.
SIGNATURE = re.compile(r'"(original_width|annotation_id|completed_by)"\s*:')
# The tool puts this before the name of an uploaded file.
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")
# What JSON-MIN has besides a task's data and its controls.
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_GEOMETRY = ("x", "y", "width", "height", "rotation", "points")
_CLASS_KEYS = ("labels", "rectanglelabels", "polygonlabels")

# A region's shape and its text, either of which may be missing.
_Result = dict[str, Any]


class _UnpairedError(Exception):
    pass


def is_task(record: dict[str, Any]) -> bool:
    return ("annotations" in record and "data" in record) or "annotation_id" in record


def is_export(records: Sequence[dict[str, Any]]) -> bool:
    """Tasks that nobody has labelled yet lack the keys that tell. Other tools' records can have an annotation_id."""
    return any(
        is_task(record) and ("data" in record or "annotator" in record or "transcription" in record or _shapes(record))
        for record in records
    )


def tasks_in_table(text: str, file: Path) -> list[dict[str, Any]]:
    """Its CSV export is JSON-MIN with a column for each key. One without regions is a list like any other."""
    header = text.partition("\n")[0]
    if not ("annotation_id" in header and '""original_width""' in text):
        return []

    def value_of(cell: str) -> Any:
        with suppress(ValueError):
            return parse_json(cell) if cell.startswith(('[{"', '["')) else cell
        return cell

    rows = csv.DictReader(io.StringIO(text, newline=""), delimiter=max(",\t;", key=header.count))
    try:
        return [{key: value_of(cell) for key, cell in row.items() if key and cell} for row in rows]
    except csv.Error as error:
        raise RefusedError(f"Label Studio's table {file} cannot be read ({error}). Export as JSON.") from None


def read_tasks(tasks: Sequence[Any], file: Path, context: Context) -> Iterator[Row]:
    names = [_image_name(task) for task in tasks]
    # The images may have been exported under their upload names, or be the user's originals.
    find_image = path_rule_for(file, names, context)
    if not find_image.found(names[:20]):
        find_image = path_rule_for(file, names, context, _UPLOAD_PREFIX)
    text_key, newest = _text_key(tasks, file, context), _newest(tasks)
    passed: Counter[str] = Counter()
    for place, (task, name) in enumerate(zip(tasks, names, strict=True), 1):
        if isinstance(task, Problem):
            yield task
            continue
        try:
            if "annotation_id" in task and "id" in task and newest.get(str(task["id"]), task) is not task:
                passed["older annotations of a task"] += 1
                continue
            results = _results(task, passed) if "annotations" in task else _flat_results(task, text_key)
            drawn = {key: result for key, result in results.items() if "x" in result or "points" in result}
            regions = [_region(key, result, context.whole) for key, result in drawn.items()]
            whole = [_text(result["text"]) for key, result in results.items() if key not in drawn and "text" in result]
            size = next(map(_size, drawn.values()), None)
        except _UnpairedError as error:
            yield Problem(str(file), None, f"task {place:,} has {error}, which JSON-MIN does not pair. Export as JSON.")
            continue
        except DAMAGE as error:
            yield Problem(str(file), None, f"task {place:,} is damaged ({error!r}). Export the project again.")
            continue
        transcribed = sum(region.listing.has_text for region in regions)
        if not context.whole:
            passed["regions without a text"] += len(regions) - transcribed
        if transcribed:
            passed["texts for a whole image that has transcribed regions"] += len(whole)
        regions += [Region(text, ignored=transcribed > 0) for text in whole]
        if not regions and not (context.whole and _was_submitted(task)):
            passed["tasks without a text"] += not context.whole
            # Nobody has said that the image shows no text.
            regions = [listed(None)]
        image = find_image(name)
        yield Page(image.path, image, regions, str(file), stated_size=size)
    context.notes += [f"Passed over {what} in {file}: {number:,}." for what, number in passed.items() if number]


def _image_name(task: Any) -> str:
    """Only the name counts. A URL is never fetched."""
    data = task.get("data", task) if isinstance(task, dict) else None
    values = [value for value in data.values() if isinstance(value, str)] if isinstance(data, dict) else []
    for ending in (IMAGE_SUFFIX, r"/[^/?]+"):
        for value in values:
            if name := re.match(rf"(?:.*\?d=)?([^?]*{ending})(\?|$)", value):
                return unquote(name[1])
    return ""


def _results(task: dict[str, Any], passed: Counter[str]) -> dict[str, _Result]:
    """From the task's last annotation that was not cancelled."""
    kept = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    passed["older annotations of a task"] += len(kept[1:])
    results: dict[str, _Result] = {}
    if kept:
        last = max(reversed(kept), key=lambda annotation: _serial(annotation.get("id")))
        for place, result in enumerate(last["result"]):
            if "value" in result:
                results.setdefault(str(result.get("id", place)), {}).update(result, **result["value"])
    return results


def _was_submitted(task: dict[str, Any]) -> bool:
    return any(not annotation.get("was_cancelled") for annotation in task.get("annotations", ()))


def _serial(number: Any) -> str:
    return str(number or "").zfill(20)


def _newest(tasks: Sequence[Any]) -> dict[str, Any]:
    """JSON-MIN has a record for each annotation. A cancelled one has a task's data alone, and so the fewest keys."""
    flat = [task for task in tasks if isinstance(task, dict) and "annotation_id" in task and "id" in task]
    fewest: dict[str, int] = {}
    for task in flat:
        fewest[str(task["id"])] = min(len(task), fewest.get(str(task["id"]), len(task)))

    def rank(task: dict[str, Any]) -> tuple[bool, str]:
        return bool(_shapes(task)) or len(task) > fewest[str(task["id"])], _serial(task["annotation_id"])

    return {str(task["id"]): task for task in sorted(flat, key=rank)}


def _shapes(task: dict[str, Any]) -> list[list[_Result]]:
    """In JSON-MIN, the regions of each control that draws or labels some, whatever its name."""
    lists = (value for value in task.values() if isinstance(value, list) and value)
    return [items for items in lists if all(isinstance(item, dict) and "original_width" in item for item in items)]


def _text_key(tasks: Sequence[Any], file: Path, context: Context) -> str | None:
    """JSON-MIN gives the texts under their control's name."""
    keys: dict[str, None] = {}
    for task in tasks:
        if isinstance(task, dict) and "annotations" not in task:
            shapes = _shapes(task)
            for key, value in task.items():
                if key not in _BOOKKEEPING and value not in shapes and not _is_address(value):
                    keys[key] = None
    if not keys:
        return None
    if "transcription" in keys and context.settings.label_column is None:
        return "transcription"
    names = ["", *keys]
    settings = context.settings.model_copy(update={"image_column": None, "group_column": None})
    label = choose_columns(names, 0, None, settings, file, context.whole).label
    return None if label is None else names[label]


def _is_address(value: Any) -> bool:
    return isinstance(value, str) and bool(re.search(rf"^/data/|://|{IMAGE_SUFFIX}(\?|$)", value))


def _flat_results(task: dict[str, Any], text_key: str | None) -> dict[str, _Result]:
    texts = task.get(text_key or "")
    if not isinstance(texts, list):
        texts = [] if texts is None else [texts]
    controls = _shapes(task)
    if not controls:
        return {str(place): {"text": text} for place, text in enumerate(texts)}
    # A control that labels regions repeats their shapes, and has them all in order if several controls draw.
    shapes = max(controls, key=len)
    places = [[shape.get(key) for key in _GEOMETRY] for shape in shapes]
    if any([shape.get(key) for key in _GEOMETRY] not in places for control in controls for shape in control):
        raise _UnpairedError("regions of several kinds")
    if not texts:
        return {str(place): shape for place, shape in enumerate(shapes)}
    if len(texts) != len(shapes):
        raise _UnpairedError(f"{len(shapes)} regions and {len(texts)} texts")
    return {str(place): {**shape, "text": texts[place]} for place, shape in enumerate(shapes)}


def _size(result: _Result) -> tuple[float, float]:
    return float(result["original_width"]), float(result["original_height"])


def _text(given: Any) -> str:
    lines = given["text"] if isinstance(given, dict) else given
    return "\n".join([lines] if isinstance(lines, str) else lines)


def _region(name: str, result: _Result, whole: bool) -> Region:
    text = _text(result["text"]) if "text" in result else None
    classes = (str(result[key][0]) for key in _CLASS_KEYS if isinstance(result.get(key), list) and result[key])
    region = partial(listed, text, name=name, category=next(classes, None))
    try:
        outline = _outline(result)
    except DAMAGE:
        # A damaged shape without a text must not cost its task the others.
        if text is not None and not whole:
            raise
        return region([] if whole else None)
    return region(outline, direction=None if "points" in result else (outline[0], outline[1]))


def _outline(result: _Result) -> list[Point]:
    """Lengths are percentages of the image's sides. A rectangle turns clockwise about its top left corner."""
    across, down = (side / 100 for side in _size(result))
    if "points" in result:
        return [(float(x) * across, float(y) * down) for x, y in result["points"]]
    left, top = float(result["x"]) * across, float(result["y"]) * down
    angle = math.radians(float(result.get("rotation") or 0))
    cos, sin = math.cos(angle), math.sin(angle)
    upright = rectangle(0, 0, float(result["width"]) * across, float(result["height"]) * down)
    return [(left + x * cos - y * sin, top + x * sin + y * cos) for x, y in upright]

"""Label Studio's JSON and JSON-MIN exports: transcribed rectangles and polygons, or a text for the whole image."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from glyphsmith.data.locating import IMAGE_SUFFIX, ImageFile, Locator, locator_for
from glyphsmith.data.pages import Region, cut_page, rectangle
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.messages import count

# The tool puts this before the name of an uploaded file.
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")
_DAMAGE = (AttributeError, KeyError, IndexError, TypeError, ValueError, OverflowError)


def is_task(record: dict[str, Any]) -> bool:
    return ("annotations" in record and "data" in record) or ("annotation_id" in record and "transcription" in record)


def read_tasks(tasks: Sequence[Any], file: Path, context: Context) -> Iterator[Row]:
    names = [_image_name(task) for task in tasks]
    locate, names = _locator(file, names, context)
    untranscribed = 0
    for place, (task, name) in enumerate(zip(tasks, names, strict=True), 1):
        try:
            results = _results(task)
            regions = [
                _region(key, result) for key, result in results.items() if _is_region(result) and "text" in result
            ]
            whole = [_text(result) for result in results.values() if not _is_region(result) and "text" in result]
            size = next((_size(result) for result in results.values() if _is_region(result)), None)
        except _DAMAGE as error:
            yield Problem(str(file), None, f"task {place:,} is damaged ({error!r}). Export the project again.")
            continue
        untranscribed += sum(_is_region(result) and "text" not in result for result in results.values()) + (not results)
        image: ImageFile = locate(name)
        yield from cut_page(image, regions, size, file, None, context)
        if not regions:
            yield from (Sample(image.path, text, image, str(file)) for text in whole)
    if untranscribed:
        context.notes.append(f"Passed over {count(untranscribed, 'region or task')} without a text in {file}.")


def _image_name(task: Any) -> str:
    """Only the name counts. A URL is never fetched."""
    data = task.get("data", task) if isinstance(task, dict) else None
    for value in data.values() if isinstance(data, dict) else ():
        if isinstance(value, str) and (name := re.match(rf"(?:.*\?d=)?([^?]*{IMAGE_SUFFIX})(\?|$)", value)):
            return unquote(name[1])
    return ""


def _locator(file: Path, names: list[str], context: Context) -> tuple[Locator, list[str]]:
    """The images may have been exported under their upload names, or be the user's originals."""
    locate = locator_for(file, names, context.settings.images, context.notes.append)
    if not locate.found(names[:20]):
        names = [_UPLOAD_PREFIX.sub("", name) for name in names]
        locate = locator_for(file, names, context.settings.images, context.notes.append)
    return locate, names


def _results(task: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each region's shape and text, merged, from the task's last annotation that was not cancelled."""
    if "annotations" not in task:
        texts = task["transcription"] if isinstance(task["transcription"], list) else [task["transcription"]]
        if "bbox" in task and "poly" in task:
            raise ValueError("JSON-MIN does not say which text is a box's and which a polygon's; use JSON")
        shapes = task.get("bbox") or task.get("poly") or [{}] * len(texts)
        return {str(key): {**shape, "text": text} for key, (shape, text) in enumerate(zip(shapes, texts, strict=True))}
    kept = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    results: dict[str, dict[str, Any]] = {}
    for place, result in enumerate(kept[-1]["result"] if kept else ()):
        if "value" in result:
            results.setdefault(str(result.get("id", place)), {}).update(result, **result["value"])
    return results


def _is_region(result: dict[str, Any]) -> bool:
    return "x" in result or "points" in result


def _size(result: dict[str, Any]) -> tuple[float, float]:
    return float(result["original_width"]), float(result["original_height"])


def _text(result: dict[str, Any]) -> str:
    return "\n".join([result["text"]] if isinstance(result["text"], str) else result["text"])


def _region(name: str, result: dict[str, Any]) -> Region:
    """Lengths are percentages of the image's sides. A rectangle turns clockwise about its top left corner."""
    across, down = (side / 100 for side in _size(result))
    if "points" in result:
        return Region(name, _text(result), [(float(x) * across, float(y) * down) for x, y in result["points"]])
    left, top, angle = float(result["x"]) * across, float(result["y"]) * down, float(result.get("rotation") or 0)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    upright = rectangle(0, 0, float(result["width"]) * across, float(result["height"]) * down)
    corners = [(left + x * cos - y * sin, top + x * sin + y * cos) for x, y in upright]
    return Region(name, _text(result), corners, (corners[0], corners[1]))

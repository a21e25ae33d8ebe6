"""JSON and JSON Lines: docTR's mapping of names to texts, MMOCR's data list, and any list of records."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse, lines_of, read_text
from glyphsmith.data.boxes import BoxColumns, cut_boxes
from glyphsmith.data.columns import choose_columns, is_known_name
from glyphsmith.data.formats import label_studio
from glyphsmith.data.json_text import Object, parse_json
from glyphsmith.data.locating import IMAGE_SUFFIX, Locator, locator_for, looks_like_image
from glyphsmith.data.sample import Context, Problem, Row, Sample

_RECORDS_JUDGED = 100
_STRINGS_TRIED = 10

# A record, with its line where each has one of its own.
_Entry = tuple[int | None, Any]


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return False
    text = glimpse(head)
    if re.search(IMAGE_SUFFIX, text) or label_studio.SIGNATURE.search(text):
        return True
    # As in lists, names may lack their extension.
    first = re.findall(r'"([^"\\]{1,255})"', text)[:_STRINGS_TRIED]
    locate = Locator(str(file.parent))
    # A file that is named like an image is about that image.
    return not locate.finds_image(file.stem) and any(map(locate.finds_image, first))


def read(file: Path, context: Context) -> Iterator[Row]:
    entries = _entries(file, read_text(file, context.settings.encoding, option="encoding"))
    if label_studio.is_export([record for _, record in entries if isinstance(record, dict)]):
        yield from label_studio.read_tasks([record for _, record in entries], file, context)
        return
    entries = [(line, part) for line, record in entries for part in _regions_of(record, file, context)]
    records = [record for _, record in entries if isinstance(record, dict)]
    if entries and not records:
        raise RefusedError(f'{file} holds no labels. Give records such as {{"file_name": "a.png", "text": "AB"}}.')
    if not entries:
        return
    keys = list(dict.fromkeys(key for record in records for key in record))
    looks = Counter(key for record in records[:_RECORDS_JUDGED] for key in record if _is_image_name(record[key]))
    boxes = BoxColumns.among(keys)
    image = keys.index(looks.most_common(1)[0][0]) if looks else None
    columns = choose_columns(keys, image, context.settings, file, boxes.places if boxes else ())
    image_key, label_key = keys[columns.image], keys[columns.label]
    names = [name for record in records if isinstance(name := record.get(image_key), str)]
    locate, listed_in = locator_for(file, names, context.settings.images, context.notes.append), str(file)

    def rows() -> Iterator[tuple[Row, Sequence[Any]]]:
        for place, (line, record) in enumerate(entries, 1):
            if isinstance(record, Problem):
                yield record, ()
                continue
            fields = record if isinstance(record, dict) else {}
            name, label = fields.get(image_key), fields.get(label_key)
            if isinstance(name, str) and isinstance(label, str):
                image = locate(name)
                group = None if columns.group is None else fields.get(keys[columns.group])
                sample = Sample(image.path, label, image, listed_in, line, str(group) if group else None)
                yield sample, [fields.get(keys[at]) for at in boxes.places] if boxes else ()
            else:
                lacking = label_key if isinstance(name, str) else image_key
                cause = f"record {place:,} has no single text under `{lacking}`. Give it one."
                yield Problem(listed_in, line, cause), ()

    yield from cut_boxes(rows(), boxes, file, context)


def _regions_of(record: Any, file: Path, context: Context) -> list[Any]:
    """A record for each labelled part of an image. MMOCR calls them instances."""
    key = next((key for key in ("regions", "instances") if isinstance(record, dict) and key in record), None)
    if key is None or not isinstance(record[key], list):
        return [record]
    shared = {name: value for name, value in record.items() if name != key}
    parts = [part for part in record[key] if not (isinstance(part, dict) and part.get("ignore") is True)]
    if not parts or len(parts) < len(record[key]):
        context.notes.append(f"Passed over the images without {key} in {file}, and {key} that are marked `ignore`.")
    if not all(isinstance(part, dict) for part in parts):
        return [shared]
    # Several texts without boxes give the whole image no one label.
    if len(parts) > 1 and not all(BoxColumns.among(list(part)) for part in parts):
        return [{**shared, "text": None}]
    return [shared | _with_corners(part) if key == "instances" else shared | part for part in parts]


def _with_corners(instance: dict[str, Any]) -> dict[str, Any]:
    """MMOCR's `bbox` is two corners."""
    box = instance.get("bbox")
    return {**instance, "bbox": [box[:2], box[2:]]} if isinstance(box, list) else instance


def _is_image_name(value: Any) -> bool:
    return isinstance(value, str) and looks_like_image(value)


def _entries(file: Path, text: str) -> Sequence[_Entry]:
    if not text.strip():
        return []
    try:
        return [(None, record) for record in _records(parse_json(text))]
    except json.JSONDecodeError as error:
        lines = [(number, line) for number, line in enumerate(lines_of(text), 1) if line.strip()]
        if 2 * sum(bool(re.fullmatch(r"\s*\{.*\}\s*", line)) for _, line in lines) <= len(lines) or len(lines) == 1:
            raise RefusedError(f"{file}, line {error.lineno}: this is not JSON ({error.msg}). Correct it.") from None
    return [(number, _line_record(file, number, line)) for number, line in lines]


def _line_record(file: Path, number: int, line: str) -> Any:
    try:
        return parse_json(line)
    except json.JSONDecodeError as error:
        return Problem(str(file), number, f"this is not JSON ({error.msg}). Correct or remove the line.")


def _records(document: Any) -> list[Any]:
    if isinstance(document, list):
        # A list within the list is a row, whose columns go by their numbers.
        return [
            {str(key): cell for key, cell in enumerate(item, 1)} if isinstance(item, list) else item
            for item in document
        ]
    if not isinstance(document, Object):
        return [document]
    if isinstance(document.get("data_list"), list):
        return list(document["data_list"])
    has_only_texts = all(isinstance(value, str) and not looks_like_image(value) for value in document.values())
    if any(map(looks_like_image, document)) or (has_only_texts and not any(map(is_known_name, document))):
        return [
            {"file": name, **(value if isinstance(value, dict) else {"text": value})} for name, value in document.pairs
        ]
    lists = [value for value in document.values() if isinstance(value, list)]
    is_wrapper = (
        len(lists) == 1 and not label_studio.is_task(document) and not any(map(_is_image_name, document.values()))
    )
    return _records(lists[0]) if is_wrapper else [document]

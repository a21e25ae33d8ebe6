"""JSON and JSON Lines: docTR's mapping of names to texts, MMOCR's data list, and any list of records."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from glyphsmith.data.columns import choose_columns
from glyphsmith.data.formats import label_studio
from glyphsmith.data.json_text import Object, parse_json
from glyphsmith.data.locating import IMAGE_SUFFIX, locator_for, looks_like_image
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.errors import RefusedError
from glyphsmith.files import glimpse, lines_of, read_text

_RECORDS_JUDGED = 100

# A record, with its line where each has one of its own.
_Entry = tuple[int | None, Any]


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() in (".json", ".jsonl", ".ndjson") and bool(re.search(IMAGE_SUFFIX, glimpse(head)))


def read(file: Path, context: Context) -> Iterator[Row]:
    entries = _entries(file, read_text(file, context.settings.encoding, option="encoding"))
    records = [record for _, record in entries if isinstance(record, dict)]
    if records and label_studio.is_task(records[0]):
        yield from label_studio.read_tasks([record for _, record in entries], file, context)
        return
    if entries and not records:
        raise RefusedError(f'{file} holds no labels. Give records such as {{"file_name": "a.png", "text": "AB"}}.')
    if not entries:
        return
    judged = records[:_RECORDS_JUDGED]
    keys = list(dict.fromkeys(key for record in judged for key in record))
    looks = Counter(key for record in judged for key, value in record.items() if _is_image_name(value))
    columns = choose_columns(keys, keys.index(looks.most_common(1)[0][0]) if looks else None, context.settings, file)
    image_key, label_key = keys[columns.image], keys[columns.label]
    names = [name for record in records if isinstance(name := record.get(image_key), str)]
    locate, listed_in = locator_for(file, names, context.settings.images, context.notes.append), str(file)
    for place, (line, record) in enumerate(entries, 1):
        if isinstance(record, Problem):
            yield record
            continue
        fields = record if isinstance(record, dict) else {}
        name, label = fields.get(image_key), fields.get(label_key)
        if isinstance(name, str) and isinstance(label, str):
            image = locate(name)
            group = None if columns.group is None else fields.get(keys[columns.group])
            yield Sample(image.path, label, image, listed_in, line, str(group) if group else None)
        else:
            lacking = label_key if isinstance(name, str) else image_key
            yield Problem(listed_in, line, f"record {place:,} has no single text under `{lacking}`. Give it one.")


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
        return [_mmocr_record(item) for item in document["data_list"]]
    if any(map(looks_like_image, document)):
        return [
            {"file": name, **(value if isinstance(value, dict) else {"text": value})} for name, value in document.pairs
        ]
    lists = [value for value in document.values() if isinstance(value, list)]
    is_wrapper = (
        len(lists) == 1 and not label_studio.is_task(document) and not any(map(_is_image_name, document.values()))
    )
    return _records(lists[0]) if is_wrapper else [document]


def _mmocr_record(item: Any) -> Any:
    """Several instances mean a whole photograph, which has no one label."""
    instances = item.get("instances") if isinstance(item, dict) else None
    if not isinstance(instances, list):
        return item
    text = instances[0].get("text") if len(instances) == 1 and isinstance(instances[0], dict) else None
    return {**{key: value for key, value in item.items() if key != "instances"}, "text": text}

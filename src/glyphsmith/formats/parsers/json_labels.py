"""JSON and JSON Lines: docTR's mapping of names to texts, MMOCR's data list, and any list of records."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import OneText, Page, Problem, Row
from glyphsmith.formats.columns import Columns, choose_columns, find_box_columns, is_known_name, is_label_name
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX, ImageFile, PathRule, looks_like_image, path_rule_for
from glyphsmith.formats.parsers import label_studio
from glyphsmith.formats.regions import IGNORING_KEYS, is_set, listed
from glyphsmith.formats.syntax import Object, parse_json

_RECORDS_JUDGED = 100
_STRINGS_TRIED = 10
_REGION_KEYS = ("regions", "instances")


class _Record(NamedTuple):
    """One of the file's, or one of its regions together with its other keys."""

    line: int | None
    fields: Any


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return False
    text = glimpse(head)
    if re.search(IMAGE_SUFFIX, text) or label_studio.SIGNATURE.search(text):
        return True
    # As in lists, names may lack their extension.
    first = re.findall(r'"([^"\\]{1,255})"', text)[:_STRINGS_TRIED]
    beside = PathRule(str(file.parent))
    # A file that is named like an image is about that image.
    return not beside.finds_image(file.stem) and any(map(beside.finds_image, first))


def read(file: Path, context: Context) -> Iterator[Row]:
    rows = _load(file, context.read_text(file))
    if label_studio.is_export([row.fields for row in rows if isinstance(row.fields, dict)]):
        return label_studio.read_tasks([row.fields for row in rows], file, context)
    if context.whole and rows:
        return _whole_images(rows, file, context)
    crops = [(crop, row.fields) for row in rows for crop in _crops_in(row, file, context)]
    return _crops(crops, file, context) if crops else iter(())


def _layout(records: list[dict[str, Any]], file: Path, context: Context) -> tuple[Columns, PathRule]:
    if not records:
        raise RefusedError(f'{file} holds no labels. Give records such as {{"file_name": "a.png", "text": "AB"}}.')
    keys = list(dict.fromkeys(key for record in records for key in record))
    images = Counter(key for record in records[:_RECORDS_JUDGED] for key in record if _is_image_name(record[key]))
    image = keys.index(images.most_common(1)[0][0]) if images else None
    columns = choose_columns(keys, image, find_box_columns(keys), context.settings, file, context.whole)
    context.layouts.append(str(columns))
    names = [name for record in records if isinstance(name := record.get(keys[columns.image]), str)]
    return columns, path_rule_for(file, names, context)


def _whole_images(rows: list[_Record], file: Path, context: Context) -> Iterator[Row]:
    """A page for each region, which may lack its text or its box, and one for an image whose regions are none."""
    parts = [_regions_of(row.fields) if isinstance(row.fields, dict) else [] for row in rows]
    records = [part for row, own in zip(rows, parts, strict=True) for part in own or [row.fields]]
    records = [_without_regions(record) for record in records if isinstance(record, dict)]
    columns, find_image = _layout(records, file, context)
    image_key, label_key, group_key, class_key = columns.keys()
    for number, (row, own) in enumerate(zip(rows, parts, strict=True), 1):
        record = row.fields
        if not (isinstance(record, dict) and isinstance(record.get(image_key), str)):
            cause = f"record {number:,} names no image under `{image_key}`. Give it one."
            yield record if isinstance(record, Problem) else Problem(str(file), row.line, cause)
            continue
        image = find_image(record[image_key])
        page = _page(image, record, file, row.line)
        if group_key:
            page.group = _text(record, group_key)
        if not own:
            yield page
        for place, part in enumerate(own, 1):
            region = listed(_text(part, label_key), ignored=_is_ignored(part), category=_text(part, class_key))
            if not region.listing.has_text and part.get(label_key) is not None:
                cause = f"{image.path}: `{label_key}` holds no single text. Give one, or a record for each region."
                yield Problem(str(file), row.line, cause)
            region = replace(region, is_model_labelled=part.get("model_labelled") is True)
            single = replace(page, regions=[region], group=page.group or _text(part, group_key))
            if box := find_box_columns(list(part)):
                box.add_to(single, place, [list(part.values())[index] for index in box.indexes], context.settings)
            yield single


def _page(image: ImageFile, record: dict[str, Any], file: Path, line: int | None) -> Page:
    """With what our own format says of an image besides its regions."""
    page = Page(image.path, image, (), str(file), line)
    if "regions" in record:
        number = re.fullmatch("[0-9]{1,9}", _text(record, "page") or "")
        page.group, page.number = _text(record, "group"), int(number[0]) if number else None
    return page


def _regions_of(record: dict[str, Any]) -> list[dict[Any, Any]]:
    """Each with its record's other keys. A record that lists no regions is one itself."""
    if not (key := _regions_key(record)):
        return [record]
    shared = _without_regions(record)
    if len(record[key]) > 1:
        # Such a text is that of all the regions.
        shared = {name: value for name, value in shared.items() if not is_label_name(name)}
    # What is no record can only be a region's text or its outline.
    parts = [p if isinstance(p, dict) else {"text" if isinstance(p, str) else "points": p} for p in record[key]]
    return [shared | (_with_corners(part) if key == "instances" else part) for part in parts]


def _regions_key(record: Any) -> str | None:
    return next((key for key in _REGION_KEYS if isinstance(record, dict) and isinstance(record.get(key), list)), None)


def _without_regions(record: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in _REGION_KEYS}


def _text(fields: dict[Any, Any], key: str | None) -> str | None:
    return value if isinstance(value := fields.get(key), str) else None


def _crops(crops: list[tuple[_Record, Any]], file: Path, context: Context) -> Iterator[Row]:
    """Each comes with the record that it is a part of."""
    columns, find_image = _layout([crop.fields for crop, _ in crops if isinstance(crop.fields, dict)], file, context)
    image_key, label_key, group_key, class_key = columns.keys()
    for number, ((line, given), record) in enumerate(crops, 1):
        fields = given if isinstance(given, dict) else {}
        name, label = _text(fields, image_key), _text(fields, label_key)
        if name is None or label is None:
            cause = f"record {number:,} has no single text under `{image_key if name is None else label_key}`"
            context.has_boxes |= columns.box is not None
            yield given if isinstance(given, Problem) else Problem(str(file), line, f"{cause}. Give it one.")
            continue
        page = _page(find_image(name), record, file, line)
        group = page.group if group_key is None else fields.get(group_key)
        page.regions, page.group = OneText(label), str(group) if group else None
        if columns.box:
            page.regions = (listed(label, category=_text(fields, class_key)),)
            values = [fields.get(columns.names[index]) for index in columns.box.indexes]
            columns.box.add_to(page, number, values, context.settings)
        yield page


def _crops_in(row: _Record, file: Path, context: Context) -> list[_Record]:
    """One for each labelled part of an image. MMOCR calls them instances."""
    record = row.fields
    if not (key := _regions_key(record)):
        return [row]
    parts = _regions_of(record)
    wanted = [part for part, own in zip(parts, record[key], strict=True) if not _is_ignored(own)]
    if not wanted or len(wanted) < len(parts):
        context.note(f"Passed over the images without {key} in {file}, and {key} that are marked `ignore`.")
    if not all(isinstance(part, dict) for part in record[key]):
        return [_Record(row.line, _without_regions(record))]
    if 0 < len(wanted) < len(parts):
        context.has_boxes |= any(find_box_columns(list(part)) for part in parts)
    # Several texts without boxes give the whole image no one label.
    if len(wanted) > 1 and not all(boxes := [find_box_columns(list(part)) for part in wanted]):
        context.has_boxes |= any(boxes)
        wanted = [_without_regions(record) | {"text": None}]
    return [_Record(row.line, part) for part in wanted]


def _is_ignored(region: Any) -> bool:
    return isinstance(region, dict) and any(is_set(region.get(key)) for key in IGNORING_KEYS)


def _with_corners(instance: dict[str, Any]) -> dict[str, Any]:
    """MMOCR's `bbox` is two corners."""
    box = instance.get("bbox")
    return {**instance, "bbox": [box[:2], box[2:]]} if isinstance(box, list) else instance


def _is_image_name(value: Any) -> bool:
    return isinstance(value, str) and looks_like_image(value)


def _load(file: Path, text: str) -> list[_Record]:
    """One document, or else a record on each line."""
    if not text.strip():
        return []
    try:
        return [_Record(None, record) for record in _records(parse_json(text))]
    except json.JSONDecodeError as error:
        lines = [(number, line) for number, line in enumerate(lines_of(text), 1) if line.strip()]
        like_records = sum(bool(re.fullmatch(r"\s*\{.*\}\s*", line)) for _, line in lines)
        if len(lines) == 1 or 2 * like_records <= len(lines):
            raise RefusedError(f"{file}, line {error.lineno}: this is not JSON ({error.msg}). Correct it.") from None
    rows = []
    for number, line in lines:
        try:
            record = parse_json(line)
        except json.JSONDecodeError as error:
            record = Problem(str(file), number, f"this is not JSON ({error.msg}). Correct or remove the line.")
        rows.append(_Record(number, record))
    return rows


def _is_list_of_boxes(value: Any) -> bool:
    """As ICDAR's LSVT and ArT give them under an image's name. Records that name an image are something else."""
    return isinstance(value, list) and all(
        isinstance(box, dict) and "points" in box and not any(map(_is_image_name, box.values())) for box in value
    )


def _said_of_image(value: Any) -> dict[str, Any]:
    """For detection, docTR lists an image's polygons, by class if it has several."""
    if _is_list_of_boxes(value):
        return {"regions": value}
    if not isinstance(value, dict):
        return {"text": value}
    polygons = value.get("polygons")
    by_class = {None: polygons} if isinstance(polygons, list) else polygons
    if not (isinstance(by_class, dict) and all(isinstance(listed, list) for listed in by_class.values())):
        return value
    return {"regions": [{"class": name, "points": points} for name, listed in by_class.items() for points in listed]}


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
    has_only_boxes = all(map(_is_list_of_boxes, document.values())) and any(document.values())
    if any(map(looks_like_image, document)) or (
        (has_only_texts or has_only_boxes) and not any(map(is_known_name, document))
    ):
        return [{"file": name, **_said_of_image(value)} for name, value in document.pairs]
    lists = [value for value in document.values() if isinstance(value, list)]
    is_record = label_studio.is_task(document) or any(map(_is_image_name, document.values()))
    return _records(lists[0]) if len(lists) == 1 and not is_record else [document]

"""Tables whose cells have types, and may hold the images themselves: Parquet files, and data in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.formats.columns import Columns, choose_columns, find_box_columns
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import path_rule_for
from glyphsmith.formats.marks import marks_in
from glyphsmith.formats.regions import listed


@dataclass(frozen=True)
class Table:
    file: Path
    keys: list[str]
    # The columns that seem to hold images.
    with_images: list[int]
    # Gives its rows, with at least these keys.
    records: Callable[[list[str]], Iterable[dict[Any, Any]]]
    # For a column of labels that are stored as numbers, what those stand for.
    class_names: Callable[[str | None], dict[int, str]] = lambda _: {}

    def columns(self, context: Context) -> Columns:
        image = self.with_images[0] if len(self.with_images) == 1 else None
        return choose_columns(self.keys, image, find_box_columns(self.keys), context.settings, self.file, context.whole)


def read(table: Table, context: Context) -> Iterator[Row]:
    columns, listed_in = table.columns(context), str(table.file)
    context.layouts.append(str(columns))
    image_key, label_key, group_key, class_key = columns.keys()
    box_keys = [table.keys[index] for index in columns.box.indexes] if columns.box else []
    classes = table.class_names(label_key)
    path_rule = cache(lambda: path_rule_for(table.file, _paths(table, image_key), context))
    # A table that holds its images repeats one for each of its boxes.
    repeats_images = bool(columns.box) and context.settings.boxes != "ignore"
    needed = [key for key in (*columns.keys(), *box_keys) if key is not None]
    for number, record in enumerate(table.records(needed), 1):
        name, image, label = f"{listed_in}#{number}", _image_of(record[image_key]), record.get(label_key)
        if type(label) is int:
            label = classes.get(label) if classes else str(label)
        if not isinstance(label, str) and not (context.whole and label is None):
            yield Problem(listed_in, None, f"{name}: `{label_key}` holds no text. Store the label as a string.")
            continue
        if isinstance(image, bytes):
            image = context.spool.add(image, once=repeats_images)
            if isinstance(stored := record[image_key], dict) and isinstance(stored.get("path"), str):
                name += marks_in(stored["path"])
        elif isinstance(image, str):
            image = path_rule()(image)
            name = image.path
        else:
            yield Problem(listed_in, None, f"{name}: `{image_key}` holds no image. Store its bytes there.", label or "")
            continue
        group, category = (None if record.get(key) is None else str(record[key]) for key in (group_key, class_key))
        page = Page(name, image, (listed(label, category=category),), listed_in, group=group)
        if columns.box:
            columns.box.add_to(page, number, [record[key] for key in box_keys], context.settings)
        yield page


def _image_of(value: Any) -> Any:
    return (value.get("bytes") or value.get("path")) if isinstance(value, dict) else value


def _paths(table: Table, key: str) -> list[str]:
    images = (_image_of(record[key]) for record in table.records([key]))
    return [image for image in images if isinstance(image, str)]

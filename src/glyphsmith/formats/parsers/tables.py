"""Tables whose cells have types, and may hold the images themselves: Parquet files, and data from memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.formats.columns import choose_columns, find_box_columns
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile, path_rule_for
from glyphsmith.formats.marks import marks_in
from glyphsmith.formats.regions import listed
from glyphsmith.formats.spool import Spooled

# A row's cells by their keys.
Cells = dict[Any, Any]


@dataclass(frozen=True)
class Table:
    """A cell holds an image as its path, as its bytes, as a structure with either, or as a `StoredImage`."""

    name: str
    # The paths in it count from this file's folder.
    file: Path
    keys: list[str]
    # The columns that hold the images themselves.
    with_images: list[int]
    # Gives each row's number and cells, with at least these keys.
    rows: Callable[[list[str]], Iterable[tuple[int, Cells]]]
    # For a column of labels that are stored as numbers, what those stand for.
    class_names: Callable[[str | None], dict[int, str]] = lambda _: {}

    def __str__(self) -> str:
        return self.name


def read(table: Table, context: Context) -> Iterator[Row]:
    settings, box, listed_in = context.settings, find_box_columns(table.keys), table.name
    image_column = table.with_images[0] if len(table.with_images) == 1 else None
    columns = choose_columns(table.keys, image_column, box, settings, Path(listed_in), context.whole)
    context.layouts.append(str(columns))
    image_key, label_key, group_key, class_key = columns.keys()
    box_keys = [table.keys[index] for index in box.indexes] if box else []
    classes = table.class_names(label_key)
    path_rule = cache(lambda: path_rule_for(table.file, _paths(table, image_key), context))
    # A table that holds its images repeats one for each of its boxes.
    repeats_images = bool(box) and settings.boxes != "ignore"
    for number, cells in table.rows([key for key in (*columns.keys(), *box_keys) if key is not None]):
        name, image, label = f"{listed_in}#{number}", _image_of(cells[image_key]), cells.get(label_key)
        if type(label) is int:
            label = classes.get(label) if classes else str(label)
        if not isinstance(label, str) and not (context.whole and label is None):
            remedy = "Fill the cell in, or drop the row" if label is None else "Store the label as a string"
            yield Problem(listed_in, None, f"{name}: `{label_key}` holds no text. {remedy}.")
            continue
        if isinstance(image, bytes):
            image = context.spool.add(image, once=repeats_images)
            if isinstance(stored := cells[image_key], dict) and isinstance(stored.get("path"), str):
                name += marks_in(stored["path"])
        elif isinstance(image, str):
            image = path_rule()(image)
        elif not isinstance(image, Spooled | ImageFile):
            yield Problem(
                listed_in, None, f"{name}: `{image_key}` holds no image. Give its path or bytes.", label or ""
            )
            continue
        group, category = (None if cells.get(key) is None else str(cells[key]) for key in (group_key, class_key))
        name = image.path if isinstance(image, ImageFile) else name
        page = Page(name, image, (listed(label, category=category),), listed_in, group=group)
        if box:
            box.add_to(page, number, [cells[key] for key in box_keys], settings)
        yield page


def _image_of(value: Any) -> Any:
    return (value.get("bytes") or value.get("path")) if isinstance(value, dict) else value


def _paths(table: Table, key: str) -> list[str]:
    images = (_image_of(cells[key]) for _, cells in table.rows([key]))
    return [image for image in images if isinstance(image, str)]

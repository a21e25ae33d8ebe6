"""Parquet, as Hugging Face writes it: images as bytes, as paths, or as a structure with both."""

import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.columns import choose_columns, find_box_columns
from glyphsmith.data.image_paths import path_rule_for
from glyphsmith.data.regions import AnnotatedImage, Entry, ListedRegion, merge_rows
from glyphsmith.data.relatives import marks_in
from glyphsmith.data.sample import Context
from glyphsmith.document.page import Problem

_BATCH_ROWS = 256


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise RefusedError(
            'Parquet needs pyarrow. Install the `parquet` extra: pip install ".[parquet]" in a clone of Glyphsmith.'
        )


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".parquet" or head.startswith(b"PAR1\x15")


def read(file: Path, context: Context) -> Iterator[Entry]:
    require_pyarrow()
    import pyarrow
    import pyarrow.parquet

    try:
        # From an open file, since pyarrow takes a name such as "s3:x" for a remote store.
        with file.open("rb") as content:
            yield from merge_rows(_parse(pyarrow.parquet.ParquetFile(content), file, context))
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise RefusedError(f"{file} is not a whole Parquet file ({error}). Copy it again.") from error


def _parse(table: Any, file: Path, context: Context) -> Iterator[Entry]:
    schema, listed_in = table.schema_arrow, str(file)
    keys = schema.names
    holding_bytes = [index for index, field in enumerate(schema) if "binary" in str(field.type)]
    image_column = holding_bytes[0] if len(holding_bytes) == 1 else None
    columns = choose_columns(keys, image_column, find_box_columns(keys), context.settings, file, context.whole)
    context.layouts.append(str(columns))
    image_key = keys[columns.image]
    label_key, group_key, class_key = (
        None if index is None else keys[index] for index in (columns.label, columns.group, columns.category)
    )
    box_keys = [keys[index] for index in columns.box.indexes] if columns.box else []
    classes, find_image = _class_names(schema, label_key), None
    needed = [key for key in (image_key, label_key, group_key, class_key, *box_keys) if key is not None]
    for number, record in enumerate(_records(table, needed), 1):
        name, image, label = f"{listed_in}#{number}", _image_of(record[image_key]), record.get(label_key)
        if type(label) is int:
            label = classes.get(label) if classes else str(label)
        if not isinstance(label, str) and not (context.whole and label is None):
            yield Problem(listed_in, None, f"{name}: `{label_key}` holds no text. Store the label as a string.")
            continue
        if isinstance(image, bytes):
            image = context.spool.add(image)
            if isinstance(stored := record[image_key], dict) and isinstance(stored.get("path"), str):
                name += marks_in(stored["path"])
        elif isinstance(image, str):
            find_image = find_image or path_rule_for(file, _paths(table, image_key), context)
            image = find_image(image)
            name = image.path
        else:
            yield Problem(listed_in, None, f"{name}: `{image_key}` holds no image. Store its bytes there.", label or "")
            continue
        group, category = (None if record.get(key) is None else str(record[key]) for key in (group_key, class_key))
        row = AnnotatedImage(name, image, listed_in, [ListedRegion(label, group=group, category=category)])
        if columns.box:
            columns.box.add_to(row, number, [record[key] for key in box_keys], context.settings)
        yield row


def _records(table: Any, keys: list[str]) -> Iterator[dict[str | None, Any]]:
    for batch in table.iter_batches(_BATCH_ROWS, columns=list(dict.fromkeys(keys))):
        yield from batch.to_pylist()


def _image_of(value: Any) -> Any:
    return (value.get("bytes") or value.get("path")) if isinstance(value, dict) else value


def _paths(table: Any, key: str) -> list[str]:
    images = (_image_of(record[key]) for record in _records(table, [key]))
    return [image for image in images if isinstance(image, str)]


def _class_names(schema: Any, key: str | None) -> dict[int, str]:
    """Hugging Face stores a class as a number, and the names in the file's metadata."""
    try:
        return dict(enumerate(json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]["names"]))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}

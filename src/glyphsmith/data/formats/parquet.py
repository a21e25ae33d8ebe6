"""Parquet, as Hugging Face writes it: images as bytes, as paths, or as a structure with both."""

import json
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.boxes import BoxColumns, cut_boxes
from glyphsmith.data.columns import choose_columns
from glyphsmith.data.locating import locator_for
from glyphsmith.data.sample import Context, Problem, Row, Sample

_BATCH_ROWS = 256


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise RefusedError(
            'Parquet needs pyarrow. Install the `parquet` extra: pip install ".[parquet]" in a clone of Glyphsmith.'
        )


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".parquet" or head.startswith(b"PAR1\x15")


def read(file: Path, context: Context) -> Iterator[Row]:
    require_pyarrow()
    import pyarrow
    import pyarrow.parquet

    try:
        # From an open file, since pyarrow takes a name such as "s3:x" for a remote store.
        with file.open("rb") as content:
            table = pyarrow.parquet.ParquetFile(content)
            boxes = BoxColumns.among(table.schema_arrow.names)
            yield from cut_boxes(_rows(table, boxes.places if boxes else [], file, context), boxes, file, context)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise RefusedError(f"{file} is not a whole Parquet file ({error}). Copy it again.") from error


def _rows(table: Any, box_places: list[int], file: Path, context: Context) -> Iterator[tuple[Row, Sequence[Any]]]:
    schema, listed_in = table.schema_arrow, str(file)
    holding_bytes = [index for index, field in enumerate(schema) if "binary" in str(field.type)]
    columns = choose_columns(
        schema.names, holding_bytes[0] if len(holding_bytes) == 1 else None, context.settings, file, box_places
    )
    image_key, label_key = schema.names[columns.image], schema.names[columns.label]
    group_key = None if columns.group is None else schema.names[columns.group]
    box_keys = [schema.names[place] for place in box_places]
    classes, locate = _class_names(schema, label_key), None
    for number, record in enumerate(_records(table, [image_key, label_key, group_key or label_key, *box_keys]), 1):
        name, image, label = f"{listed_in}#{number}", _image_of(record[image_key]), record[label_key]
        if type(label) is int:
            label = classes.get(label) if classes else str(label)
        group = None if group_key is None or record[group_key] is None else str(record[group_key])
        row: Row
        if not isinstance(label, str):
            row = Problem(listed_in, None, f"{name}: `{label_key}` holds no text. Store the label as a string.")
        elif isinstance(image, bytes):
            row = Sample(name, label, context.spool.add(image), listed_in, None, group)
        elif isinstance(image, str):
            locate = locate or locator_for(
                file, _paths(table, image_key), context.settings.images, context.notes.append
            )
            row = Sample(locate(image).path, label, locate(image), listed_in, None, group)
        else:
            row = Problem(listed_in, None, f"{name}: `{image_key}` holds no image. Store its bytes there.", label)
        yield row, [record[key] for key in box_keys]


def _records(table: Any, keys: list[str]) -> Iterator[dict[str, Any]]:
    for batch in table.iter_batches(_BATCH_ROWS, columns=list(dict.fromkeys(keys))):
        yield from batch.to_pylist()


def _image_of(value: Any) -> Any:
    return (value.get("bytes") or value.get("path")) if isinstance(value, dict) else value


def _paths(table: Any, key: str) -> list[str]:
    images = (_image_of(record[key]) for record in _records(table, [key]))
    return [image for image in images if isinstance(image, str)]


def _class_names(schema: Any, key: str) -> dict[int, str]:
    """Hugging Face stores a class as a number, and the names in the file's metadata."""
    try:
        return dict(enumerate(json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]["names"]))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}

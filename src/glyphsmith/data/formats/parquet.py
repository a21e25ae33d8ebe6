"""Parquet, as Hugging Face writes it: images as bytes, as paths, or as a structure with both."""

import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from glyphsmith.data.columns import choose_columns
from glyphsmith.data.locating import locator_for
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.data.spool import spool
from glyphsmith.errors import RefusedError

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
            yield from _rows(pyarrow.parquet.ParquetFile(content), file, context)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise RefusedError(f"{file} is not a whole Parquet file ({error}). Copy it again.") from error


def _rows(table: Any, file: Path, context: Context) -> Iterator[Row]:
    schema, listed_in = table.schema_arrow, str(file)
    holding_bytes = [index for index, field in enumerate(schema) if "binary" in str(field.type)]
    columns = choose_columns(
        schema.names, holding_bytes[0] if len(holding_bytes) == 1 else None, context.settings, file
    )
    image_key, label_key = schema.names[columns.image], schema.names[columns.label]
    group_key = None if columns.group is None else schema.names[columns.group]
    classes, locate, number = _class_names(schema, label_key), None, 0
    for batch in table.iter_batches(_BATCH_ROWS, columns=list({image_key, label_key, group_key or label_key})):
        for record in batch.to_pylist():
            number += 1
            name, image, label = f"{listed_in}#{number}", record[image_key], record[label_key]
            image = (image.get("bytes") or image.get("path")) if isinstance(image, dict) else image
            if type(label) is int:
                label = classes.get(label) if classes else str(label)
            group = None if group_key is None or record[group_key] is None else str(record[group_key])
            if not isinstance(label, str):
                yield Problem(listed_in, None, f"{name}: `{label_key}` holds no text. Store the label as a string.")
            elif isinstance(image, bytes):
                yield Sample(name, label, spool(image), listed_in, None, group)
            elif isinstance(image, str):
                locate = locate or locator_for(file, [image], context.settings.images, context.notes.append)
                yield Sample(locate(image).path, label, locate(image), listed_in, None, group)
            else:
                yield Problem(listed_in, None, f"{name}: `{image_key}` holds no image. Store its bytes there.", label)


def _class_names(schema: Any, key: str) -> dict[int, str]:
    """Hugging Face stores a class as a number, and the names in the file's metadata."""
    try:
        return dict(enumerate(json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]["names"]))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}

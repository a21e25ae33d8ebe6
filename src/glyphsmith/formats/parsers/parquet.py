"""Parquet, as Hugging Face writes it: images as bytes, as paths, or as a structure with both."""

import json
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.document.page import Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers import tables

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
            yield from tables.read(_table(pyarrow.parquet.ParquetFile(content), file), context)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise RefusedError(f"{file} is not a whole Parquet file ({error}). Copy it again.") from error


def _table(parquet: Any, file: Path) -> tables.Table:
    def rows(keys: list[str]) -> Iterator[tuple[int, tables.Cells]]:
        batches = parquet.iter_batches(_BATCH_ROWS, columns=list(dict.fromkeys(keys)))
        return enumerate((cells for batch in batches for cells in batch.to_pylist()), 1)

    schema = parquet.schema_arrow
    holding_bytes = [index for index, field in enumerate(schema) if "binary" in str(field.type)]
    return tables.Table(str(file), file, schema.names, holding_bytes, rows, partial(_class_names, schema))


def _class_names(schema: Any, key: str | None) -> dict[int, str]:
    """Hugging Face stores a class as a number, and the names in the file's metadata."""
    try:
        return dict(enumerate(json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]["names"]))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}

"""Tables whose cells have types, and may hold images: Parquet files, data from memory, and a run's copy of that."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from glyphsmith.core.files import as_bytes, check_format_version
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.formats.columns import choose_columns, find_box_columns
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile, path_rule_for
from glyphsmith.formats.marks import marks_in
from glyphsmith.formats.regions import listed
from glyphsmith.formats.spool import Spooled
from glyphsmith.formats.syntax import DAMAGE
from glyphsmith.formats.writers.labels import file_name

# A row's cells by their keys.
Cells = dict[Any, Any]
_BATCH_ROWS = 256
_COPY_MARK, _COPY_VERSION = "glyphsmith_table", 1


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


def read_table(table: Table, context: Context) -> Iterator[Row]:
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
        name, image, label = f"{listed_in}#{number}", image_in(cells[image_key]), cells.get(label_key)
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
            cause = f"{name}: `{image_key}` holds no image. Give its path or bytes."
            yield Problem(listed_in, None, cause, label or "")
            continue
        group, category = (None if cells.get(key) is None else str(cells[key]) for key in (group_key, class_key))
        name = image.path if isinstance(image, ImageFile) else name
        page = Page(name, image, (listed(label, category=category),), listed_in, group=group)
        if box:
            box.add_to(page, number, [cells[key] for key in box_keys], settings)
        yield page


def image_in(value: Any) -> Any:
    """Hugging Face gives a structure with either the bytes or the path."""
    return (value.get("bytes") or value.get("path")) if isinstance(value, dict) else value


def _paths(table: Table, key: str) -> list[str]:
    images = (image_in(cells[key]) for _, cells in table.rows([key]))
    return [image for image in images if isinstance(image, str)]


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise RefusedError(
            'Parquet needs pyarrow. Install the `parquet` extra: pip install ".[parquet]" in a clone of Glyphsmith.'
        )


def is_parquet(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".parquet" or head.startswith(b"PAR1\x15")


def read_parquet(file: Path, context: Context) -> Iterator[Row]:
    """As Hugging Face writes it: images as bytes, as paths, or as a structure with both."""
    require_pyarrow()
    import pyarrow
    import pyarrow.parquet

    try:
        # From an open file, since pyarrow takes a name such as "s3:x" for a remote store.
        with file.open("rb") as content:
            yield from read_table(_parquet_table(pyarrow.parquet.ParquetFile(content), file), context)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise RefusedError(f"{file} is not a whole Parquet file ({error}). Copy it again.") from error


def _parquet_table(parquet: Any, file: Path) -> Table:
    def rows(keys: list[str]) -> Iterator[tuple[int, Cells]]:
        batches = parquet.iter_batches(_BATCH_ROWS, columns=list(dict.fromkeys(keys)))
        return enumerate((cells for batch in batches for cells in batch.to_pylist()), 1)

    schema = parquet.schema_arrow
    holding_bytes = [index for index, field in enumerate(schema) if "binary" in str(field.type)]
    return Table(str(file), file, schema.names, holding_bytes, rows, partial(_class_names, schema))


def _class_names(schema: Any, key: str | None) -> dict[int, str]:
    """Hugging Face stores a class as a number, and the names in the file's metadata."""
    try:
        return dict(enumerate(json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]["names"]))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def is_copy(file: Path, head: bytes) -> bool:
    return head.startswith(b'{"%s": ' % _COPY_MARK.encode())


def files_of_copy(table: Table, name: str) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each image, and then of the table under this `name`.

    Its first line describes the table, and each other line is a row's number and cells.
    """
    about = {"keys": table.keys, "with_images": table.with_images, "paths_from": str(table.file.absolute().parent)}
    lines, names = [json.dumps({_COPY_MARK: _COPY_VERSION, **about})], dict[Spooled, str]()
    for number, cells in table.rows(table.keys):
        values = [cells[key] for key in table.keys]
        for column in table.with_images:
            if isinstance(image := values[column], Spooled):
                if image not in names:
                    names[image] = file_name(len(names) + 1, "", content := image.read())
                    yield names[image], content
                values[column] = {"copy": names[image]}
        lines.append(json.dumps([number, *values], ensure_ascii=False))
    yield name, as_bytes("\n".join([*lines, ""]))


def read_copy(file: Path, context: Context) -> Iterator[Row]:
    """As the very table that was copied, whatever the settings."""
    try:
        about, *lines = map(json.loads, file.read_bytes().splitlines())
        check_format_version(about[_COPY_MARK], _COPY_VERSION, file)
        keys, with_images, rows = about["keys"], about["with_images"], []
        for number, *values in lines:
            for column in with_images:
                if isinstance(cell := values[column], dict) and "copy" in cell:
                    values[column] = ImageFile(str(file.parent / cell["copy"]))
            rows.append((number, dict(zip(keys, values, strict=True))))
        table = Table(str(file), Path(about["paths_from"], file.name), keys, with_images, lambda _: rows)
    except (*DAMAGE, OSError) as error:
        raise RefusedError(
            f"{file} is a run's copy of its data, but is damaged ({error!r}). Give the data again."
        ) from None
    return read_table(table, context)

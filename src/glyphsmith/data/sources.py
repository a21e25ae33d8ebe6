"""What a caller may give as data: paths, data frames, and (image, text) pairs."""

import hashlib
import math
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import numpy as np
from PIL import Image

from glyphsmith.core.files import PathLike, cannot_write, write_quickly
from glyphsmith.core.messages import ImageError, RefusedError, log
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Region
from glyphsmith.formats.columns import find_box_columns, is_label_name
from glyphsmith.formats.parsers.tables import Cells, Table, files_of_copy, image_in
from glyphsmith.formats.spool import Spool, Spooled
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import ImageSource, load_grey_or_rgb


class DataFrame(Protocol):
    """Of pandas or polars."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


_Label: TypeAlias = str | Sequence[str | Region | Mapping[str, Any]]
Data: TypeAlias = (
    PathLike | DataFrame | Iterable[PathLike | DataFrame] | Iterable[tuple[ImageSource | IO[bytes], _Label]]
)
# One data set. As text, it gives its name.
Source = Path | Table

_LONGEST_NAME = 80


def as_sources(data: Data, name: str = "data") -> list[Source]:
    """`name` is that of the argument, by which data from memory is then known."""
    if isinstance(data, Mapping):
        raise RefusedError(f"`{name}` is a dict. Give its items() if they are (image, text) pairs, or a data frame.")
    given: Any = data
    is_several = isinstance(given, Iterable) or hasattr(given, "__getitem__")
    items = iter(given if is_several and not _is_one_set(given) else [given])
    sets, sources = list(islice(items, 1)), list[Source]()
    if sets and not _is_one_set(sets[0]):
        return [_table_of_pairs(chain(sets, items), f"<{name}>")]
    sets += items
    for number, one in enumerate(sets, 1):
        if not _is_one_set(one):
            raise RefusedError(f"Item {number} of `{name}` is no path or data frame. Give only those, or only pairs.")
        own_name = f"<{name} {number}>" if len(sets) > 1 else f"<{name}>"
        sources.append(Path(one) if isinstance(one, str | os.PathLike) else _table_of_frame(one, own_name))
    return sources


def _is_one_set(data: object) -> bool:
    """A path or a data frame."""
    return isinstance(data, str | os.PathLike) or (hasattr(type(data), "columns") and hasattr(data, "__getitem__"))


def _table_of_frame(frame: DataFrame, name: str) -> Table:
    """Its images are encoded at once, as those of pairs are, so the caller may then drop them."""
    if not hasattr(frame, "to_dict"):
        raise RefusedError(
            f"{name} is of the type {type(frame).__name__}. Give a pandas or polars DataFrame; collect a lazy one."
        )
    keys, spool = list(map(str, frame.columns)), Spool()
    if repeated := [key for key, uses in Counter(keys).items() if uses > 1]:
        raise RefusedError(f"{name} has several columns named `{repeated[0]}`. Rename or drop all but one.")
    box, columns, with_images = find_box_columns(keys), [], []
    for index, (key, column) in enumerate(zip(keys, frame.columns, strict=True)):
        cells = frame[column].to_list()
        if any(map(_holds_image, cells)) and not (box and index in box.indexes):
            with_images.append(index)
            columns.append([_image(cell, spool, f"Row {number} of {name}") for number, cell in enumerate(cells, 1)])
            continue
        if is_label_name(key) and any(type(cell) is int for cell in cells):
            log.warning("`%s` of %s holds numbers, which have no leading zeros. Read the table as text.", key, name)
        columns.append(list(map(_plain, cells)))

    def rows(_: list[str]) -> Iterator[tuple[int, Cells]]:
        return enumerate((dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)), 1)

    return Table(name, Path(name), keys, with_images, rows)


def _table_of_pairs(pairs: Iterable[Any], name: str) -> Table:
    """A pair with several regions gives a row for each, as in any table of boxes."""
    spool, rows = Spool(), list[tuple[int, Cells]]()
    for number, pair in enumerate(pairs, 1):
        where = f"Item {number} of {name}"
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise RefusedError(
                f"{where} is of the type {type(pair).__name__}, and not a pair. "
                "Give paths, data frames, or (image, text) pairs such as zip(images, texts)."
            )
        image = _image(pair[0], spool, where)
        rows += [(number, {"image": image, "points": None, "ignore": None} | cells) for cells in _label(pair[1], where)]
    has_boxes = any(cells["points"] for _, cells in rows)
    return Table(name, Path(name), ["image", "text", *["points", "ignore"] * has_boxes], [0], lambda _: rows)


def _label(label: Any, where: str) -> list[Cells]:
    """Texts without points are the lines of one transcript, which is empty for an image that shows none."""
    if not isinstance(label, list | tuple):
        if isinstance(label, os.PathLike) or not isinstance(text := _plain(label), str | int | None):
            raise RefusedError(
                f"{where} has the type {type(label).__name__} as its text. Give (image, text), in that order."
            )
        return [{"text": text}]
    boxes, lines = [], []
    for region in label:
        if isinstance(region, Region):
            fields = _plain({"text": region.text, "points": region.points, "ignore": region.ignored})
        else:
            fields = _plain(region if isinstance(region, Mapping) else {"text": region})
        if fields.keys() - {"text", "points", "ignore"} or not isinstance(fields.get("text"), str | None):
            raise RefusedError(
                f"{where} has a region that cannot be used: {str(region)[:80]}. "
                'Give a text, a Region, or a dict with "text" and "points".'
            )
        if fields.get("points"):
            # An ignored box needs no text, even where crops are cut.
            boxes.append(fields | {"text": fields.get("text") or ("" if fields.get("ignore") else None)})
        elif fields.get("text") and not fields.get("ignore"):
            lines.append(fields["text"])
    if lines or not boxes:
        # An image whose regions say nothing has not been labelled.
        boxes.append({"text": None if label and not lines else "\n".join(lines)})
    return boxes


def _holds_image(cell: Any) -> bool:
    if isinstance(cell, dict):
        return isinstance(cell.get("bytes"), bytes)
    is_array = isinstance(cell, np.ndarray) and cell.ndim > 1
    return is_array or isinstance(cell, bytes | bytearray | Image.Image) or hasattr(cell, "read")


def _image(given: Any, spool: Spool, where: str) -> Spooled | str | None:
    """A path stays one."""
    image = image_in(given)
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    if _is_missing(image):
        return None
    try:
        if hasattr(image, "read"):
            if (page := page_of(image)).error:
                raise page.error
            image = page.image.read()
        elif not isinstance(image, bytes | bytearray):
            image = as_png(load_grey_or_rgb(image))
    except ImageError as error:
        raise RefusedError(f"{where} cannot be used: {error}") from error
    return spool.add(bytes(image), once=True)


def _is_missing(cell: Any) -> bool:
    return (
        cell is None or type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and math.isnan(cell))
    )


def _plain(cell: Any) -> Any:
    """As JSON can hold it. What is neither text nor a number, such as a date, may name a group but is no label."""
    if type(cell) is str:
        return cell
    if _is_missing(cell):
        return None
    if hasattr(cell, "tolist"):
        return _plain(cell.tolist())
    if isinstance(cell, list | tuple):
        return list(map(_plain, cell))
    if isinstance(cell, Mapping):
        return {str(key): _plain(value) for key, value in cell.items()}
    if isinstance(cell, os.PathLike):
        return os.fsdecode(cell)
    return cell if isinstance(cell, str | int | float) else {type(cell).__name__: str(cell)}


def paths_among(sources: Iterable[Source]) -> list[Path]:
    return [source for source in sources if isinstance(source, Path)]


def set_names(sources: Sequence[Source]) -> tuple[str, ...]:
    """Fit for file names. The parts of each path that the others do not share: a/svt/gt.txt is svt."""
    resolved = [(source.file if isinstance(source, Table) else source).resolve() for source in sources]
    all_parts = [list(path.parts if path.is_dir() else path.with_name(path.stem).parts) for path in resolved]
    for end in (0, -1):
        while sources and all(len(parts) > 1 and parts[end] == all_parts[0][end] for parts in all_parts):
            for parts in all_parts:
                parts.pop(end)
    names: list[str] = []
    for parts in all_parts:
        name = re.sub(r"\W+", "-", "-".join(parts))[-_LONGEST_NAME:].strip("-") or "set"
        # Some file systems ignore case.
        while name.casefold() in map(str.casefold, names):
            name += f"-{len(names) + 1}"
        names.append(name)
    return tuple(names)


@contextmanager
def kept_in_run(out: Path, data: Data, valid: Data) -> Iterator[tuple[list[Path], list[Path]]]:
    """The paths of a run's data. What comes from memory is copied into the run's folder, and is then like any other.

    If the block fails before the run has written those paths down, the new copies are removed.
    """
    sides = as_sources(data), as_sources(valid, "valid")
    home, new = out / "copied-data", list[Path]()
    new_folders = [folder for folder in (home, *home.parents) if not folder.exists()]
    try:
        data_paths, valid_paths = (
            [source if isinstance(source, Path) else _copy(source, home, new) for source in side] for side in sides
        )
        del sides
        yield data_paths, valid_paths
    except BaseException:
        configs = b"".join(file.read_bytes() for file in out.glob("config*.yaml"))
        for folder in new:
            if folder.name.encode() not in configs:
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        raise


def _copy(table: Table, home: Path, new: list[Path]) -> Path:
    """Its folder is named by its content. So it replaces nothing, and the processes of one run may all make it."""
    name, digest = f"{set_names([table])[0]}.jsonl", hashlib.sha256()
    new.append(partial := home / f".{uuid.uuid4().hex}.partial")
    for file, content in files_of_copy(table, name):
        write_quickly(partial / file, content)
        digest.update(file.encode() + content)
    folder = home / digest.hexdigest()[:16]
    try:
        new.append(partial.rename(folder))
    except OSError as error:
        shutil.rmtree(partial)
        if not (folder / name).is_file():
            raise cannot_write(folder, error) from error
    return folder / name

"""Data frames and (image, text) pairs as tables. Their images are encoded at once, so the caller may then drop them."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.messages import log
from glyphsmith.document.page import Region
from glyphsmith.formats.columns import find_box_columns, is_label_name
from glyphsmith.formats.parsers.tables import Cells, Table
from glyphsmith.formats.spool import Spool, Spooled
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import load_grey_or_rgb


class DataFrame(Protocol):
    """Of pandas or polars."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "__getitem__")


def table_of_frame(frame: DataFrame, name: str) -> Table:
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


def table_of_pairs(pairs: Iterable[Any], name: str) -> Table:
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
    """A path stays one. Hugging Face gives a structure with either that or the bytes."""
    image: Any = (given.get("bytes") or given.get("path")) if isinstance(given, dict) else given
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    if _is_missing(image):
        return None
    try:
        if hasattr(image, "read"):
            image = _content_of(image)
        elif not isinstance(image, bytes | bytearray):
            pixels = load_grey_or_rgb(image)
            image = as_png(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    except ImageError as error:
        raise RefusedError(f"{where} cannot be used: {error}") from error
    return spool.add(bytes(image), once=True)


def _content_of(file: Any) -> bytes:
    """It is left where it was, so that it can be given again."""
    try:
        start = file.tell() if hasattr(file, "seekable") and file.seekable() else None
        content = file.read()
        if start is not None:
            file.seek(start)
    except (OSError, ValueError) as error:
        raise ImageError(f"its file cannot be read ({error}). Give it open, in the mode 'rb'.") from error
    if not isinstance(content, bytes):
        raise ImageError("its file gives text. Open it in the mode 'rb'.")
    return content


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

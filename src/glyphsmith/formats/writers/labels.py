"""Writing labelled crops as a folder, as LMDB or as Parquet, and whole images as a folder.

Images keep their bytes. They are named by number, and by marks that keep related ones together.
"""

import io
import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import lmdb
from PIL import Image

from glyphsmith.core.outputs import Outputs
from glyphsmith.document.page import Page, Region
from glyphsmith.formats import LABELS_FILE, WHOLE_LABELS_FILE
from glyphsmith.formats.marks import digest_text, marks, original_of
from glyphsmith.formats.parsers import lmdb_store
from glyphsmith.formats.parsers.list_layout import is_from_spreadsheet, quoted
from glyphsmith.media.image_formats import is_heic

Entries = Iterable[tuple[Page, bytes]]

_CHUNK = 100
_FIRST_MAP_BYTES = 1 << 20
_SUFFIXES = {"jpeg": "jpg", "mpo": "jpg", "tiff": "tif", "jpeg2000": "jp2"}
# This is how the `datasets` library knows a column of images.
_FEATURES = {"image": {"_type": "Image"}, "text": {"dtype": "string", "_type": "Value"}}


def _chunks(entries: Entries) -> Iterator[list[tuple[int, Page, bytes]]]:
    """Each crop with its number and its image, a few at a time."""
    numbered = ((number, *entry) for number, entry in enumerate(entries, 1))
    while chunk := list(islice(numbered, _CHUNK)):
        yield chunk


def _marks(crop: Page) -> str:
    # The copies of a line that was cut from a page go with that page.
    origin = None if crop.cut_from else crop.copy_key
    copy = original_of(crop.name) or (origin and digest_text(origin))
    return marks(crop.cut_from, crop.group and digest_text(crop.group), copy)


def file_name(number: int, marked: str, content: bytes) -> str:
    """With the extension of its format, or as .bin if it is no image."""
    kind = "bin"
    # Pillow raises many types on damaged data.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        kind = "heic" if is_heic(content) else str(Image.open(io.BytesIO(content)).format).lower()
    return f"{number:07}{marked}.{_SUFFIXES.get(kind, kind)}"


def write_folder(entries: Entries, out: Path, outputs: Outputs) -> None:
    rows = []
    for chunk in _chunks(entries):
        files = {}
        for number, crop, content in chunk:
            name = file_name(number, _marks(crop), content)
            files[out / name] = content
            rows.append((name, crop.text))
        outputs.write_many(files)
    outputs.write(out / LABELS_FILE, label_rows(rows))


def label_rows(rows: list[tuple[str, str]]) -> str:
    # Labels that look as if a spreadsheet had quoted them survive only if they are quoted once more.
    if is_from_spreadsheet(label for _, label in rows):
        rows = [(quoted(name), quoted(label)) for name, label in rows]
    return "".join(f"{name}\t{label}\n" for name, label in rows)


def write_whole_folder(entries: Entries, out: Path, outputs: Outputs) -> None:
    """The images with a labels.jsonl."""
    named: list[tuple[str, Page]] = []
    # The pages of one file share its copy.
    copies: dict[str, str] = {}
    for image, content in entries:
        if not (image.number and image.name in copies):
            copies[image.name] = file_name(len(named) + 1, marks(copy=original_of(image.name)), content)
            outputs.write_many({out / copies[image.name]: content})
        named.append((copies[image.name], image))
    outputs.write(out / WHOLE_LABELS_FILE, whole_label_rows(named))


def whole_label_rows(named: Iterable[tuple[str, Page]]) -> str:
    """The text of a labels.jsonl. Each image comes with its name as seen from that file's folder."""
    rows = []
    for name, image in named:
        extras = {key: value for key, value in (("page", image.number), ("group", image.group)) if value}
        record = {"file": name, **extras, "regions": list(map(_region, image.regions))}
        rows.append(json.dumps(record, ensure_ascii=False) + "\n")
    return "".join(rows)


def _region(box: Region) -> dict[str, Any]:
    region: dict[str, Any] = {"text": box.text or None}
    if box.points:
        region["points"] = [[int(value) if value % 1 == 0 else float(value) for value in point] for point in box.points]
    if box.ignored:
        region["ignore"] = True
    if box.is_model_labelled:
        region["model_labelled"] = True
    return region


def write_lmdb(entries: Entries, out: Path, outputs: Outputs) -> None:
    """The map grows as needed, because on Windows the file takes the map's whole size."""
    out.mkdir(parents=True, exist_ok=True)
    outputs.reserve(out / lmdb_store.FILE_NAME)
    count = 0
    with lmdb.open(str(out), map_size=_FIRST_MAP_BYTES, lock=False, sync=False) as environment:
        for chunk in _chunks(entries):
            pairs = []
            for number, crop, content in chunk:
                pairs.append((lmdb_store.IMAGE_KEY % number, content))
                pairs.append((lmdb_store.LABEL_KEY % number, crop.text.encode()))
                if marked := _marks(crop):
                    pairs.append((lmdb_store.NAME_KEY % number, file_name(number, marked, content).encode()))
            _put(environment, pairs)
            count += len(chunk)
        # Last, so that a database left by a crash is refused rather than taken for whole.
        _put(environment, [(lmdb_store.COUNT_KEY, b"%d" % count)])
        environment.sync(True)


def _put(environment: lmdb.Environment, pairs: list[tuple[bytes, bytes]]) -> None:
    while True:
        try:
            with environment.begin(write=True) as transaction:
                transaction.cursor().putmulti(pairs)
            return
        except lmdb.MapFullError:
            environment.set_mapsize(2 * environment.info()["map_size"])


def write_parquet(entries: Entries, out: Path, outputs: Outputs) -> None:
    import pyarrow
    import pyarrow.parquet

    image = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    metadata = {"huggingface": json.dumps({"info": {"features": _FEATURES}})}
    schema = pyarrow.schema({"image": image, "text": pyarrow.string()}, metadata)
    out.parent.mkdir(parents=True, exist_ok=True)
    with outputs.reserve(out).open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for chunk in _chunks(entries):
            images = [{"bytes": content, "path": file_name(at, _marks(crop), content)} for at, crop, content in chunk]
            writer.write_table(pyarrow.table({"image": images, "text": [crop.text for _, crop, _ in chunk]}, schema))


WRITERS: dict[str, Callable[[Entries, Path, Outputs], None]] = {
    "folder": write_folder,
    "lmdb": write_lmdb,
    "parquet": write_parquet,
}

"""Every format of labels, and telling which of them a file is in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from glyphsmith.core.files import glimpse, head_of
from glyphsmith.core.outputs import is_predictions, is_summary
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import Row
from glyphsmith.formats import LABELS_FILE
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers import (
    beside_images,
    box_rows,
    json_labels,
    lists,
    lmdb_store,
    page_xml,
    ppocrlabel,
    tables,
    tfrecord,
    workbook,
)
from glyphsmith.formats.parsers.beside_images import is_text_file
from glyphsmith.formats.parsers.boxes import BOX_FORMATS, read_boxes
from glyphsmith.formats.syntax import Recognises


class FileFormat(NamedTuple):
    recognises: Recognises
    read: Callable[[Path, Context], Iterator[Row]]


# In the order in which they are asked.
FILE_FORMATS = {
    "lmdb": FileFormat(lmdb_store.recognises, lmdb_store.read),
    "parquet": FileFormat(tables.is_parquet, tables.read_parquet),
    "tfrecord": FileFormat(tfrecord.recognises, tfrecord.read),
    "workbook": FileFormat(workbook.recognises, workbook.read),
    "xml": FileFormat(page_xml.recognises, page_xml.read),
    "page": FileFormat(page_xml.is_page, page_xml.read),
    "alto": FileFormat(page_xml.is_alto, page_xml.read),
    "table": FileFormat(tables.is_copy, tables.read_copy),
    "ppocrlabel": FileFormat(ppocrlabel.recognises, ppocrlabel.read),
    "json": FileFormat(json_labels.recognises, json_labels.read),
    "mjsynth": FileFormat(lists.is_mjsynth, lists.read_mjsynth),
    "list": FileFormat(lists.recognises, lists.read),
}
# These have no file of labels, and are given the images.
IMAGE_FORMATS: dict[str, Callable[[Sequence[Path], Path, Context], Iterator[Row]]] = {
    "pairs": beside_images.read_pairs,
    "names": beside_images.read_names,
    "classes": beside_images.read_classes,
}

# Label files by their format.
LabelFiles = dict[str, list[Path]]


@dataclass(frozen=True)
class Found:
    """The label files of a format, or the images where it has none; and notes on what was passed over."""

    format: str
    files: list[Path]
    notes: list[str] = field(default_factory=list)
    # Boxes were passed over for these.
    has_boxes: bool = False

    def read(self, source: Path, context: Context) -> Iterator[Row]:
        """`source` is the path that they were found at. No image is opened."""
        if self.format in IMAGE_FORMATS:
            return IMAGE_FORMATS[self.format](self.files, source, context)
        if self.format in BOX_FORMATS:
            return read_boxes(self.format, self.files, source, context)
        return (row for file in self.files for row in FILE_FORMATS[self.format].read(file, context))


def by_format(files: Sequence[Path], settings: DataSettings, is_named: bool = False) -> LabelFiles:
    """Glyphsmith's own results, and a labelling tool's bookkeeping, name images too. They count only when named."""
    found: LabelFiles = {}
    for file in files:
        if is_text_file(file) or file.name.startswith((".", "~$")) or not file.is_file():
            continue
        head = head_of(file)
        is_bookkeeping = is_predictions(head) or is_summary(head) or file.name == ppocrlabel.STATE_FILE
        # TensorBoard's events are TFRecords.
        is_bookkeeping = is_bookkeeping or file.name.startswith("events.out.tfevents")
        if (is_named or not is_bookkeeping) and (name := _format_of(file, head, settings)):
            found.setdefault(name, []).append(file)
    return found


def _format_of(file: Path, head: bytes, settings: DataSettings) -> str | None:
    """None also for a file of another format than the one that is asked for."""
    wanted = settings.format
    if wanted in ("page", "alto"):
        return wanted if FILE_FORMATS[wanted].recognises(file, head) else None
    name = next((name for name, candidate in FILE_FORMATS.items() if candidate.recognises(file, head)), None)
    if name in ("json", "list") and wanted is None and file.name != LABELS_FILE:
        return next((name for name, candidate in BOX_FORMATS.items() if candidate.recognises(file, head)), name)
    # These two can look alike, and the settings decide between them.
    if name in ("list", "mjsynth") and wanted in ("list", "mjsynth"):
        return wanted
    if name == "mjsynth" and settings.label_column:
        name = "list"
    return name if wanted in (None, name) else None


def box_files(files: Iterable[Path], wanted: str | None = None) -> LabelFiles:
    """By their format, which is the `wanted` one if that is given."""
    asked = {name: kind for name, kind in BOX_FORMATS.items() if wanted in (None, name)}
    found: LabelFiles = {}
    blank = []
    for file in files:
        if is_text_file(file) or file.name in box_rows.CLASS_FILES or not file.is_file():
            continue
        head = head_of(file)
        if name := next((name for name, kind in asked.items() if kind.recognises(file, head)), None):
            found.setdefault(name, []).append(file)
        elif file.suffix.lower() == ".txt" and not glimpse(head).strip():
            blank.append(file)
    # An empty file is that of an image without a target, but only the others can tell its format.
    for name in ("yolo", "dota", "icdar"):
        if blank and (name in found or name == wanted):
            found[name] = sorted([*found.get(name, ()), *blank])
    return found

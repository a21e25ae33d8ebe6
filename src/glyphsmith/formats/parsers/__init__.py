"""One module for each way of storing labels. Each yields images with their regions, and what it cannot parse."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from glyphsmith.data.regions import Entry
from glyphsmith.data.sample import Context
from glyphsmith.formats.parsers import (
    beside_images,
    json_labels,
    lists,
    lmdb_store,
    mjsynth,
    page_xml,
    parquet,
    ppocrlabel,
    tfrecord,
    workbook,
)


class FileFormat(NamedTuple):
    """`recognises` judges by a file's name and its first bytes."""

    recognises: Callable[[Path, bytes], bool]
    read: Callable[[Path, Context], Iterator[Entry]]


# In the order in which they are asked.
FILE_FORMATS = {
    "lmdb": FileFormat(lmdb_store.recognises, lmdb_store.read),
    "parquet": FileFormat(parquet.recognises, parquet.read),
    "tfrecord": FileFormat(tfrecord.recognises, tfrecord.read),
    "workbook": FileFormat(workbook.recognises, workbook.read),
    "xml": FileFormat(page_xml.recognises, page_xml.read),
    "page": FileFormat(partial(page_xml.has_root, "PcGts"), page_xml.read),
    "alto": FileFormat(partial(page_xml.has_root, "alto"), page_xml.read),
    "ppocrlabel": FileFormat(ppocrlabel.recognises, ppocrlabel.read),
    "json": FileFormat(json_labels.recognises, json_labels.read),
    "mjsynth": FileFormat(mjsynth.recognises, mjsynth.read),
    "list": FileFormat(lists.recognises, lists.read),
}
# These have no file of labels, and are given the images.
IMAGE_FORMATS: dict[str, Callable[[Sequence[Path], Path, Context], Iterator[Entry]]] = {
    "pairs": beside_images.read_pairs,
    "names": beside_images.read_names,
    "classes": beside_images.read_classes,
}

"""One module for each way of storing labels."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from glyphsmith.data.formats import (
    beside_images,
    json_labels,
    lists,
    lmdb_store,
    mjsynth,
    page_xml,
    parquet,
    ppocrlabel,
    tfrecord,
)
from glyphsmith.data.sample import Context, Row


class FileFormat(Protocol):
    """A module with these two functions."""

    def recognises(self, file: Path, head: bytes) -> bool:
        """Judging by the file's name and its first bytes."""

    def read(self, file: Path, context: Context) -> Iterator[Row]:
        """Every row, usable or not."""


# In the order in which they are asked.
FILE_FORMATS: dict[str, FileFormat] = {
    "lmdb": lmdb_store,
    "parquet": parquet,
    "tfrecord": tfrecord,
    "xml": page_xml,
    "page": page_xml.Schema("PcGts"),
    "alto": page_xml.Schema("alto"),
    "ppocrlabel": ppocrlabel,
    "json": json_labels,
    "mjsynth": mjsynth,
    "list": lists,
}
# These have no file of labels, and are given the images.
IMAGE_FORMATS: dict[str, Callable[[Sequence[Path], Path, Context], Iterator[Row]]] = {
    "pairs": beside_images.read_pairs,
    "names": beside_images.read_names,
    "classes": beside_images.read_classes,
}

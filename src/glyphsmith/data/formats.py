"""The interface of a data format, and the choice among formats."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from glyphsmith.data import labels_tsv
from glyphsmith.data.sample import Problem, Sample
from glyphsmith.errors import RefusedError


class Format(Protocol):
    """A module with these two functions. List it in `FORMATS` and every command takes that format."""

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Iterator[Sample | Problem]:
        """Every row, usable or not, without opening the images."""


FORMATS: tuple[Format, ...] = (labels_tsv,)


def read_rows(path: Path) -> list[Sample | Problem]:
    """All the rows of one data set: at least one."""
    layout = f"a folder of images with a {labels_tsv.FILE_NAME} (file name, tab, text on each line)"
    if not path.exists():
        raise RefusedError(f"There is no data at {path}. Give {layout}.")
    for candidate in FORMATS:
        if candidate.recognises(path):
            if rows := list(candidate.read(path)):
                return rows
            raise RefusedError(f"The list of labels in {path} is empty. Give {layout}.")
    inner = sorted(str(file.parent) for file in path.glob(f"*/{labels_tsv.FILE_NAME}"))
    hint = f" These folders inside it have one: {', '.join(inner[:5])}." if inner else ""
    raise RefusedError(f"Found no labels in {path}. Give {layout}.{hint}")

"""What every data format is read into."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from glyphsmith.images.loading import read_file


class StoredImage(Protocol):
    """Where a sample's image lies: a file today, or a record in a larger store. It must pickle, for workers."""

    def read(self) -> bytes:
        """The encoded image. Raises `ImageError`."""


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path

    def read(self) -> bytes:
        return read_file(self.path)


@dataclass(frozen=True, slots=True)
class Problem:
    """A row that cannot be used. `label` is what an evaluation counts as misread."""

    file: str
    line: int | None
    message: str
    label: str = ""

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


@dataclass(frozen=True, slots=True)
class Sample:
    """A label, in NFC and logical order, with its image. `listed_in` and `line` say where the label stands."""

    name: str
    label: str
    image: StoredImage
    listed_in: str
    line: int | None = None

    def problem(self, cause: str) -> Problem:
        return Problem(self.listed_in, self.line, f"{self.name}: {cause}", self.label)

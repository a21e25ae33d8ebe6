"""Samples, the problems of rows that give none, and what the steps of reading a data set share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import read_text
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.charsets import Charset
from glyphsmith.data.spool import Spool
from glyphsmith.document.page import Page, Problem


class NoTextsError(RefusedError):
    """Crops were asked of data that has only boxes."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} Boxes without texts give no crops. To learn from them where text is, give --whole to `train`, "
            "as also to `check` and `convert`."
        )


Row = Page | Problem


def files_of(rows: Iterable[Row]) -> Iterator[str]:
    """The label files and the image files that they come from."""
    seen = set()
    for row in rows:
        listed_in = row.file if isinstance(row, Problem) else row.listed_in
        if listed_in not in seen:
            seen.add(listed_in)
            yield listed_in
        if isinstance(row, Page):
            yield row.name


@dataclass
class Context:
    """What a format is told, and its `notes` on whatever it guessed or passed over, for the user to see."""

    settings: DataSettings
    charset: Charset | None = None
    # The images are read whole, so a region may lack its text, and no damaged one costs its image the others.
    whole: bool = False
    notes: list[str] = field(default_factory=list)
    # How the tables were found to be laid out, in words.
    layouts: list[str] = field(default_factory=list)
    spool: Spool = field(default_factory=Spool)
    # For each line that was cut from a page so far, the file that describes it.
    described_in: dict[tuple[str, str], str] = field(default_factory=dict)
    # For each folder of YOLO's label files, what its data.yaml says, and what kind of rows they have.
    descriptions: dict[Path, dict[str, Any]] = field(default_factory=dict)
    # It is known once the crops have been cut.
    has_boxes: bool = False

    def note(self, text: str) -> None:
        self.notes.append(text)

    def read_text(self, file: Path) -> str:
        return read_text(file, self.settings.encoding, option="encoding")

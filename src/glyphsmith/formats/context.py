"""What the parsers of one data set are told, and what they have to tell."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from glyphsmith.core.files import read_text
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.formats.spool import Spool
from glyphsmith.text.charsets import Charset, load_charset


class NoTextsError(RefusedError):
    """Crops were asked of data that has only boxes."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} Boxes without texts give no crops. To learn from them where text is, give --whole to `train`, "
            "as also to `check` and `convert`."
        )


@dataclass
class Context:
    """`notes` say whatever was guessed or passed over, for the user to see."""

    settings: DataSettings
    # The images are read whole, so a region may lack its text, and no damaged one costs its image the others.
    whole: bool = False
    notes: list[str] = field(default_factory=list)
    # How the tables were found to be laid out, in words.
    layouts: list[str] = field(default_factory=list)
    spool: Spool = field(default_factory=Spool)
    # For each folder of YOLO's label files, what its data.yaml says, and what kind of rows they have.
    descriptions: dict[Path, dict[str, Any]] = field(default_factory=dict)
    # It is known once the crops have been cut.
    has_boxes: bool = False

    @cached_property
    def charset(self) -> Charset | None:
        return load_charset(self.settings.charset) if self.settings.charset else None

    def note(self, text: str) -> None:
        self.notes.append(text)

    def noting(self, name: str) -> Callable[[str], None]:
        """Takes the notes on one image."""
        return lambda text: self.note(f"{name}: {text}")

    def read_text(self, file: Path) -> str:
        return read_text(file, self.settings.encoding, option="encoding")

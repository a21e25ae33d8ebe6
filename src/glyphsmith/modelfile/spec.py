"""What a model file says about itself: everything, besides the graph, that reading or further training needs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from glyphsmith._version import __version__
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.calibration import Calibration
from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.text.alphabet import NO_CLASS
from glyphsmith.text.direction import Direction
from glyphsmith.text.metrics import Protocol

FORMAT_VERSION = 5

OutputKind = Literal["ctc", "class", "steps"]
Span = tuple[float, float]


class Architecture(BaseModel):
    """An encoder's name, and the arguments that build it and its head again."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    options: dict[str, Any] = {}


class Constraint(BaseModel):
    """A reading must keep to all that is set."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: str | None = None
    pattern: str | None = None
    lexicon: tuple[str, ...] | None = Field(None, min_length=1)


class LanguageModel(BaseModel):
    """In a search, each symbol's probability under the n-grams is raised to `weight`, and gets `bonus` nats."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    grams: str
    weight: float = Field(ge=0, le=10)
    bonus: float = Field(ge=-10, le=10)


class Shapes(BaseModel):
    """The spans of the training crops' heights, of their widths over their heights, and of that for each character.

    `frame_height` is the height of those that have the shape of a camera's frame, or 0 if next to none have.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    heights: Span
    aspects: Span
    character_aspects: Span
    median_height: float
    frame_height: float

    def describe(self) -> str:
        return "{:.0f} to {:.0f} pixels high and {:.1f} to {:.1f} times as wide".format(*self.heights, *self.aspects)


class ModelSpec(BaseModel):
    """A classifier's `alphabet` holds the names of its classes. Only a `steps` model has a `max_length`.

    A CTC model's frames cross the crop once for each of its `text_rows`, from the top one down.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    written_by: str = f"glyphsmith {__version__}"
    architecture: Architecture
    output: OutputKind
    alphabet: tuple[str, ...]
    direction: Direction
    preprocessing: Preprocessing
    max_length: int = Field(0, ge=0, le=10_000)
    beam_width: int = Field(1, ge=1, le=100)
    calibration: Calibration | None = None
    constraint: Constraint | None = None
    language: LanguageModel | None = None
    shapes: Shapes | None = None
    text_rows: int = Field(1, ge=1, le=16)
    detector: DetectorSpec | None = None

    @property
    def reads_text(self) -> bool:
        """False for a classifier, whose label is a single symbol: the name of a class."""
        return self.output != "class"

    @property
    def blank_label(self) -> str:
        """The label of an image that shows nothing."""
        return "" if self.reads_text else NO_CLASS

    def count_symbols(self, label: str) -> int:
        return len(label) if self.reads_text else 1

    def protocol(self, ignore_case: bool = False, alnum: bool = False) -> Protocol:
        """How this model's readings are compared with labels."""
        return Protocol(ignore_case, alnum, are_classes=not self.reads_text)

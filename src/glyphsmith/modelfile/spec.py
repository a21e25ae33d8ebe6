"""What a model file says about itself: everything, besides the graph, that reading or further training needs."""

from collections.abc import Callable
from enum import IntEnum
from typing import Annotated, Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from glyphsmith._version import __version__
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.calibration import Calibration
from glyphsmith.modelfile.scorer import Coverage, Scorer
from glyphsmith.text.alphabet import NO_CLASS
from glyphsmith.text.direction import Direction
from glyphsmith.text.metrics import ScoringProtocol

CELL, SIDE_STEP, REACH = 4, 32, 3.0
# Of text, in the detector's pixels: the height that it sees best, and those that it can see at all.
USUAL_HEIGHT, LEAST_HEIGHT, MOST_HEIGHT = 16.0, 5.5, 64.0
FORMAT_VERSION = 7

OutputKind = Literal["ctc", "class", "steps"]
Span = tuple[float, float]
_Margin = Annotated[float, Field(ge=0, le=1000)]


class Channel(IntEnum):
    """What the detector gives for each cell of `CELL` pixels, of an image whose sides are multiples of `SIDE_STEP`.

    A cell describes the piece of a text's middle line that lies within `REACH` text heights of it, so a line of any
    length is found by going from cell to cell.
    """

    # The log-odds that the cell lies on the middle line of a wanted text.
    SCORE = 0
    # From the cell to the middle of its piece of that line, and half of the piece's length, in text heights.
    ACROSS, DOWN, HALF_LENGTH = 1, 2, 3
    # Of the text's height over `USUAL_HEIGHT`.
    LOG_HEIGHT = 4
    # Of twice the text's angle, which is the same for a text that is upside down.
    AXIS_COS, AXIS_SIN = 5, 6
    # Of the angle itself. Both are near 0 where the detector cannot tell which way is up.
    COS, SIN = 7, 8


class OrderRules(BaseModel):
    """Where people's reading orders differ. The first choice of each is the usual one.

    `flow` says what is read as columns: running `text`, any `columns` of texts, or nothing, which leaves `rows`.
    Marginal `notes` come after their column, before it, or beside their lines.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    flow: Literal["text", "columns", "rows"] = "text"
    notes: Literal["after", "beside", "before"] = "after"
    page_numbers: Literal["first", "last"] = "first"


class DetectorSpec(BaseModel):
    """An image's *size* is the root of its area. It is searched once at each of `sizes`, the smallest first.

    `trained_size` is the usual size of the training images. The built-in detector, which finds any text, has none.
    A text is cut out with `margins` along and across it, in text heights. `calibration` is for regions' confidences.
    If it learned from loose boxes, a region's points lie `drawn_margins` beyond its text, as those did.
    `further_odds` scales the odds of every find but an image's likeliest. It is low where those were often false.
    `empty_confidence` is the probability that an image in which nothing is found has no text. Unmeasured, it is 0.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[int, int, int, int, int] = (16, 24, 48, 80, 112)
    sizes: tuple[Annotated[float, Field(ge=16, le=10_000)], ...] = Field(
        (96, 288, 864, 2000), min_length=1, max_length=8
    )
    trained_size: float | None = Field(None, gt=0)
    margins: tuple[float, float] = (0.25, 0.12)
    drawn_margins: tuple[_Margin, _Margin] | None = None
    further_odds: float = Field(1.0, gt=0, le=1)
    order: OrderRules = OrderRules()
    calibration: Calibration | None = None
    empty_confidence: float | None = Field(None, ge=0, le=1)
    scorer: Scorer | None = None


_UNFITTED_DETECTOR = DetectorSpec()


class DetectorGraph(Protocol):
    """Whether ONNX Runtime or torch runs it."""

    def maps(self, images: Pixels) -> NDArray[np.float32]:
        """(batch, channels, rows, columns)."""


class Architecture(BaseModel):
    """An encoder's name, and the arguments that build it and its head again."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    options: dict[str, Any] = {}


class Constraint(BaseModel):
    """A reading must keep to all that is set. Only a `check` that has a name can be stored."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: str | None = None
    pattern: str | None = None
    lexicon: tuple[str, ...] | None = Field(None, min_length=1)
    check: str | Callable[[str], object] | None = None


class LanguageModel(BaseModel):
    """In a search, each symbol's probability under the n-grams is raised to `weight`, and gets `bonus` nats.

    With `code_symbols`, a text may as well be a code, each place of which holds any of so many symbols.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    grams: str
    weight: float = Field(ge=0, le=10)
    bonus: float = Field(ge=-10, le=10)
    code_symbols: int | None = Field(None, ge=2)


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


class ModelSpec(BaseModel):
    """A classifier's `alphabet` holds the names of its classes. Only a `steps` model has a `max_length`.

    A CTC model's frames cross the crop once for each of its `text_rows`, from the top one down.
    `calibration`, `empty_confidence` and `scorer` are for crops, and a detector has its own. A model without a
    `detector` borrows the built-in one, and `borrowed_detector` has what was fitted for the two together.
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
    empty_confidence: float | None = Field(None, ge=0, le=1)
    scorer: Scorer | None = None
    constraint: Constraint | None = None
    language: LanguageModel | None = None
    shapes: Shapes | None = None
    text_rows: int = Field(1, ge=1, le=16)
    detector: DetectorSpec | None = None
    borrowed_detector: DetectorSpec | None = None

    @property
    def any_detector(self) -> DetectorSpec:
        """The model's own, or else the built-in one's."""
        return self.detector or self.borrowed_detector or _UNFITTED_DETECTOR

    def with_detector_spec(self, detector: DetectorSpec) -> Self:
        """In place of `any_detector`."""
        return self.model_copy(update={"detector" if self.detector else "borrowed_detector": detector})

    def with_coverage(self, coverage: Coverage | None) -> Self:
        """Of the images that it was trained on: whole ones, or else crops."""
        fitted = self.detector or self
        changes = {"scorer": fitted.scorer and fitted.scorer.model_copy(update={"coverage": coverage})}
        return self.model_copy(update={"detector": fitted.model_copy(update=changes)} if self.detector else changes)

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

    def protocol(self, ignore_case: bool = False, alnum: bool = False) -> ScoringProtocol:
        """How this model's readings are compared with labels."""
        return ScoringProtocol(ignore_case, alnum, are_classes=not self.reads_text)

"""The detector's part of a model file: what it says about itself, and what its graph takes and gives.

The graph takes uint8 RGB images, (batch, height, width, 3), whose sides are multiples of `SIDE_STEP`. For each cell
of `CELL` pixels it gives the `Channel`s. A cell describes the piece of a text's middle line that lies within `REACH`
text heights of it, so a line of any length is found by going from cell to cell.
"""

from enum import IntEnum
from typing import Annotated, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.calibration import Calibration

CELL, SIDE_STEP, REACH = 4, 32, 3.0
# Of text, in the detector's pixels: the height that it sees best, and those that it can see at all.
USUAL_HEIGHT, LEAST_HEIGHT, MOST_HEIGHT = 16.0, 5.5, 64.0


class Channel(IntEnum):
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

    `trained_size` is the usual size of the training images. The embedded detector, which finds any text, has none.
    A text is cut out with `margins` along and across it, in text heights. `calibration` is for regions' confidences.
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
    further_odds: float = Field(1.0, gt=0, le=1)
    order: OrderRules = OrderRules()
    calibration: Calibration | None = None
    empty_confidence: float | None = Field(None, ge=0, le=1)


class DetectorGraph(Protocol):
    """Whether ONNX Runtime or torch runs it."""

    def maps(self, images: Pixels) -> NDArray[np.float32]:
        """(batch, channels, rows, columns)."""

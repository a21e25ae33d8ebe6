"""What a model file stores of its scorer, which weighs the signs that a reading is wrong."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

_STORED = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

# What a confidence is of: a text that was read, all the texts of an image, or an image in which none was read.
Subject = Literal["text", "image", "empty"]
Unit = Literal["crops", "images", "lines"]


class Sign(BaseModel):
    """A measure up to `usual` says nothing. Each `spread` beyond that adds `weight` to the log-odds of a mistake."""

    model_config = _STORED

    usual: float
    spread: float = Field(gt=0)
    weight: float = Field(ge=0)


class Rarities(BaseModel):
    """For each value, minus the logarithm of the share of the labels whose own value is as rare or rarer."""

    model_config = _STORED

    common: dict[str, float] = {}
    other: float = 0

    def of(self, value: object) -> float:
        return self.common.get(str(value), self.other)


class Cut(NamedTuple):
    """The readings from a threshold up. Those of one image may fail together, so they count as fewer `independent`."""

    threshold: float
    accepted: int
    wrong: int
    independent: int


class Coverage(BaseModel):
    """What thresholds accept of a `total` of crops, images or lines, which are in so many `images`."""

    model_config = _STORED

    unit: Unit
    total: int
    images: int
    cuts: tuple[Cut, ...]


class Scorer(BaseModel):
    """`lengths` and `forms` are of the labelled texts, and `counts` of how many a whole image has.

    `wanted` has the weights of a detection's score and of its reading's support, and a bias, for the log-odds that it
    is a wanted text. `completeness` is the probability that no text is missed where all that was read is right.
    """

    model_config = _STORED

    signs: dict[Subject, dict[str, Sign]] = {}
    lengths: Rarities = Rarities()
    forms: Rarities = Rarities()
    counts: Rarities = Rarities()
    wanted: tuple[float, float, float] = (1, 1, 0)
    completeness: float = Field(1, ge=0, le=1)
    coverage: Coverage | None = None

"""What a model read in one image."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Character:
    """`confidence` is the network's own. `position` runs from 0 at the left edge to 1, if the network can tell."""

    text: str
    confidence: float
    position: float | None


@dataclass(frozen=True)
class Reading:
    """A text, or the name of a class. `confidence` is the probability that all of it is right.

    `error` is set, by `Reader.read_many` alone, for an image that could not be read. `constraint` is set if
    there is one: `met` by the text that the network would give anyway, `forced`, or `unmet` by any text that it
    can give. With an error or `unmet`, the text is empty and the confidence 0.
    `alternatives`, and the `characters` from left to right, are there if they were asked for.
    """

    text: str
    confidence: float
    error: str | None = None
    alternatives: tuple["Reading", ...] = ()
    characters: tuple[Character, ...] = ()
    constraint: Literal["met", "forced", "unmet"] | None = None

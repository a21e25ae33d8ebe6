"""What a model read in one image, and how much of it the caller wishes to know."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from glyphsmith.core.errors import RefusedError

_MOST_TOP = 100


@dataclass(frozen=True)
class Wishes:
    top: int = 1
    characters: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.top <= _MOST_TOP:
            raise RefusedError(f"`top` cannot be {self.top}. Ask for 1 to {_MOST_TOP} readings.")


PLAIN = Wishes()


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
    `alternatives`, and the `characters` from left to right, are there if they were asked for. `hint` says why
    the confidence was lowered, or what had to be guessed or passed over in the image.
    """

    text: str
    confidence: float
    error: str | None = None
    alternatives: tuple["Reading", ...] = ()
    characters: tuple[Character, ...] = ()
    constraint: Literal["met", "forced", "unmet"] | None = None
    hint: str | None = None


def as_fields(reading: Reading, wishes: Wishes = PLAIN, min_confidence: float | None = None) -> dict[str, Any]:
    """For JSON, with no more than was asked for."""
    if reading.error:
        return {"error": reading.error}
    fields = _rounded({"text": reading.text, "confidence": reading.confidence})
    fields |= {"constraint": reading.constraint} if reading.constraint else {}
    fields |= {"hint": reading.hint} if reading.hint else {}
    fields |= {} if min_confidence is None else {"review": reading.confidence < min_confidence}
    fields |= {"alternatives": list(map(as_fields, reading.alternatives))} if wishes.top > 1 else {}
    return fields | ({"characters": [_rounded(asdict(own)) for own in reading.characters]} if wishes.characters else {})


def _rounded(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in fields.items()}

"""What a model read in one image, and how much of it the caller wants to know."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from glyphsmith.core.errors import RefusedError
from glyphsmith.document.page import Character, Page, Region

_MOST_TOP = 100


@dataclass(frozen=True)
class ReadOptions:
    """Without `search_further`, an image in which nothing is found is not searched again at other sizes."""

    top: int = 1
    characters: bool = False
    whole: bool = False
    log_probs: bool = False
    search_further: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.top <= _MOST_TOP:
            raise RefusedError(f"`top` cannot be {self.top}. Ask for 1 to {_MOST_TOP} readings.")


PLAIN = ReadOptions()


@dataclass(frozen=True)
class Reading:
    """A text, or the name of a class. `confidence` is the probability that all of it is right.

    `error` is set, by `Reader.read_many` alone, for an image that could not be read. `constraint` is set if
    there is one: `met` by the text that the network would give anyway, `forced`, or `unmet` by any text that it
    can give. With an error or `unmet`, the text is empty and the confidence 0.
    `alternatives`, and the `characters` from left to right, are there if they were asked for. `hint` says why
    the confidence was lowered, or what had to be guessed or passed over in the image.

    A whole image has `regions`, in reading order, and its text is theirs, joined by newlines.
    """

    text: str
    confidence: float
    error: str | None = None
    alternatives: tuple[Region, ...] = ()
    characters: tuple[Character, ...] = ()
    constraint: Literal["met", "forced", "unmet"] | None = None
    hint: str | None = None
    regions: tuple[Region, ...] = ()

    @classmethod
    def of(cls, page: Page) -> Self:
        if page.error:
            return cls("", 0.0, str(page.error))
        if crop := _crop_of(page):
            return cls(crop.text, crop.confidence, None, crop.alternatives, crop.characters, crop.constraint, page.hint)
        return cls(page.text, page.confidence, hint=page.hint, regions=tuple(page.regions))


@dataclass(frozen=True)
class Event:
    """A text that passed in a video, by the vote of so many `frames`. `points` are from the best of them."""

    text: str
    confidence: float
    start: float
    end: float
    frames: int
    points: tuple[tuple[float, float], ...]


def _crop_of(page: Page) -> Region | None:
    """The region that fills the page, if it is a crop."""
    return page.regions[0] if len(page.regions) == 1 and not page.regions[0].points else None


def fields_of(page: Page, options: ReadOptions = PLAIN, min_confidence: float | None = None) -> dict[str, Any]:
    """For JSON, with no more than was asked for."""
    return as_fields(Reading.of(page), replace(options, whole=not _crop_of(page)), min_confidence)


def as_fields(reading: Reading, options: ReadOptions = PLAIN, min_confidence: float | None = None) -> dict[str, Any]:
    """For JSON, with no more than was asked for."""
    if reading.error:
        return {"error": reading.error}
    if options.whole:
        fields = _text_fields(reading, PLAIN, min_confidence)
        fields["regions"] = [
            _text_fields(region, options, min_confidence) | {"points": list(map(list, region.points))}
            for region in reading.regions
        ]
        return fields
    return _text_fields(reading, options, min_confidence)


def _text_fields(reading: Reading | Region, options: ReadOptions, min_confidence: float | None) -> dict[str, Any]:
    fields = _rounded({"text": reading.text, "confidence": reading.confidence})
    if reading.constraint:
        fields["constraint"] = reading.constraint
    if isinstance(reading, Reading) and reading.hint:
        fields["hint"] = reading.hint
    if min_confidence is not None:
        fields["review"] = reading.confidence < min_confidence
    if options.top > 1:
        fields["alternatives"] = [_text_fields(other, PLAIN, None) for other in reading.alternatives]
    if options.characters:
        fields["characters"] = [_rounded(asdict(character)) for character in reading.characters]
    return fields


def _rounded(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in fields.items()}

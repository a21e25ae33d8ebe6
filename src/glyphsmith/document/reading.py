"""The public view of a page that was read, as an object, as JSON and in a notebook; and how much of it is wanted."""

import base64
from collections import deque
from dataclasses import InitVar, asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.document.given import GivenImage
from glyphsmith.document.page import Character, Page, Region
from glyphsmith.document.reasons import SURE, Reason
from glyphsmith.media.loading import Scan, cut_box, load_image

_MOST_TOP = 100
# A notebook can show so many of the last images that were given in memory. It opens a file again.
_MOST_IMAGES_KEPT = 8
_LONGEST_SIDE = 900


@dataclass(frozen=True)
class ReadOptions:
    top: int = 1
    characters: bool = False
    min_confidence: float | None = None
    # A CTC network's frames, in each region's evidence.
    log_probs: bool = False
    # All that the scorer sees, in the evidence of each region and each candidate.
    measures: bool = False
    # An image in which nothing is found is searched again at other sizes.
    search_further: bool = True
    # A page holds on to an image that was given in memory, and a `Reading` can show its picture.
    keep_images: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.top <= _MOST_TOP:
            raise RefusedError(f"`top` cannot be {self.top}. Ask for 1 to {_MOST_TOP} readings.")
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise RefusedError(f"`min_confidence` cannot be {self.min_confidence}. Give a number from 0 to 1.")

    @property
    def sure_from(self) -> float:
        return SURE if self.min_confidence is None else self.min_confidence


PLAIN = ReadOptions()


@dataclass(slots=True)
class _Origin:
    """What a reading needs in order to show itself, and is no part of its value."""

    options: ReadOptions = PLAIN
    is_whole: bool = False
    image: GivenImage | None = None


_with_images_in_memory = deque[_Origin]()


@dataclass(frozen=True)
class Reading:
    """What a model read in one image. It is immutable.

    >>> reading = reader.read("plate.jpg")
    >>> reading.file, reading.text, round(reading.confidence, 2)
    ('plate.jpg', 'AB 1234', 0.99)

    `text` is a text, or the name of a class. `confidence` is the probability that all of it is right.
    `file` is the image's path, if it had one, and `page` counts from 1 in a file of several pages. Two readings are
    equal if they say the same, wherever they come from.

    `error` is set for an image that could not be read; `Reader.read` raises it instead. `constraint` is set if there
    is one: `met` by the text that the network would give anyway, `forced`, or `unmet` by any text that it can give.
    With an error or `unmet`, the text is empty and the confidence 0.

    A reading below `min_confidence`, or else below 0.9, has `reasons`: codes such as `cut_off` and `too_dark`. `hint`
    gives them in words, and says what had to be guessed or passed over in the image.

    `alternatives`, and the `characters` from left to right, are there if they were asked for. `review` is set if a
    `min_confidence` was given, and is true of a reading that is less sure, or has an error.

    A whole image has `regions`, in reading order, and its text is theirs, joined by newlines. Each has `text`,
    `confidence`, `points`, `constraint`, `reasons`, `alternatives` and `characters`.

    In a notebook, a reading shows its picture with its regions. Of images in memory, only the last 8 are kept for that.
    """

    text: str
    confidence: float
    error: str | None = None
    alternatives: tuple[Region, ...] = ()
    characters: tuple[Character, ...] = ()
    constraint: Literal["met", "forced", "unmet"] | None = None
    hint: str | None = None
    regions: tuple[Region, ...] = ()
    file: str | None = field(default=None, compare=False)
    page: int | None = field(default=None, compare=False)
    review: bool | None = None
    reasons: tuple[Reason, ...] = ()
    _origin: InitVar[_Origin] = _Origin()  # noqa: RUF009 - Only one with an image is ever changed.

    def __post_init__(self, _origin: _Origin) -> None:
        object.__setattr__(self, "_origin", _origin)

    @classmethod
    def of(cls, page: Page, options: ReadOptions = PLAIN) -> Self:
        """For Glyphsmith's own use."""
        is_crop = len(page.regions) == 1 and not page.regions[0].points
        own, regions = (page.regions[0], ()) if is_crop else (Region(page.text), tuple(page.regions))
        error, least = str(page.error) if page.error else None, options.min_confidence
        return cls(
            own.text,
            page.confidence,
            error,
            own.alternatives,
            own.characters,
            own.constraint,
            page.hint,
            regions,
            page.name or None,
            page.number,
            None if least is None else bool(error) or page.confidence < least,
            page.reasons,
            _origin_of(page, options, not is_crop),
        )

    def to_dict(self) -> dict[str, Any]:
        """As `glyphsmith read --json` prints it.

        >>> reader.read("plate.jpg").to_dict()
        {'file': 'plate.jpg', 'text': 'AB 1234', 'confidence': 0.993182}
        """
        place = {key: value for key, value in (("file", self.file), ("page", self.page)) if value}
        if self.error:
            return place | {"error": self.error}
        origin: _Origin = vars(self)["_origin"]
        options = origin.options
        if not (origin.is_whole or self.regions):
            return place | _fields(self, options.min_confidence) | _details(self, options)
        regions = [
            _fields(own, options.min_confidence) | _details(own, options) | {"points": list(map(list, own.points))}
            for own in self.regions
        ]
        return place | _fields(self, options.min_confidence) | {"regions": regions}

    def _repr_html_(self) -> str:
        """Its picture with its regions, above its texts."""
        from html import escape

        name = f"{self.file or ''}#{self.page}" if self.page else self.file
        notes = "".join(f"<div>{escape(note)}</div>" for note in (name, self.error, self.hint) if note)
        if self.error:
            return notes
        rows = "".join(
            '<tr><td dir="auto" style="text-align: start; white-space: pre-wrap" '
            f'class="tex2jax_ignore mathjax_ignore">{escape(own.text)}</td><td>{own.confidence:.1%}</td></tr>'
            for own in self.regions or [self]
        )
        image = vars(self)["_origin"].image
        return f"{notes}{_picture(self, image) if image else ''}<table>{rows}</table>"


def _origin_of(page: Page, options: ReadOptions, is_whole: bool) -> _Origin:
    if not (options.keep_images and isinstance(image := page.image, GivenImage)):
        return _Origin(options, is_whole)
    origin = _Origin(options, is_whole, GivenImage(image.document, image.box) if image.document else image)
    if not (image.document or isinstance(image.source, str)):
        _with_images_in_memory.append(origin)
        if len(_with_images_in_memory) > _MOST_IMAGES_KEPT:
            _with_images_in_memory.popleft().image = None
    return origin


def _fields(reading: Reading | Region, min_confidence: float | None) -> dict[str, Any]:
    fields: dict[str, Any] = {"text": reading.text, "confidence": round(reading.confidence, 6)}
    if reading.constraint:
        fields["constraint"] = reading.constraint
    if reading.reasons:
        fields["reasons"] = list(reading.reasons)
    if isinstance(reading, Reading) and reading.hint:
        fields["hint"] = reading.hint
    if min_confidence is not None:
        fields["review"] = reading.confidence < min_confidence
    return fields


def _details(reading: Reading | Region, options: ReadOptions) -> dict[str, Any]:
    """No more than was asked for."""
    details: dict[str, Any] = {}
    if options.top > 1:
        details["alternatives"] = [_fields(other, None) for other in reading.alternatives]
    if options.characters:
        details["characters"] = [
            {key: round(value, 6) if isinstance(value, float) else value for key, value in asdict(character).items()}
            for character in reading.characters
        ]
    return details


def _picture(reading: Reading, image: GivenImage) -> str:
    """Nothing, if its file is gone."""
    from html import escape

    from glyphsmith.document.multipage import Document, may_have_pages
    from glyphsmith.media.image_formats import as_jpeg

    source = image.source
    try:
        if isinstance(source, str) and may_have_pages(Path(source)):
            with Document(Path(source)) as document:
                source = document.scan(min(reading.page or 1, document.count))
        pixels = source.pixels if isinstance(source, Scan) else load_image(source)
        # Regions lie in the whole image.
        pixels = cut_box(pixels, image.box) if image.box and not reading.regions else pixels
    except ImageError:
        return ""
    height, width, _ = pixels.shape
    jpeg = base64.b64encode(as_jpeg(pixels, _LONGEST_SIDE)).decode()
    outlines = "".join(
        f'<polygon points="{" ".join(f"{x},{y}" for x, y in region.points)}" vector-effect="non-scaling-stroke">'
        f"<title>{escape(region.text)}</title></polygon>"
        for region in reading.regions
    )
    shown = round(width * min(1, _LONGEST_SIDE / max(width, height)))
    return (
        f'<svg viewBox="0 0 {width} {height}" width="{shown}" style="max-width: 100%">'
        f'<image href="data:image/jpeg;base64,{jpeg}" width="{width}" height="{height}"/>'
        f'<g fill="#00963c" fill-opacity="0.1" stroke="#00963c" stroke-width="2">{outlines}</g></svg>'
    )

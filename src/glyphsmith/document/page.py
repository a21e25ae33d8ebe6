"""A page is an image with its regions of text, whether a person labelled it or a model read it.

A photograph or a scan has a region for each text. A crop is a page whose one region fills it, and so has no points.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.messages import ImageError
from glyphsmith.document.reasons import Reason, in_words
from glyphsmith.media.loading import Pixels, load_grey_or_rgb, load_image
from glyphsmith.media.rectangles import Rectangle

Outline = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Character:
    """`confidence` is the network's own. `position` runs from 0 at the left edge to 1, if the network can tell."""

    text: str
    confidence: float
    position: float | None


class Clues(NamedTuple):
    """The detector's `score` for a text and the `support` of its reading, and whether the image has a likelier one."""

    score: float
    support: float
    is_further: bool


class Evidence(NamedTuple):
    """What a region that was read rests on, for calibration, alignment and pseudo-labels.

    `text` and `confidence` are as the recogniser gave them, with a `hint` if it lowered the latter. `log_probs` are a
    CTC network's frames, if they were asked for. `wanted` is the probability that it is a text to be read at all, which
    follows from its `clues`. `measures` are what the scorer sees of it.
    """

    text: str = ""
    confidence: float = 1.0
    hint: str | None = None
    log_probs: NDArray[np.float32] | None = None
    rectangle: Rectangle | None = None
    wanted: float = 1.0
    clues: Clues | None = None
    measures: NDArray[np.float64] | None = None

    @property
    def is_wanted(self) -> bool:
        return self.wanted >= 0.5

    @property
    def probability(self) -> float:
        """That it is wanted and read right, before calibration."""
        return self.wanted * self.confidence


class Listing(NamedTuple):
    """What only its label file knows of a region. Checking drops it."""

    # An empty text says that there is nothing to read. This is False where nobody has given a text at all.
    has_text: bool = True
    # Two points that run the way the text does, such as the ends of its baseline or of its top edge.
    direction: tuple[tuple[float, float], tuple[float, float]] | None = None
    # Where these two are not its page's.
    line: int | None = None
    group: str | None = None
    # The name of its class, such as `plate`.
    category: str | None = None
    attributes: Mapping[str, str] = {}
    # The columns of a table that give its box. Such a box may only say where a crop once lay in a photograph.
    box_columns: str | None = None
    # Why it cannot be used.
    fault: str | None = None


@dataclass(frozen=True, slots=True)
class Region:
    """A text at a place. A label may lack either its `text` or its `points`.

    `confidence` is the probability that it is a wanted text, and is read right. `points` run clockwise from the
    text's top left, in the pixels of the upright image. `alternatives`, and the `characters` from left to right, are
    there if they were asked for. `constraint` and `reasons` are as in `Reading`.
    """

    text: str = ""
    confidence: float = 1.0
    points: Outline = ()
    alternatives: tuple["Region", ...] = ()
    characters: tuple[Character, ...] = ()
    constraint: Literal["met", "forced", "unmet"] | None = None
    reasons: tuple[Reason, ...] = ()
    # A block's lines, or a line's words.
    children: tuple["Region", ...] = field(default=(), repr=False)
    # From left to right, whatever the script.
    baseline: Outline = field(default=(), repr=False)
    # Its id, in a file that gives it one.
    name: str = field(default="", repr=False)
    # There is text here, but it is neither learned nor scored.
    ignored: bool = field(default=False, repr=False)
    # A label whose points a model found, and no person drew.
    is_model_labelled: bool = field(default=False, repr=False)
    evidence: Evidence = field(default=Evidence(), repr=False, compare=False)
    listing: Listing = field(default=Listing(), repr=False, compare=False)

    @classmethod
    def at(cls, rectangle: Rectangle) -> Self:
        """Without a text yet."""
        # Adding zero takes the sign from a negative one.
        corners = rectangle.unbent().corners().round(1) + 0.0
        return cls(points=tuple((x, y) for x, y in corners.tolist()), evidence=Evidence(rectangle=rectangle))

    @property
    def rectangle(self) -> Rectangle:
        """Where it was cut, with the bend of a curved line; or else that of its four points."""
        return self.evidence.rectangle or Rectangle.of(self.points)

    def cut_at(self, rectangle: Rectangle | None) -> Self:
        """With the same points, and another `rectangle`."""
        return replace(self, evidence=self.evidence._replace(rectangle=rectangle))

    def moved(self, move: Callable[[float, float], tuple[float, float]]) -> Self:
        """With each point moved, its children's too."""
        return replace(
            self,
            points=tuple(move(*point) for point in self.points),
            baseline=tuple(move(*point) for point in self.baseline),
            children=tuple(child.moved(move) for child in self.children),
            evidence=self.evidence._replace(rectangle=None),
        )


@dataclass(slots=True)
class OneText(Sequence[Region]):
    """The regions of a labelled crop: one, with only a text. A run may hold millions, and a `Region` is larger."""

    text: str

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        return (Region(self.text),)[index]


@dataclass(frozen=True, slots=True)
class Problem:
    """A row that cannot be used. `label` is what an evaluation counts as misread."""

    file: str
    line: int | None
    message: str
    label: str = ""

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.message}"


class StoredImage(Protocol):
    """Where a page's image lies. It holds no open handle, so it can be sent to a worker process."""

    def read(self) -> bytes:
        """The encoded image. Raises `ImageError`."""


@dataclass(frozen=True)
class _NotStored:
    def read(self) -> bytes:
        raise ImageError("its pixels were not kept")


# Not frozen, since that triples the time to make a million.
@dataclass(slots=True)
class Page:
    """Without regions, it shows no text. Texts are in logical order."""

    name: str = ""
    image: StoredImage = field(default=_NotStored(), repr=False)
    regions: Sequence[Region] = ()
    # Where its label stands.
    listed_in: str = ""
    line: int | None = None
    # From 1, and only in a file of several pages.
    number: int | None = None
    # Of the upright image. Until that has been opened, the size is 0 or a guess, and the digest is 0.
    width: int = 0
    height: int = 0
    digest: int = 0
    # The number of its data set, among those of one command.
    source: int = 0
    # Pages of one group stay on one side of a split.
    group: str | None = None
    # Crops with one `copy_key` show the same piece of text, though their pixels may differ.
    copy_key: str | None = None
    # For a crop, a digest of the page or photograph that it was cut from.
    cut_from: str | None = None
    # Until it is checked, its size in the units of its regions' points, where its label file states one.
    stated_size: tuple[float, float] | None = None

    # The rest is of a reading. The probability that all of it is right, or else why its image could not be read.
    confidence: float = 1.0
    error: ImageError | None = None
    # Why it is doubted, if it is; and what had to be guessed or passed over in the image.
    reasons: tuple[Reason, ...] = ()
    hints: tuple[str, ...] = ()
    # What the scorer sees of a whole image in which no text is read.
    measures: NDArray[np.float64] | None = field(default=None, repr=False, compare=False)
    # All the texts that were detected, wanted or not, the likeliest of each search first.
    candidates: Sequence[Region] = field(default=(), repr=False)
    is_right_to_left: bool = False

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def texts(self) -> list[str]:
        """Those that are to be learned or scored."""
        return [region.text for region in self.regions if region.text and not region.ignored]

    @property
    def text(self) -> str:
        """Its texts, a line each."""
        return self.regions.text if type(self.regions) is OneText else "\n".join(self.texts)

    @property
    def unaligned(self) -> list[str]:
        """The texts whose places are unknown."""
        return [region.text for region in self.regions if region.text and not region.points]

    @property
    def lines(self) -> list[Region]:
        """Of a page whose regions are blocks."""
        return [line for block in self.regions for line in block.children]

    @property
    def hint(self) -> str | None:
        return in_words(self.reasons, self.hints)

    @property
    def aspect(self) -> float:
        return self.width / self.height

    def load(self, keep_grey: bool = False) -> Pixels:
        """Upright, and in RGB unless it is stored in grey and is to stay so. Raises `ImageError`."""
        # An image that is cut from another has its pixels, without being encoded and decoded.
        if cut := getattr(self.image, "cut", None):
            return np.asarray(cut())
        return (load_grey_or_rgb if keep_grey else load_image)(self.image.read(), page=self.number)

    def problem(self, cause: str, label: str | None = None) -> Problem:
        """It costs the page's whole text, or else the given `label`."""
        return Problem(self.listed_in, self.line, f"{self.name}: {cause}", self.text if label is None else label)


# What a row of a label file gives.
Row = Page | Problem

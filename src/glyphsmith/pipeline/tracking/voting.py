"""Letting the frames that showed one text vote on it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rapidfuzz.distance import Levenshtein

from glyphsmith.document.page import Region
from glyphsmith.document.reading import Event
from glyphsmith.media.loading import Pixels
from glyphsmith.pipeline.tracking.likelihood import Likelihood

# The weakest readings beyond so many are forgotten, so that a text may stay in view for ever.
_MOST_TEXTS = 32
# A vote is close if some place gets less than this share. So many of the best crops then settle it.
_CLEAR_SHARE, _MOST_CROPS = 0.9, 16


@dataclass(frozen=True)
class Sighting:
    """A region in the frame of this `number`, which stands for so many seconds of the video."""

    region: Region
    seconds: float
    number: int
    duration: float
    weight: float
    picture: Pixels | None
    crop: Pixels | None


@dataclass(frozen=True)
class Votes:
    """The sightings that gave one reading."""

    best: Sighting
    first: Sighting
    frames: int
    seconds: float
    weight: float

    @property
    def mean_weight(self) -> float:
        return self.weight / self.frames

    def joined(self, later: "Votes") -> "Votes":
        best = max(self.best, later.best, key=lambda sighting: sighting.weight)
        return Votes(
            best, self.first, self.frames + later.frames, self.seconds + later.seconds, self.weight + later.weight
        )


class Tally:
    def __init__(self) -> None:
        self.by_text: dict[str, Votes] = {}
        self.frames, self.start, self.end = 0, float("inf"), 0.0
        # Seconds in view, each counted with its sighting's weight.
        self.evidence = 0.0
        self._best: list[Sighting] = []

    @property
    def leader(self) -> str:
        return max(self.by_text, key=lambda text: self.by_text[text].weight)

    def add(self, sighting: Sighting) -> None:
        light = replace(sighting, picture=None)
        self._count(sighting.region.text, Votes(sighting, light, 1, sighting.duration, sighting.weight))
        self._keep_best([light])
        self.frames, self.start, self.end = self.frames + 1, min(self.start, sighting.seconds), sighting.seconds
        self.evidence += sighting.weight * sighting.duration

    def absorb(self, later: "Tally") -> None:
        for text, votes in later.by_text.items():
            self._count(text, votes)
        self.frames, self.start, self.end = (
            self.frames + later.frames,
            min(self.start, later.start),
            max(self.end, later.end),
        )
        self.evidence += later.evidence
        self._keep_best(later._best)

    def keep_only(self, text: str) -> None:
        votes = self.by_text[text]
        self.by_text, self.frames, self.start = {text: votes}, votes.frames, votes.first.seconds
        self._best = [sighting for sighting in self._best if sighting.region.text == text]

    def _keep_best(self, sightings: list[Sighting]) -> None:
        self._best = sorted(self._best + sightings, key=lambda sighting: -sighting.weight)[:_MOST_CROPS]

    def _count(self, text: str, votes: Votes) -> None:
        if text in self.by_text:
            votes = self.by_text[text].joined(votes)
        elif len(self.by_text) == _MOST_TEXTS:
            del self.by_text[min(self.by_text, key=lambda other: self.by_text[other].weight)]
        self.by_text[text] = votes

    def result(self, by_characters: bool, likelihood: Likelihood | None) -> tuple[Event, Pixels | None]:
        """With the best picture. Frames are too much alike to be surer together than the surest is alone."""
        weights = {text: votes.weight for text, votes in self.by_text.items()}
        text = voted_by_characters(weights) if by_characters else self.leader
        if likelihood and _least_share(text, weights) < _CLEAR_SHARE:
            crops = [sighting.crop for sighting in self._best if sighting.crop is not None]
            text = likelihood.likeliest([text, *weights], crops, [sighting.weight for sighting in self._best])
        share = _least_share(text, weights) if by_characters else weights[text] / sum(weights.values())
        best = self.by_text.get(text, self.by_text[self.leader]).best
        return Event(
            text, share * best.region.confidence, self.start, self.end, self.frames, best.region.points
        ), best.picture


def voted_by_characters(weights: Mapping[str, float]) -> str:
    pivot = min(weights, key=lambda text: sum(weights[other] * Levenshtein.distance(text, other) for other in weights))
    return "".join(max(votes, key=votes.__getitem__) for votes in _votes_by_place(pivot, weights)) or pivot


def _least_share(text: str, weights: Mapping[str, float]) -> float:
    """Of the votes, for the text's most doubtful place."""
    places = zip(_votes_by_place(text, weights), _aligned(text, text), strict=True)
    return min(votes[piece] for votes, piece in places) / sum(weights.values())


def _votes_by_place(pivot: str, weights: Mapping[str, float]) -> list[dict[str, float]]:
    places: list[dict[str, float]] = [defaultdict(float) for _ in range(2 * len(pivot) + 1)]
    for text, weight in weights.items():
        for votes, piece in zip(places, _aligned(pivot, text), strict=True):
            votes[piece] += weight
    return places


def _aligned(pivot: str, text: str) -> list[str]:
    """What the text has before, in the place of, and after each character of the pivot."""
    pieces = ["", *(piece for char in pivot for piece in (char, ""))]
    for edit in Levenshtein.editops(pivot, text):
        if edit.tag == "insert":
            pieces[2 * edit.src_pos] += text[edit.dest_pos]
        else:
            pieces[2 * edit.src_pos + 1] = text[edit.dest_pos] if edit.tag == "replace" else ""
    return pieces

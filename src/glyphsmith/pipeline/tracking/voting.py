"""Letting the frames that showed one text vote on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from glyphsmith.document.page import Region
from glyphsmith.document.reasons import Reason
from glyphsmith.media.loading import Pixels, cut_box
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.pipeline.decoding.ctc import probabilities_of
from glyphsmith.pipeline.stages import crop_for
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.direction import to_visual

# The weakest readings beyond so many are forgotten, so that a text may stay in view for ever.
_MOST_TEXTS = 32
# A vote is close if some place gets less than this share. So many of the best crops then settle it.
_CLEAR_SHARE, _MOST_CROPS = 0.9, 16
# One frame that shows something else must not rule a text out.
_LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True)
class Event:
    """A text that passed in a video, by the vote of so many `frames`.

    `confidence` ranks events, but is not calibrated. `start` and `end` are when it was first and last seen, in seconds.
    `points` are its corners in the best frame, which is saved as `picture` if `watch` was given `pictures`.
    `review` says whether it is below `min_confidence`, if that was given. `reasons` are as in `Reading`.
    """

    text: str
    confidence: float
    start: float
    end: float
    frames: int
    points: tuple[tuple[float, float], ...]
    review: bool | None = None
    picture: Path | None = None
    reasons: tuple[Reason, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """As `watch --json` prints it."""
        fields = asdict(self) | {
            "confidence": round(self.confidence, 6),
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "points": list(map(list, self.points)),
            "picture": self.picture and str(self.picture),
            "reasons": list(self.reasons) or None,
        }
        return {key: value for key, value in fields.items() if value is not None}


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


class Likelihood:
    """Settles a close vote by all that a CTC network saw in the frames, and not only by each one's first choice."""

    def __init__(self, model: ModelFile, whole: bool) -> None:
        self._model, self._whole, self._alphabet = model, whole, Alphabet(model.spec.alphabet)

    def crop_of(self, picture: Pixels, region: Region) -> Pixels:
        """The network's input."""
        shape = self._model.spec.preprocessing
        if self._whole:
            return crop_for(picture, region.rectangle, self._model.detector, shape)
        (left, top), _, (right, bottom), _ = ((round(x), round(y)) for x, y in region.points)
        return shape.apply(cut_box(picture, (left, top, right - left, bottom - top)))

    def likeliest(self, texts: Sequence[str], crops: Sequence[Pixels], weights: Sequence[float]) -> str:
        visual = [to_visual(text, self._model.spec.direction) for text in texts]
        # Composing a letter with its accent can give a character that the network has no class for.
        if self._alphabet.missing("".join(visual)):
            return texts[0]
        sequences, scores = [tuple(self._alphabet.encode(text)) for text in visual], np.zeros(len(texts))
        for positions, batch in batches_of_equal_shape(crops):
            for position, log_probs in zip(positions, self._model.graph().log_probs(batch), strict=True):
                probabilities = np.array(probabilities_of(log_probs[None], sequences))
                scores += weights[position] * np.log(probabilities + _LEAST_PROBABILITY)
        return texts[int(scores.argmax())]


class Ballot:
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

    def absorb(self, later: "Ballot") -> None:
        for text, votes in later.by_text.items():
            self._count(text, votes)
        self.frames += later.frames
        self.start, self.end = min(self.start, later.start), max(self.end, later.end)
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
        text = _voted_by_characters(weights) if by_characters else self.leader
        if likelihood and _least_share(text, weights) < _CLEAR_SHARE:
            crops = [sighting.crop for sighting in self._best if sighting.crop is not None]
            text = likelihood.likeliest([text, *weights], crops, [sighting.weight for sighting in self._best])
        share = _least_share(text, weights) if by_characters else weights[text] / sum(weights.values())
        best = self.by_text.get(text, self.by_text[self.leader]).best
        region, seen = best.region, (self.start, self.end, self.frames)
        return Event(text, share * region.confidence, *seen, region.points, reasons=region.reasons), best.picture


def _voted_by_characters(weights: Mapping[str, float]) -> str:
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

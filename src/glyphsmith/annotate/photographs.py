"""The likeliest place of a label in a photograph: a text that was detected, a part of one, or two of them joined."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from glyphsmith.document.given import page_of
from glyphsmith.document.page import Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.spec import DetectorSpec, ModelSpec
from glyphsmith.pipeline.decoding.ctc import probabilities_of
from glyphsmith.pipeline.detection.cells import Detection
from glyphsmith.pipeline.detection.search import first_look, scales_for, second_look
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.direction import to_visual
from glyphsmith.text.transcripts import plain

_LOOK_ALIKE = str.maketrans("oil", "011")
# A recogniser that has not been trained on these images may be sure of a wrong character, or of none.
_MISREAD, _OVERLOOKED = 0.015, 0.0005
_FEWEST_CHOICES = 10
_MOST_DETECTIONS, _MOST_IF_TRAINED = 30, 6
_MOST_SEEN_AGAIN, _MOST_REFITTED, _MOST_JOINED, _MOST_JOINS = 2, 1, 5, 2
# In log-odds. The detector's own boxes are better than those that are made from them.
_FOR_MADE, _FOR_TURNED, _FOR_ROUGH = -1.5, -1.0, -0.7
# Below this, the detector is unsure which way is up.
_SURELY_UPRIGHT, _ALWAYS_TURNED = 0.8, 2
# In text heights.
_MOST_GAP = 2.0


def bare(text: str) -> str:
    return "".join(filter(str.isalnum, plain(text))).translate(_LOOK_ALIKE)


class LabelEvidence:
    """How much more likely a crop makes a label than chance does, whatever the case, spaces and punctuation of both.

    `labels` show how many characters chance has to choose from.
    """

    def __init__(self, spec: ModelSpec, labels: Iterable[str]) -> None:
        self._direction = spec.direction
        self._symbols = np.array(["", *map(bare, spec.alphabet)])
        self._choices = max(_FEWEST_CHOICES, len({char for label in labels for char in bare(label)}))

    def as_seen(self, label: str) -> str:
        return bare(to_visual(label, self._direction))

    def of(self, label: str, regions: Sequence[Region]) -> list[float]:
        """In log-odds, from each region's frames. A character that the recogniser does not know can be any."""
        text = self.as_seen(label)
        crops = [region.evidence.log_probs for region in regions if region.evidence.log_probs is not None]
        classes = ["", *sorted(set(text))]
        members = (self._symbols[:, None] == np.array(classes)).astype(np.float64)
        is_character = self._symbols != ""
        members[:, ~members.any(axis=0)] = is_character[:, None] / self._choices
        members[is_character] += _MISREAD
        # Frames that are certainly blank make all crops as long.
        frames = np.zeros((len(crops), max(map(len, crops)), len(classes)))
        frames[:, :, 0] = 1
        for row, log_probs in zip(frames, crops, strict=True):
            row[: len(log_probs)] = np.exp(log_probs) @ members + _OVERLOOKED
        log_frames = np.log(frames.clip(1e-30, 1)).astype(np.float32)
        probabilities = probabilities_of(log_frames, [tuple(map(classes.index, text))] * len(crops))
        return [math.log(max(own, 1e-300)) + len(text) * math.log(self._choices) for own in probabilities]


class _Place(NamedTuple):
    """A region that may hold a label, as it was read. `prior` is what speaks for it besides, in log-odds."""

    region: Region
    prior: float

    @property
    def seen(self) -> str:
        return bare("".join(char.text for char in self.region.characters))


class Photograph:
    """It has about so many `labels`. The `pipeline` reads the regions that it is given."""

    def __init__(self, pixels: Pixels, pipeline: Pipeline, evidence: LabelEvidence, labels: int = 1) -> None:
        self._pixels, self._pipeline, self._evidence = pixels, pipeline, evidence
        self._graph = pipeline.model.graph(DETECTOR, single_threaded=True)
        self._spec = spec = pipeline.model.spec.detector or DetectorSpec()
        # Each size has its own idea of where a text ends.
        scales = scales_for(spec, *pixels.shape[1::-1])
        detections = [one for scale in scales for one in first_look(self._graph, pixels, [scale])]
        most, places = (_MOST_IF_TRAINED if spec.trained_size else _MOST_DETECTIONS) + 2 * (labels - 1), []
        for rank, detection in enumerate(sorted(detections, key=lambda one: -one.score)[:most]):
            # The built-in detector knows nothing of which text is wanted.
            prior = min(detection.score, 2) if spec.trained_size else min(detection.score, 0) / 2
            places.append((detection.rectangle, prior))
            if rank < _ALWAYS_TURNED or (detection.upright < _SURELY_UPRIGHT and 2 * rank < most):
                places.append((detection.rectangle.upside_down(), prior + _FOR_TURNED))
        self._detected = self._read(places)
        self._seen_again: dict[Rectangle, _Place] = {}

    def best_place(self, label: str, taken: Sequence[Rectangle]) -> tuple[Region | None, float]:
        """With its evidence, and away from those that are `taken`."""
        text = self._evidence.as_seen(label)
        places = [one for one in self._detected if _is_clear_of(one.region.rectangle, taken)]
        if not (text and places):
            return None, 0
        better = [self._look_again(one) for one in _most_alike(places, text)[:_MOST_SEEN_AGAIN]]
        places = [
            *(one for one in better if _is_clear_of(one.region.rectangle, taken)),
            *(_Place(region, prior + _FOR_ROUGH) for region, prior in places),
        ]
        alike = _most_alike(places, text)
        made = [(box, one.prior + _FOR_MADE) for one in alike[:_MOST_REFITTED] if (box := self._refitted(one, text))]
        if not any(text in one.seen for one in alike):
            made += islice(_joins(alike[:_MOST_JOINED]), _MOST_JOINS)
        places += self._read([pair for pair in made if _is_clear_of(pair[0], taken)])
        evidence = self._evidence.of(label, [one.region for one in places])
        pairs = [(one.region, own + one.prior) for one, own in zip(places, evidence, strict=True)]
        return max(pairs, key=lambda pair: pair[1])

    def _read(self, places: Sequence[tuple[Rectangle, float]]) -> list[_Place]:
        """From rectangles, each with its prior."""
        page = page_of(self._pixels, regions=[Region.at(rectangle) for rectangle, _ in places])
        (read,) = self._pipeline.read([page], ReadOptions(characters=True, log_probs=True))
        return [_Place(region, prior) for region, (_, prior) in zip(read.regions, places, strict=True)]

    def _look_again(self, place: _Place) -> _Place:
        """A second look gives a better box, but takes too long for all the texts."""
        first = place.region.rectangle
        if first not in self._seen_again:
            second = second_look(self._graph, self._pixels, Detection(first, 0, 1)).rectangle
            if math.cos(second.angle - first.angle) < 0:
                second = second.upside_down()
            (self._seen_again[first],) = self._read([(second, place.prior)])
        return self._seen_again[first]

    def _refitted(self, place: _Place, text: str) -> Rectangle | None:
        """Cut down to the characters of `text`, or drawn out to make room for those that it lacks."""
        seen, rectangle = place.seen, place.region.rectangle
        length = rectangle.widened(*self._spec.margins).length
        centres = [((char.position or 0) - 0.5) * length for char in place.region.characters if bare(char.text)]
        if len(seen) == len(text) or centres != sorted(centres):
            return None
        pitch = float(np.median(np.diff(centres))) if len(centres) > 1 else 0.7 * rectangle.height
        match = fuzz.partial_ratio_alignment(text, seen)
        assert match
        start = -rectangle.length / 2 - match.src_start * pitch
        end = rectangle.length / 2 + (len(text) - match.src_end) * pitch
        if match.dest_start:
            start = (centres[match.dest_start - 1] + centres[match.dest_start]) / 2
        if match.dest_end < len(seen):
            end = (centres[match.dest_end - 1] + centres[match.dest_end]) / 2
        return rectangle.between(start, end) if end - start > rectangle.height / 5 else None


def _most_alike(places: Sequence[_Place], text: str) -> list[_Place]:
    alike = [one for one in places if _shared(one.seen, text)]
    return sorted(alike, key=lambda one: -_shared(one.seen, text) - one.prior / 4)


def _shared(seen: str, text: str) -> float:
    """How many characters they have in common, with the shorter at its best place in the longer."""
    return fuzz.partial_ratio(seen, text) / 100 * min(len(seen), len(text))


def _is_clear_of(rectangle: Rectangle, taken: Sequence[Rectangle]) -> bool:
    return all(rectangle.shared_area(other) < min(rectangle.area, other.area) / 2 for other in taken)


def _joins(places: Sequence[_Place]) -> Iterator[tuple[Rectangle, float]]:
    """Of a text and one that follows it, in its row or in the next."""
    for one, other in permutations(places, 2):
        first, second = one.region.rectangle, other.region.rectangle
        if math.cos(first.angle - second.angle) < 0.95 or abs(math.log(first.height / second.height)) > 0.6:
            continue
        along, across = first.local(np.array([(second.x, second.y)]))[0]
        gap = abs(along) - (first.length + second.length) / 2
        is_beside = along > 0 and abs(across) < first.height / 2 and -first.height < gap < _MOST_GAP * first.height
        if is_beside or (gap < 0 and first.height / 2 < across < _MOST_GAP * first.height):
            corners = first.local(np.concatenate([first.corners(), second.corners()]))
            x, y = (first.x, first.y) + (corners.min(axis=0) + corners.max(axis=0)) / 2 @ first.axes()
            length, height = np.ptp(corners, axis=0).tolist()
            yield Rectangle(float(x), float(y), length, height, first.angle), min(one.prior, other.prior) + _FOR_MADE

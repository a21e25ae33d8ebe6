"""The likeliest place of each label in a photograph: a text that was found, a part of one, or two of them joined."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, permutations

import numpy as np
from rapidfuzz import fuzz

from glyphsmith.annotate.evidence import Weigher, bare
from glyphsmith.annotate.looking import Looker, Proposal
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.pipeline.detection.cells import Find
from glyphsmith.pipeline.detection.search import first_look, scales_for, second_look

_MOST_FINDS, _MOST_IF_TRAINED = 30, 6
_MOST_SEEN_AGAIN, _MOST_REFITTED, _MOST_JOINED, _MOST_JOINS = 2, 1, 5, 2
# In log-odds. The detector's own boxes are better than those that are made from them.
_FOR_MADE, _FOR_TURNED, _FOR_ROUGH = -1.5, -1.0, -0.7
# Below this, the detector is unsure which way is up.
_SURELY_UPRIGHT, _ALWAYS_TURNED = 0.8, 2
# In text heights.
_MOST_GAP = 2.0


class Photograph:
    def __init__(self, pixels: Pixels, looker: Looker, weigher: Weigher, labels: int = 1) -> None:
        self._pixels, self._looker, self._weigher = pixels, looker, weigher
        height, width, _ = pixels.shape
        # Each size has its own idea of where a text ends.
        finds = [
            find
            for scale in scales_for(looker.detector, width, height)
            for find in first_look(looker.detector_graph, pixels, [scale])
        ]
        most = (_MOST_IF_TRAINED if looker.detector.trained_size else _MOST_FINDS) + 2 * (labels - 1)
        places = []
        for rank, find in enumerate(sorted(finds, key=lambda find: -find.score)[:most]):
            prior = self._prior_of(find)
            places.append((find.rectangle, prior))
            if rank < _ALWAYS_TURNED or (find.upright < _SURELY_UPRIGHT and 2 * rank < most):
                places.append((find.rectangle.upside_down(), prior + _FOR_TURNED))
        self._found = looker.propose(pixels, places)
        self._seen_again: dict[Rectangle, Proposal] = {}

    def _prior_of(self, find: Find) -> float:
        """The embedded detector knows nothing of which text is wanted."""
        return min(find.score, 2) if self._looker.detector.trained_size else min(find.score, 0) / 2

    def _look_again(self, proposal: Proposal) -> Proposal:
        """A second look gives a better box, but takes too long for all the texts."""
        first = proposal.rectangle
        if first not in self._seen_again:
            second = second_look(self._looker.detector_graph, self._pixels, Find(first, 0, 1)).rectangle
            if math.cos(second.angle - first.angle) < 0:
                second = second.upside_down()
            (self._seen_again[first],) = self._looker.propose(self._pixels, [(second, proposal.prior)])
        return self._seen_again[first]

    def best_place(self, label: str, taken: Sequence[Rectangle]) -> tuple[Rectangle, float] | None:
        """With its evidence, and away from those that are `taken`."""
        text = self._weigher.as_seen(label)
        found = [one for one in self._found if _is_clear_of(one.rectangle, taken)]
        if not (text and found):
            return None
        better = [self._look_again(one) for one in _most_alike(found, text)[:_MOST_SEEN_AGAIN]]
        found = [
            *(one for one in better if _is_clear_of(one.rectangle, taken)),
            *(replace(one, prior=one.prior + _FOR_ROUGH) for one in found),
        ]
        alike = _most_alike(found, text)
        made = [
            (rectangle, one.prior + _FOR_MADE)
            for one in alike[:_MOST_REFITTED]
            if (rectangle := self._refitted(one, text))
        ]
        if not any(text in _seen_in(one) for one in alike):
            made += islice(_joins(alike[:_MOST_JOINED]), _MOST_JOINS)
        proposals = found + self._looker.propose(self._pixels, [pair for pair in made if _is_clear_of(pair[0], taken)])
        weights = self._weigher.evidence(label, [one.log_probs for one in proposals])
        pairs = [(one.rectangle, weight + one.prior) for one, weight in zip(proposals, weights, strict=True)]
        return max(pairs, key=lambda pair: pair[1])

    def _refitted(self, proposal: Proposal, text: str) -> Rectangle | None:
        """Cut down to the characters of `text`, or drawn out to make room for those that it lacks."""
        seen, rectangle = _seen_in(proposal), proposal.rectangle
        length = rectangle.widened(*self._looker.detector.margins).length
        places = [((char.position or 0) - 0.5) * length for char in proposal.reading.characters if bare(char.text)]
        if len(seen) == len(text) or places != sorted(places):
            return None
        pitch = float(np.median(np.diff(places))) if len(places) > 1 else 0.7 * rectangle.height
        match = fuzz.partial_ratio_alignment(text, seen)
        assert match
        start = -rectangle.length / 2 - match.src_start * pitch
        end = rectangle.length / 2 + (len(text) - match.src_end) * pitch
        if match.dest_start:
            start = (places[match.dest_start - 1] + places[match.dest_start]) / 2
        if match.dest_end < len(seen):
            end = (places[match.dest_end - 1] + places[match.dest_end]) / 2
        return rectangle.between(start, end) if end - start > rectangle.height / 5 else None


def _seen_in(proposal: Proposal) -> str:
    return bare("".join(char.text for char in proposal.reading.characters))


def _most_alike(proposals: Sequence[Proposal], text: str) -> list[Proposal]:
    alike = [one for one in proposals if _shared(_seen_in(one), text)]
    return sorted(alike, key=lambda one: -_shared(_seen_in(one), text) - one.prior / 4)


def _shared(seen: str, text: str) -> float:
    """How many characters they have in common, with the shorter at its best place in the longer."""
    return fuzz.partial_ratio(seen, text) / 100 * min(len(seen), len(text))


def _is_clear_of(rectangle: Rectangle, taken: Sequence[Rectangle]) -> bool:
    return all(rectangle.shared_area(other) < min(rectangle.area, other.area) / 2 for other in taken)


def _joins(proposals: Sequence[Proposal]) -> Iterator[tuple[Rectangle, float]]:
    """Of a text and one that follows it, in its row or in the next."""
    for one, other in permutations(proposals, 2):
        first, second = one.rectangle, other.rectangle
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

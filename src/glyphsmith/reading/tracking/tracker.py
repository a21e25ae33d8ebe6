"""Matching each frame's regions with the texts that are being followed."""

from collections.abc import Sequence

import numpy as np

from glyphsmith.core.results import Event, Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.tracking.likelihood import Likelihood
from glyphsmith.reading.tracking.track import Track
from glyphsmith.reading.tracking.voting import Sighting, Tally

# A text has left when it has been missing for so long, and from so many frames.
_GONE_SECONDS, _GONE_FRAMES = 1.0, 2
# What was seen for less time, counted with its confidence, and in fewer frames, was a flicker.
_LEAST_EVIDENCE, _ENOUGH_FRAMES = 0.06, 8
_USUAL_INTERVAL = 1 / 30
# A text that reaches this near to the frame's edge, in its own heights, may be cut off. Its vote counts so much.
_EDGE, _AT_THE_EDGE = 0.3, 0.1
_LEAST_WEIGHT = 1e-6

Passed = tuple[Event, Pixels | None]


class Tracker:
    """`by_characters` allows a text that no single frame gave. `is_fixed` is for a crop, which always fills its box."""

    def __init__(
        self,
        by_characters: bool,
        likelihood: Likelihood | None = None,
        keeps_pictures: bool = False,
        is_fixed: bool = False,
    ) -> None:
        self._by_characters, self._likelihood = by_characters, likelihood
        self._keeps_pictures, self._is_fixed = keeps_pictures, is_fixed
        self._tracks: list[Track] = []
        self._number, self._seconds = 0, 0.0

    @classmethod
    def for_model(cls, model: ModelFile, whole: bool, keeps_pictures: bool = False) -> "Tracker":
        # A vote on characters could leave a lexicon or a pattern.
        by_characters = model.spec.reads_text and not model.spec.constraint
        likelihood = Likelihood(model, whole) if model.spec.output == "ctc" else None
        return cls(by_characters, likelihood, keeps_pictures, is_fixed=not whole)

    def update(self, seconds: float, regions: Sequence[Region], picture: Pixels | None) -> list[Passed]:
        """Gives the texts that have left or changed by this frame."""
        self._number += 1
        duration = seconds - self._seconds if self._number > 1 else _USUAL_INTERVAL
        self._seconds, boxes = seconds, [Rectangle.of(region.points) for region in regions]
        pairs = sorted(
            (track.distance(box, region.text, seconds), known, new)
            for known, track in enumerate(self._tracks)
            for new, (box, region) in enumerate(zip(boxes, regions, strict=True))
        )
        matches: dict[int, int] = {}
        for distance, known, new in pairs:
            if distance < 1 and new not in matches and known not in matches.values():
                matches[new] = known

        ended: list[Tally] = []
        for new, (box, region) in enumerate(zip(boxes, regions, strict=True)):
            weight = max(_LEAST_WEIGHT, region.confidence * self._edge_factor(box, picture))
            kept = picture if self._keeps_pictures else None
            crop = self._likelihood.crop_of(picture, region) if self._likelihood and picture is not None else None
            sighting = Sighting(region, seconds, self._number, duration, weight, kept, crop)
            if new not in matches:
                self._tracks.append(Track(sighting))
            elif earlier := self._tracks[matches[new]].follow(sighting):
                ended.append(earlier)
        ended += [track.all_votes() for track in self._tracks if self._has_left(track)]
        self._tracks = [track for track in self._tracks if not self._has_left(track)]
        return self._events(ended)

    def finish(self) -> list[Passed]:
        """Those that are still in view."""
        tracks, self._tracks = self._tracks, []
        return self._events([track.all_votes() for track in tracks])

    def _has_left(self, track: Track) -> bool:
        return self._seconds - track.last.seconds >= _GONE_SECONDS and self._number - track.last.number >= _GONE_FRAMES

    def _edge_factor(self, box: Rectangle, picture: Pixels | None) -> float:
        if self._is_fixed or picture is None:
            return 1
        corners = box.widened(_EDGE, -0.15).corners()
        return 1 if np.all((corners >= 0) & (corners <= picture.shape[1::-1])) else _AT_THE_EDGE

    def _events(self, ended: list[Tally]) -> list[Passed]:
        # A video that is over so soon cannot show a text for longer.
        frames = min(_ENOUGH_FRAMES, self._number)
        seen = (tally for tally in ended if tally.evidence >= _LEAST_EVIDENCE or tally.frames >= frames)
        in_order = sorted(seen, key=lambda tally: tally.end)
        return [tally.result(self._by_characters, self._likelihood) for tally in in_order]

"""Matching each frame's regions with the texts that are being followed."""

from collections.abc import Sequence

import numpy as np

from glyphsmith.document.page import Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.tracking.track import Glimpses, Track
from glyphsmith.pipeline.tracking.voting import Ballot, Event, Likelihood, Sighting

# A text has left when it has been missing for so long, and from so many frames.
_GONE_SECONDS, _GONE_FRAMES = 1.0, 2
# A text is more than a glimpse if it was seen for so many seconds, counted with its confidence, or in so many
# frames, counted likewise. However doubtful, it is if several frames show it for so long.
_ENOUGH_EVIDENCE, _ENOUGH_WEIGHT, _ENOUGH_SECONDS = 0.06, 1.8, 0.25
_USUAL_INTERVAL = 1 / 30
# A text that reaches this near to the frame's edge, in its own heights, may be cut off. Its vote counts so much.
_EDGE, _AT_THE_EDGE = 0.3, 0.1
_LEAST_WEIGHT = 1e-6

Passed = tuple[Event, Pixels | None]


class Tracker:
    """`by_characters` allows a text that no single frame gave. `is_fixed` is for a crop, which always fills its box.

    A frame stands until the next one comes, whatever the rate. So it is judged only then.
    """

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
        self._number, self._duration = 0, _USUAL_INTERVAL
        self._latest: tuple[float, Sequence[Region], Pixels | None] | None = None
        self.glimpses = Glimpses()

    @classmethod
    def for_model(cls, model: ModelFile, whole: bool, keeps_pictures: bool = False) -> "Tracker":
        # A vote on characters could leave a lexicon or a pattern.
        by_characters = model.spec.reads_text and not model.spec.constraint
        likelihood = Likelihood(model, whole) if model.spec.output == "ctc" else None
        return cls(by_characters, likelihood, keeps_pictures, is_fixed=not whole)

    def update(self, seconds: float, regions: Sequence[Region], picture: Pixels | None) -> list[Passed]:
        """Gives the texts that have left or changed before this frame."""
        earlier, self._latest = self._latest, (seconds, regions, picture)
        if not earlier:
            return []
        self._duration = seconds - earlier[0]
        ended = self._follow(*earlier)
        left = [track for track in self._tracks if self._has_left(track, seconds)]
        self._tracks = [track for track in self._tracks if track not in left]
        return self._events(ended + [track.ended() for track in left])

    def finish(self) -> list[Passed]:
        """Those that are still in view. It may be given further frames afterwards."""
        latest, self._latest = self._latest, None
        ended = self._follow(*latest) if latest else []
        tracks, self._tracks = self._tracks, []
        return self._events(ended + [track.ended() for track in tracks])

    def _follow(self, seconds: float, regions: Sequence[Region], picture: Pixels | None) -> list[Ballot]:
        """Gives the texts whose place another has taken."""
        self._number += 1
        boxes = [Rectangle.of(region.points) for region in regions]
        leaving = [
            picture is not None and track.motion.is_leaving(seconds, picture.shape[1::-1]) for track in self._tracks
        ]
        pairs = sorted(
            (cost, known, new)
            for known, track in enumerate(self._tracks)
            for new, (box, region) in enumerate(zip(boxes, regions, strict=True))
            if (cost := track.cost(box, region.text, seconds, leaving[known])) is not None
        )
        matches: dict[int, int] = {}
        for _, known, new in pairs:
            if new not in matches and known not in matches.values():
                matches[new] = known

        ended: list[Ballot] = []
        for new, (box, region) in enumerate(zip(boxes, regions, strict=True)):
            weight = max(_LEAST_WEIGHT, region.confidence * self._edge_factor(box, picture))
            kept = picture if self._keeps_pictures else None
            crop = self._likelihood.crop_of(picture, region) if self._likelihood and picture is not None else None
            sighting = Sighting(region, seconds, self._number, self._duration, weight, kept, crop)
            if new not in matches:
                self._tracks.append(Track(sighting, self.glimpses))
            elif earlier := self._tracks[matches[new]].follow(sighting):
                ended.append(earlier)
        return ended

    def _has_left(self, track: Track, seconds: float) -> bool:
        return seconds - track.last.seconds >= _GONE_SECONDS and self._number - track.last.number >= _GONE_FRAMES

    def _edge_factor(self, box: Rectangle, picture: Pixels | None) -> float:
        if self._is_fixed or picture is None:
            return 1
        corners = box.widened(_EDGE, -0.15).corners()
        return 1 if np.all((corners >= 0) & (corners <= picture.shape[1::-1])) else _AT_THE_EDGE

    def _events(self, ended: list[Ballot]) -> list[Passed]:
        events = []
        for ballot in sorted(ended, key=lambda ballot: ballot.end):
            if self._is_enough(ballot):
                events.append(ballot.result(self._by_characters, self._likelihood))
            else:
                self.glimpses.add(ballot.leader)
        return events

    def _is_enough(self, ballot: Ballot) -> bool:
        votes = ballot.by_text.values()
        has_lasted = ballot.frames > 1 and sum(one.seconds for one in votes) >= _ENOUGH_SECONDS
        is_sure = ballot.evidence >= _ENOUGH_EVIDENCE or sum(one.weight for one in votes) >= _ENOUGH_WEIGHT
        # A video that is over so soon cannot show a text for longer.
        return has_lasted or is_sure or ballot.frames >= self._number

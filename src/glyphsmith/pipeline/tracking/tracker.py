"""Following texts from frame to frame: which region is which text, and when a text has left or changed."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz

from glyphsmith.document.page import Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Points, Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.tracking.voting import Ballot, Event, Likelihood, Sighting, Votes

# A text has left when it has been missing for so long, and from so many frames.
_GONE_SECONDS, _GONE_FRAMES = 1.0, 2
# A text is more than a glimpse if it was seen for so many seconds, counted with its confidence, or in so many
# frames, counted likewise. However doubtful, it is if several frames show it for so long.
_ENOUGH_EVIDENCE, _ENOUGH_WEIGHT, _ENOUGH_SECONDS = 0.06, 1.8, 0.25
_USUAL_INTERVAL = 1 / 30
# A text that reaches this near to the frame's edge, in its own heights, may be cut off. Its vote counts so much.
_EDGE, _AT_THE_EDGE = 0.3, 0.1
_LEAST_WEIGHT = 1e-6
# Another reading takes over when it has held for so long, in so many frames and in this share of them.
_HOLD_SECONDS, _HOLD_FRAMES, _HOLD_SHARE = 0.3, 3, 0.7
# So long must a doubtful one hold.
_LONG_SECONDS = 2.0
_LIKELY, _SURE = 0.5, 0.9
# From 0 to 1. Misreadings of one text are at least so much alike, and two different texts seldom are.
_ALIKE = 0.6
# In text heights.
_STILL = 0.5
_STEADY_STEPS = 4
# A way is straight if its ends are this share of its length apart.
_STRAIGHT = 0.9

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
        self._tracks: list[_Track] = []
        self.frames, self._duration = 0, _USUAL_INTERVAL
        self._latest: tuple[float, Sequence[Region], Pixels | None] | None = None
        self.glimpses = _Glimpses()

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
        self.frames += 1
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
            sighting = Sighting(region, seconds, self.frames, self._duration, weight, kept, crop)
            if new not in matches:
                self._tracks.append(_Track(sighting, self.glimpses))
            elif earlier := self._tracks[matches[new]].follow(sighting):
                ended.append(earlier)
        return ended

    def _has_left(self, track: "_Track", seconds: float) -> bool:
        return seconds - track.last.seconds >= _GONE_SECONDS and self.frames - track.last.number >= _GONE_FRAMES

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
        return has_lasted or is_sure or ballot.frames >= self.frames


class _Glimpses:
    """The texts that were seen too briefly for an event: how many, and the latest few."""

    def __init__(self) -> None:
        self.count, self.latest = 0, deque[str](maxlen=5)

    def add(self, text: str) -> None:
        self.count += 1
        self.latest.append(text)


def _likeness(first: str, second: str) -> float:
    """A text that is half out of the frame is still like itself."""
    measure = fuzz.partial_ratio if min(len(first), len(second)) > 2 else fuzz.ratio
    return float(measure(first, second)) / 100


class _Track:
    """Readings that differ from the leading one wait apart, until they turn out to be mistakes or a new text.

    A sure one that did not hold is added to `glimpses`.
    """

    def __init__(self, sighting: Sighting, glimpses: _Glimpses) -> None:
        self.last, self._glimpses = sighting, glimpses
        # Where the leading text was last read.
        self._anchor = Rectangle.of(sighting.region.points)
        self.motion = _Motion(self._anchor, sighting.seconds)
        self._ballot, self._others = Ballot(), Ballot()
        self._ballot.add(sighting)

    def cost(self, box: Rectangle, text: str, seconds: float, is_leaving: bool) -> float | None:
        """Lower for a better match, and None if this cannot be the same text."""
        motion, known = self.motion, (self._ballot.leader, self.last.region.text)
        # On a conveyor, what comes behind an item is the next one, however alike the two read.
        # In the picture of a shaking camera, it is the same.
        if motion.has_behind_it(box) and (is_leaving or text not in known or motion.straight_steps >= _STEADY_STEPS):
            return None
        alike, elapsed = max(_likeness(text, other) for other in known), seconds - self.last.seconds

        def distance(apart: float, lapse: float) -> float:
            if alike < _ALIKE:
                return apart + 0.1
            # One that reads alike may have come further.
            return (apart + 1 - alike) / (4 + 20 * lapse) * (1 if len(text) > 2 else 2)

        stopped, gone_on = motion.apart(box, seconds)
        if distance(min(stopped, gone_on), elapsed) >= 1:
            return None
        # Until it is known how a text moves, its reading says more than its place.
        is_doubtful = (motion.is_new and text not in known) or (is_leaving and elapsed > 1.5 * self.last.duration)
        return distance(gone_on if motion.straight_steps else min(stopped, gone_on), 0) + is_doubtful

    def follow(self, sighting: Sighting) -> Ballot | None:
        """Gives the earlier text's votes, if a new one has taken its place."""
        box, text = Rectangle.of(sighting.region.points), sighting.region.text
        self.motion.move(box, sighting.seconds)
        self.last = sighting
        self._others.add(sighting)
        if text != self._ballot.leader and self._has_taken_over(self._others.by_text[text]):
            self._note_glimpse(but=text)
            earlier, self._ballot, self._others, self._anchor = self._ballot, self._others, Ballot(), box
            self._ballot.keep_only(text)
            return earlier
        if text == self._ballot.leader or not _has_lasted(self._leading_votes()) or self._has_waited_in_vain():
            self._ballot.absorb(self._others)
            self._others, self._anchor = Ballot(), box
        return None

    def ended(self) -> Ballot:
        """All its votes."""
        self._note_glimpse()
        self._ballot.absorb(self._others)
        return self._ballot

    def _leading_votes(self) -> Votes:
        return self._ballot.by_text[self._ballot.leader]

    def _note_glimpse(self, but: str | None = None) -> None:
        """One for all the values through which a display ran."""
        sure = [text for text, votes in self._others.by_text.items() if text != but and votes.mean_weight >= _SURE]
        if sure:
            self._glimpses.add(sure[-1])

    def _has_waited_in_vain(self) -> bool:
        rival = self._others.by_text[self.last.region.text]
        return self.last.seconds - self._others.start >= 2 * _LONG_SECONDS and not self._is_holding(rival)

    def _is_holding(self, rival: Votes) -> bool:
        return rival.frames >= _HOLD_SHARE * (self.last.number - rival.first.number + 1)

    def _has_taken_over(self, rival: Votes) -> bool:
        held, leading = self.last.seconds - rival.first.seconds, self._leading_votes()
        has_held = held + self.last.duration >= _HOLD_SECONDS and _has_lasted(rival) and self._is_holding(rival)
        if not has_held:
            return False
        least, box = min(rival.mean_weight, leading.mean_weight), self.motion.box
        is_still = math.hypot(box.x - self._anchor.x, box.y - self._anchor.y) < _STILL * box.height
        # A text that comes nearer is read in other ways as it grows, and any single frame may be misread.
        if (not is_still or rival.frames == 1) and _likeness(self._ballot.leader, self.last.region.text) >= _ALIKE:
            return least >= _SURE
        return least >= _LIKELY or (is_still and held >= _LONG_SECONDS)


def _has_lasted(votes: Votes) -> bool:
    """Of a slow source, one frame is enough."""
    return votes.frames >= _HOLD_FRAMES or votes.seconds >= 2 * _HOLD_SECONDS


class _Motion:
    """Where a text is going. Its way is counted in steps of at least its height, so that jitter is none."""

    def __init__(self, box: Rectangle, seconds: float) -> None:
        # Where it was last seen.
        self.box, self.is_new, self._seconds = box, True, seconds
        self._velocity = np.zeros(2)
        self._origin = self._waypoint = _centre(box)
        self._steps, self._length = 0, 0.0

    def move(self, box: Rectangle, seconds: float) -> None:
        if (elapsed := seconds - self._seconds) > 0:
            change = (_centre(box) - _centre(self.box)) / elapsed - self._velocity
            self._velocity += change if self.is_new else change / 2
        if (step := math.dist(_centre(box), self._waypoint)) >= box.height:
            self._waypoint, self._steps, self._length = _centre(box), self._steps + 1, self._length + step
        self.box, self.is_new, self._seconds = box, False, seconds

    @property
    def straight_steps(self) -> int:
        """0 unless it has kept its direction."""
        return self._steps if math.dist(self._origin, self._waypoint) >= _STRAIGHT * self._length else 0

    def apart(self, box: Rectangle, seconds: float) -> tuple[float, float]:
        """How far the box is if this text has stopped, and if it has gone on. Within 1, the two about overlap."""
        offsets = _centre(box) - _centre(self.box) - np.array([[0], [seconds - self._seconds]]) * self._velocity
        stopped, gone_on = self._in_reaches(offsets, box) + abs(math.log2(box.height / self.box.height)) / 2
        return float(stopped), float(gone_on)

    def is_leaving(self, seconds: float, size: tuple[int, ...]) -> bool:
        """Whether by then it will no longer be whole in a frame of this width and height."""
        corners = self.box.corners() + (seconds - self._seconds) * self._velocity
        return bool(self.straight_steps) and not np.all((corners >= 0) & (corners <= size))

    def has_behind_it(self, box: Rectangle) -> bool:
        if not self.straight_steps:
            return False
        heading = (self._waypoint - self._origin) / math.dist(self._origin, self._waypoint)
        ahead = (_centre(box) - _centre(self.box)) @ heading
        return bool(ahead < 0 and self._in_reaches(ahead * heading[None], box)[0] > 1)

    def _in_reaches(self, offsets: Points, box: Rectangle) -> Points:
        own = self.box
        reach = (max(own.length, box.length) / 2 + own.height, 0.9 * max(own.height, box.height))
        return np.asarray(np.hypot(*(offsets @ own.axes().T / reach).T))


def _centre(box: Rectangle) -> Points:
    return np.array([box.x, box.y])

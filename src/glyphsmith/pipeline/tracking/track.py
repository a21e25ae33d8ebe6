"""One text, followed from frame to frame."""

import math
from collections import deque

import numpy as np
from rapidfuzz import fuzz

from glyphsmith.media.rectangles import Points, Rectangle
from glyphsmith.pipeline.tracking.voting import Ballot, Sighting, Votes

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


class Glimpses:
    """The texts that were seen too briefly for an event: how many, and the latest few."""

    def __init__(self) -> None:
        self.count, self.latest = 0, deque[str](maxlen=5)

    def add(self, text: str) -> None:
        self.count += 1
        self.latest.append(text)


def likeness(first: str, second: str) -> float:
    """A text that is half out of the frame is still like itself."""
    measure = fuzz.partial_ratio if min(len(first), len(second)) > 2 else fuzz.ratio
    return float(measure(first, second)) / 100


class Track:
    """Readings that differ from the leading one wait apart, until they turn out to be mistakes or a new text.

    A sure one that did not hold is added to `glimpses`.
    """

    def __init__(self, sighting: Sighting, glimpses: Glimpses) -> None:
        self.last, self._glimpses = sighting, glimpses
        # Where the leading text was last read.
        self._anchor = Rectangle.of(sighting.region.points)
        self.motion = Motion(self._anchor, sighting.seconds)
        self._ballot, self._others = Ballot(), Ballot()
        self._ballot.add(sighting)

    def cost(self, box: Rectangle, text: str, seconds: float, is_leaving: bool) -> float | None:
        """Lower for a better match, and None if this cannot be the same text."""
        motion, known = self.motion, (self._ballot.leader, self.last.region.text)
        # On a conveyor, what comes behind an item is the next one, however alike the two read.
        # In the picture of a shaking camera, it is the same.
        if motion.has_behind_it(box) and (is_leaving or text not in known or motion.straight_steps >= _STEADY_STEPS):
            return None
        alike, elapsed = max(likeness(text, other) for other in known), seconds - self.last.seconds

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
        if (not is_still or rival.frames == 1) and likeness(self._ballot.leader, self.last.region.text) >= _ALIKE:
            return least >= _SURE
        return least >= _LIKELY or (is_still and held >= _LONG_SECONDS)


def _has_lasted(votes: Votes) -> bool:
    """Of a slow source, one frame is enough."""
    return votes.frames >= _HOLD_FRAMES or votes.seconds >= 2 * _HOLD_SECONDS


class Motion:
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

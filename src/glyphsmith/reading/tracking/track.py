"""One text, followed from frame to frame."""

import math

import numpy as np
from rapidfuzz import fuzz

from glyphsmith.media.rectangles import Rectangle
from glyphsmith.reading.tracking.voting import Sighting, Tally, Votes

# Another reading takes over when it has held for so long, in so many frames and in this share of them.
_HOLD_SECONDS, _HOLD_FRAMES, _HOLD_SHARE = 0.3, 3, 0.7
# So long must a doubtful one hold.
_LONG_SECONDS = 2.0
_LIKELY, _SURE = 0.5, 0.9
# From 0 to 1. Misreadings of one text are at least so much alike, and two different texts seldom are.
_ALIKE = 0.6
# In text heights.
_STILL = 0.5


def likeness(first: str, second: str) -> float:
    """A text that is half out of the frame is still like itself."""
    measure = fuzz.partial_ratio if min(len(first), len(second)) > 2 else fuzz.ratio
    return float(measure(first, second)) / 100


class Track:
    """Readings that differ from the leading one wait apart, until they turn out to be mistakes or a new text."""

    def __init__(self, sighting: Sighting) -> None:
        self.last, self._box = sighting, Rectangle.of(sighting.region.points)
        self._velocity = np.zeros(2)
        self._tally, self._others = Tally(), Tally()
        self._tally.add(sighting)
        # Where the leading text was last read.
        self._anchor = self._box

    def distance(self, box: Rectangle, text: str, seconds: float) -> float:
        """Below 1 if this may be the same text. One that reads alike may have come further."""
        own, elapsed = self._box, seconds - self.last.seconds
        offsets = own.local(np.array([(box.x, box.y)]) - np.array([[0], [elapsed]]) * self._velocity)
        reach = (max(own.length, box.length) / 2 + own.height, 0.9 * max(own.height, box.height))
        apart = float(np.hypot(*(offsets / reach).T).min()) + abs(math.log2(box.height / own.height)) / 2
        alike = max(likeness(text, other) for other in (self._tally.leader, self.last.region.text))
        if alike >= _ALIKE:
            return (apart + 1 - alike) / (4 + 20 * elapsed) if len(text) > 2 else apart / 2
        return apart + 0.1

    def follow(self, sighting: Sighting) -> Tally | None:
        """Gives the earlier text's votes, if a new one has taken its place."""
        box, elapsed = Rectangle.of(sighting.region.points), sighting.seconds - self.last.seconds
        if elapsed > 0:
            self._velocity += (np.array([box.x - self._box.x, box.y - self._box.y]) / elapsed - self._velocity) / 2
        self.last, self._box = sighting, box
        self._others.add(sighting)
        text = sighting.region.text
        if text != self._tally.leader and self._has_taken_over(self._others.by_text[text]):
            earlier, self._tally, self._others, self._anchor = self._tally, self._others, Tally(), box
            self._tally.keep_only(text)
            return earlier
        if text == self._tally.leader or not self._is_settled() or self._has_waited_in_vain():
            self._tally, self._others, self._anchor = self.all_votes(), Tally(), box
        return None

    def all_votes(self) -> Tally:
        """The track cannot go on with its own after this."""
        self._tally.absorb(self._others)
        return self._tally

    def _is_settled(self) -> bool:
        votes = self._tally.by_text[self._tally.leader]
        return votes.frames >= _HOLD_FRAMES or votes.frames * votes.best.duration >= 2 * _HOLD_SECONDS

    def _has_waited_in_vain(self) -> bool:
        if self.last.seconds - self._others.start < 2 * _LONG_SECONDS:
            return False
        return not self._is_holding(self._others.by_text[self.last.region.text])

    def _is_holding(self, rival: Votes) -> bool:
        return rival.frames >= _HOLD_SHARE * (self.last.number - rival.first.number + 1)

    def _has_taken_over(self, rival: Votes) -> bool:
        held = self.last.seconds - rival.first.seconds
        has_frames = rival.frames >= _HOLD_FRAMES or held >= 2 * _HOLD_SECONDS
        if not (held >= _HOLD_SECONDS and has_frames and self._is_holding(rival) and self._is_settled()):
            return False
        leader = self._tally.leader
        least = min(rival.mean_weight, self._tally.by_text[leader].mean_weight)
        if math.hypot(self._box.x - self._anchor.x, self._box.y - self._anchor.y) < _STILL * self._box.height:
            return least >= _LIKELY or held >= _LONG_SECONDS
        # A text that comes nearer is read in other ways as it grows.
        return least >= (_SURE if likeness(leader, self.last.region.text) >= _ALIKE else _LIKELY)

"""Where a text is going."""

import math

import numpy as np

from glyphsmith.media.rectangles import Points, Rectangle

# A way is straight if its ends are this share of its length apart.
_STRAIGHT = 0.9


class Motion:
    """`box` is where it was last seen. Its way is counted in steps of at least its height, so that jitter is none."""

    def __init__(self, box: Rectangle, seconds: float) -> None:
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

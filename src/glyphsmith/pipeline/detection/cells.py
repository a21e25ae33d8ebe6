"""From the detector's cells to rectangles.

From each peak of the score, the cells lead along the middle line to both of its ends. All the cells on that line then
vote on its place, height and angle. Lines that touch stay apart, since no cell leads from one to the other.
The standalone export traces this code, but takes every line for straight.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from glyphsmith.core.tracing import (
    Array,
    arange,
    atan,
    atan2,
    choose,
    clamp,
    empty_list,
    hypot,
    length,
    loop,
    remainder,
    traceable,
    when,
)
from glyphsmith.media import filters
from glyphsmith.media.rectangles import Points, Rectangle
from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.spec import CELL, LEAST_HEIGHT, MOST_HEIGHT, REACH, USUAL_HEIGHT, Channel

# Log-odds. A weak peak may still turn out to be a text once it is read.
_LEAST_PEAK, _LEAST_VOTER = -2.0, -3.0
MOST_DETECTIONS = 3000
_MOST_MOVES = 80
# In text heights.
_LEAST_CURVED, _LENGTH_FOR_A_TURN, _LEAST_SAG = 8, 10, 0.4


class Detection(NamedTuple):
    """`score` is the log-odds that it is wanted. `upright` falls from 1 to 0 as it may just as well be upside down."""

    rectangle: Rectangle
    score: float
    upright: float

    @classmethod
    def facing(cls, rectangle: Rectangle, score: float, upright: float) -> Self:
        """With a negative `upright`, it is turned over."""
        return cls(choose(upright < 0, rectangle.upside_down(), rectangle), score, clamp(abs(upright), high=1.0))


def no_detections() -> list[Detection]:
    return empty_list(Detection(Rectangle(0.0, 0.0, 0.0, 0.0, 0.0), 0.0, 0.0))


class _Votes(NamedTuple):
    """What each of some cells says of its piece of a line, in pixels."""

    cells: Points
    centres: Points
    half_lengths: np.ndarray
    heights: np.ndarray
    values: Floats

    @classmethod
    def at(cls, maps: Floats, rows: np.ndarray, columns: np.ndarray) -> Self:
        values = maps[:, rows, columns]
        limits = math.log(LEAST_HEIGHT / 2 / USUAL_HEIGHT), math.log(2 * MOST_HEIGHT / USUAL_HEIGHT)
        heights = USUAL_HEIGHT * np.exp(values[Channel.LOG_HEIGHT].clip(*limits))
        cells = (np.stack([columns, rows], axis=1) + 0.5) * CELL
        centres = cells + (values[Channel.ACROSS : Channel.DOWN + 1] * heights).T
        return cls(cells, centres, values[Channel.HALF_LENGTH].clip(0.1, REACH) * heights, heights, values)

    def axes(self) -> Points:
        angles = np.arctan2(self.values[Channel.AXIS_SIN], self.values[Channel.AXIS_COS]) / 2
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)

    def only(self, places: np.ndarray) -> Self:
        return type(self)._make([*(field[places] for field in self[:-1]), self.values[:, places]])


def detections_in(maps: Floats) -> list[Detection]:
    """The likeliest first, for maps of (channels, rows, columns)."""
    scores = maps[Channel.SCORE]
    rows, columns = np.nonzero((scores > _LEAST_PEAK) & (scores == filters.dilated(scores, 3, 3)))

    def from_peaks() -> list[Detection]:
        order = np.argsort(-scores[rows, columns], kind="stable")[: 10 * MOST_DETECTIONS]
        return _from_peaks(maps, _Votes.at(maps, rows[order], columns[order]))

    return when(rows.size > 0, from_peaks, no_detections())


def _from_peaks(maps: Floats, peaks: _Votes) -> list[Detection]:
    """Each peak gives a detection, unless it lies on an earlier one."""
    trails, total = _follow(maps, peaks), peaks.heights.size
    ends = trails[-1]

    def take_next(_: int, state: tuple[list[Detection], Array]) -> tuple[list[Detection], Array]:
        detections, is_open = state
        peak = is_open.argmax()
        is_open[peak] = False
        first, last = ends[peak], ends[total + peak]
        (x, y), (run, rise) = ((first + last) / 2).tolist(), (last - first).tolist()
        straight = Rectangle(x, y, hypot(run, rise), peaks.heights[peak].item(), atan2(rise, run))
        rough = following(straight, trails[:, peak], peaks.centres[peak], trails[:, total + peak])
        votes = _votes_on(maps, rough)

        def with_detection() -> tuple[list[Detection], Array]:
            new = [_voted(votes, rough)]
            line = new[0].rectangle
            along, across = line.local(peaks.centres).T
            is_off = (np.abs(along) > line.length / 2) | (np.abs(across - line.sag_at(along)) > 0.4 * line.height)
            return detections + new, is_open & is_off

        return when(votes.heights.size > 0, with_detection, state)

    def goes_on(state: tuple[list[Detection], Array]) -> Array:
        return state[1].any() & (length(state[0]) < MOST_DETECTIONS)

    return loop(total, take_next, (no_detections(), peaks.heights > 0), goes_on)[0]


def _follow(maps: Floats, peaks: _Votes) -> Array:
    """(moves, ends, 2): the way from each peak to one end of its line, and then from each to the other end."""
    centres, halves, heights = (
        np.concatenate([own, own]) for own in (peaks.centres, peaks.half_lengths, peaks.heights)
    )
    # A cell just inside the end so far knows best whether the line goes on.
    insets, limits = np.minimum(heights, halves)[:, None], (maps.shape[2] - 1, maps.shape[1] - 1)

    def move(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        going, ends, headings, trails = state
        end, heading = ends[going], headings[going]
        places = end - heading * insets[going]
        columns, rows = (places // CELL).astype(int).clip(0, limits).T
        vote = _Votes.at(maps, rows, columns)
        axes = vote.axes()
        agreement = (axes * heading).sum(axis=1)
        new_heading = axes * np.sign(agreement)[:, None]
        new_end = vote.centres + new_heading * vote.half_lengths[:, None]
        is_same_line = (np.abs(agreement) > 0.9) & (np.abs(np.log(vote.heights / heights[going])) < 0.5)
        is_same_line &= vote.values[Channel.SCORE] > _LEAST_VOTER
        # A cell between two lines may speak for the other one.
        run, rise = (vote.centres - places).T
        is_same_line &= np.abs(run * new_heading[:, 1] - rise * new_heading[:, 0]) < 0.35 * vote.heights
        has_gained = ((new_end - end) * new_heading).sum(axis=1) > 0.5 * vote.heights
        ends[going] = np.where(is_same_line[:, None], new_end, end)
        headings[going] = np.where(is_same_line[:, None], new_heading, heading)
        return going[is_same_line & has_gained], ends, headings, np.concatenate([trails, ends[None].astype(np.float32)])

    headings = np.concatenate([-peaks.axes(), peaks.axes()])
    ends = centres + headings * halves[:, None]
    start = arange(heights.size), ends, headings, ends[None][:0].astype(np.float32)
    return loop(_MOST_MOVES, move, start, lambda state: state[0].size > 0)[-1].astype(np.float64)


def _votes_on(maps: Floats, rough: Rectangle) -> _Votes:
    corners = np.maximum(rough.unbent().corners() / CELL, 0)
    (left, top), (right, bottom) = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int) + 1
    rows, columns = np.nonzero(maps[Channel.SCORE, top:bottom, left:right] > _LEAST_VOTER)
    votes = _Votes.at(maps, rows + top, columns + left)
    along, across = rough.local(votes.centres).T
    on_line = (np.abs(along) <= rough.length / 2 + 1) & (np.abs(across - rough.sag_at(along)) < 0.4 * rough.height)
    return votes.only(np.flatnonzero(on_line & (np.abs(np.log(votes.heights / rough.height)) < 0.5)))


def _voted(votes: _Votes, rough: Rectangle) -> Detection:
    (along, across), scores = rough.local(votes.centres).T.copy(), votes.values[Channel.SCORE]
    weights = 1 / (1 + np.exp(-scores, dtype=np.float64))
    weights /= weights.sum()
    means = votes.values @ weights
    height = np.exp(np.log(votes.heights) @ weights).item()

    # A short text's angle is what its cells say. That of a long line follows from where they lie.
    said = remainder(atan2(means[Channel.AXIS_SIN], means[Channel.AXIS_COS]) / 2 - rough.angle, math.pi)
    middle, level = along @ weights, across @ weights
    offsets, firmness = along - middle, (1.5 * height) ** 2
    slope = (offsets * (across - level) @ weights + firmness * said) / (offsets**2 @ weights + firmness)

    places, ends = rough.local(votes.cells)[:, 0], []
    for side in (-1, 1):
        squares = ((places - side * rough.length / 2) / (1.5 * height)) ** 2
        near = weights * np.exp(squares.min() - squares)
        ends.append((along + side * votes.half_lengths) @ near / near.sum())
    centre = (ends[0] + ends[1]) / 2
    x, y = (rough.x, rough.y) + (centre, level + slope * (centre - middle)) @ rough.axes()
    line = Rectangle(x, y, clamp(ends[1] - ends[0], 0.2 * height), height, rough.angle + atan(slope))
    if rough.bend:
        line = _bent(line, votes.centres, weights)
    upright = means[Channel.COS : Channel.SIN + 1] @ line.axes()[0]
    return Detection.facing(line, np.sort(scores)[-3:].mean().item(), upright.item())


@traceable
def following(line: Rectangle, backwards: Points, peak: Points, forwards: Points) -> Rectangle:
    """Bent along the trails from its peak, if it is long and they stray from its axis."""
    if line.length <= _LEAST_CURVED * line.height:
        return line
    places = line.local(np.concatenate([backwards[::-1], peak[None], forwards]))
    if np.ptp(places[:, 1]) <= _LEAST_SAG / 2 * line.height:
        return line
    return line._replace(bend=tuple(sorted(set(map(tuple, places.tolist())))))


def _bent(line: Rectangle, centres: Points, weights: np.ndarray) -> Rectangle:
    """With the smooth curve through those points, if that strays from its axis."""
    along, across = line.local(centres).T
    terms = 3 + min(3, int(line.length / line.height / _LENGTH_FOR_A_TURN))
    basis = np.polynomial.chebyshev.chebvander(2 * along / line.length, terms - 1)
    # The small penalty keeps the ends in check, where few cells vote.
    factors = np.linalg.solve(basis.T * weights @ basis + 1e-3 * np.eye(terms), basis.T * weights @ across)
    places = np.linspace(-1, 1, 2 * terms + 1)
    sags = np.polynomial.chebyshev.chebval(places, factors).clip(-2 * line.height, 2 * line.height)
    if np.ptp(sags) < _LEAST_SAG * line.height:
        return line
    return line._replace(bend=tuple(zip((places * line.length / 2).tolist(), sags.tolist(), strict=True)))

"""From the detector's cells to rectangles.

From each peak of the score, the cells lead along the middle line to both of its ends. All the cells on that line then
vote on its place, height and angle. Lines that touch stay apart, since no cell leads from one to the other.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from glyphsmith.media.rectangles import Points, Rectangle
from glyphsmith.modelfile.detector import CELL, LEAST_HEIGHT, MOST_HEIGHT, REACH, USUAL_HEIGHT, Channel
from glyphsmith.modelfile.graph import Floats

# Log-odds. A weak peak may still turn out to be a text once it is read.
LEAST_PEAK, LEAST_VOTER = -2.0, -3.0
MOST_FINDS = 3000
MOST_MOVES = 80
# In text heights.
_LEAST_CURVED, _LENGTH_FOR_A_TURN, _LEAST_SAG = 8, 10, 0.4


class Find(NamedTuple):
    """`score` is the log-odds that it is wanted. `upright` falls from 1 to 0 as it may just as well be upside down."""

    rectangle: Rectangle
    score: float
    upright: float


class _Pieces(NamedTuple):
    """What each of some cells says of its piece of a line, in pixels."""

    cells: Points
    centres: Points
    half_lengths: np.ndarray
    heights: np.ndarray
    axes: Points
    values: Floats

    @classmethod
    def at(cls, maps: Floats, rows: np.ndarray, columns: np.ndarray) -> "_Pieces":
        values = maps[:, rows, columns]
        limits = math.log(LEAST_HEIGHT / 2 / USUAL_HEIGHT), math.log(2 * MOST_HEIGHT / USUAL_HEIGHT)
        heights = USUAL_HEIGHT * np.exp(values[Channel.LOG_HEIGHT].clip(*limits))
        cells = (np.stack([columns, rows], axis=1) + 0.5) * CELL
        centres = cells + (values[Channel.ACROSS : Channel.DOWN + 1] * heights).T
        angles = np.arctan2(values[Channel.AXIS_SIN], values[Channel.AXIS_COS]) / 2
        axes = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return cls(cells, centres, values[Channel.HALF_LENGTH].clip(0.1, REACH) * heights, heights, axes, values)


def finds_in(maps: Floats) -> list[Find]:
    """The likeliest first, for maps of (channels, rows, columns)."""
    maps = np.nan_to_num(maps, nan=-20) if not np.isfinite(maps.sum()) else maps
    scores = maps[Channel.SCORE]
    rows, columns = np.nonzero((scores > LEAST_PEAK) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))))
    if not len(rows):
        return []
    order = np.argsort(-scores[rows, columns], kind="stable")[: 10 * MOST_FINDS]
    peaks = _Pieces.at(maps, rows[order], columns[order])
    backwards, forwards = np.split(_follow(maps, peaks), 2, axis=1)
    finds: list[Find] = []
    is_open = np.ones(len(order), bool)
    while is_open.any() and len(finds) < MOST_FINDS:
        peak = int(is_open.argmax())
        trail = np.concatenate([backwards[::-1, peak], peaks.centres[peak, None], forwards[:, peak]])
        (x, y), (run, rise) = ((trail[0] + trail[-1]) / 2).tolist(), (trail[-1] - trail[0]).tolist()
        rough = Rectangle(x, y, math.hypot(run, rise), float(peaks.heights[peak]), math.atan2(rise, run))
        if rough.length > _LEAST_CURVED * rough.height:
            places = rough.local(trail)
            if np.ptp(places[:, 1]) > _LEAST_SAG / 2 * rough.height:
                rough = rough._replace(bend=tuple(sorted(set(map(tuple, places.tolist())))))
        is_open[peak] = False
        if find := _voted(maps, rough):
            finds.append(find)
            found = find.rectangle
            along, across = found.local(peaks.centres).T
            is_open &= (np.abs(along) > found.length / 2) | (np.abs(across - found.sag_at(along)) > 0.4 * found.height)
    return finds


def _follow(maps: Floats, peaks: _Pieces) -> Points:
    """(moves, ends, 2): the way from each peak to one end of its line, and then from each to the other end."""
    headings, halves = np.concatenate([-peaks.axes, peaks.axes]), np.tile(peaks.half_lengths, 2)[:, None]
    ends, heights = np.tile(peaks.centres, (2, 1)) + headings * halves, np.tile(peaks.heights, 2)
    going, trail = np.arange(len(ends)), []
    for _ in range(MOST_MOVES):
        # A cell just inside the end so far knows best whether the line goes on.
        places = ends[going] - headings[going] * np.minimum(heights[going, None], halves[going])
        columns, rows = (places // CELL).astype(int).clip(0, np.array(maps.shape[:0:-1]) - 1).T
        piece = _Pieces.at(maps, rows, columns)
        agreement = (piece.axes * headings[going]).sum(axis=1)
        heading = piece.axes * np.sign(agreement)[:, None]
        end = piece.centres + heading * piece.half_lengths[:, None]
        is_same_line = (np.abs(agreement) > 0.9) & (np.abs(np.log(piece.heights / heights[going])) < 0.5)
        is_same_line &= piece.values[Channel.SCORE] > LEAST_VOTER
        # A cell between two lines may speak for the other one.
        run, rise = (piece.centres - places).T
        is_same_line &= np.abs(run * heading[:, 1] - rise * heading[:, 0]) < 0.35 * piece.heights
        gain = ((end - ends[going]) * heading).sum(axis=1)
        ends[going[is_same_line]], headings[going[is_same_line]] = end[is_same_line], heading[is_same_line]
        trail.append(ends.astype(np.float32))
        going = going[is_same_line & (gain > 0.5 * piece.heights)]
        if not len(going):
            break
    return np.array(trail, np.float64)


def _voted(maps: Floats, rough: Rectangle) -> Find | None:
    corners = (rough.unbent().corners() / CELL).clip(0, None)
    (left, top), (right, bottom) = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int) + 1
    rows, columns = np.nonzero(maps[Channel.SCORE, top:bottom, left:right] > LEAST_VOTER)
    pieces = _Pieces.at(maps, rows + top, columns + left)
    along, across = rough.local(pieces.centres).T
    on_line = (np.abs(along) <= rough.length / 2 + 1) & (np.abs(across - rough.sag_at(along)) < 0.4 * rough.height)
    on_line &= np.abs(np.log(pieces.heights / rough.height)) < 0.5
    if not on_line.any():
        return None
    along, across, values = along[on_line], across[on_line], pieces.values[:, on_line]
    weights = 1 / (1 + np.exp(-values[Channel.SCORE], dtype=np.float64))
    weights /= weights.sum()
    means = values @ weights
    height = float(np.exp(np.log(pieces.heights[on_line]) @ weights))

    # A short text's angle is what its cells say. That of a long line follows from where they lie.
    said = math.remainder(math.atan2(means[Channel.AXIS_SIN], means[Channel.AXIS_COS]) / 2 - rough.angle, math.pi)
    middle, level = along @ weights, across @ weights
    firmness = (1.5 * height) ** 2
    slope = ((along - middle) * (across - level) @ weights + firmness * said) / (
        (along - middle) ** 2 @ weights + firmness
    )

    places, ends = rough.local(pieces.cells[on_line])[:, 0], []
    for side in (-1, 1):
        distances = np.abs(places - side * rough.length / 2) / (1.5 * height)
        near = weights * np.exp(distances.min() ** 2 - distances**2)
        ends.append((along + side * pieces.half_lengths[on_line]) @ near / near.sum())
    centre = (ends[0] + ends[1]) / 2
    x, y = (rough.x, rough.y) + np.array([centre, level + slope * (centre - middle)]) @ rough.axes()
    rectangle = Rectangle(x, y, max(0.2 * height, ends[1] - ends[0]), height, rough.angle + math.atan(slope))
    if rough.bend:
        rectangle = _bent(rectangle, pieces.centres[on_line], weights)
    upright = float(means[Channel.COS : Channel.SIN + 1] @ rectangle.axes()[0])
    score = float(np.sort(values[Channel.SCORE])[-3:].mean())
    return Find(rectangle if upright >= 0 else rectangle.upside_down(), score, min(1.0, abs(upright)))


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

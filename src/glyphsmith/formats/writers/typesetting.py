"""Where a PDF's hidden words go.

Viewers work out lines and columns for themselves, and take any tilt or change of size for a break. So words are
set level or upright, in the size of the page's other lines, and as near to one baseline as they allow.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glyphsmith.document.page import Page, Region
from glyphsmith.media.rectangles import Rectangle

# In font sizes: the least gap that viewers take for a space, and the most that they let a line's baseline vary.
_LEAST_GAP, _MOST_STEP = 0.2, 0.4
# Words are moved no further than it takes to level a line that rises by this many font sizes.
_MOST_LEVELLED = 1.3
# Of a line's ends, so that a narrow gutter still shows.
_INSET = 0.2
# How far the baseline lies below a word's middle, in font sizes.
_BELOW_MIDDLE = 0.3


class SetWord(NamedTuple):
    """In the image's pixels. The text's baseline starts at `x` and `y`."""

    text: str
    x: float
    y: float
    length: float
    size: float
    angle: float


def set_words(page: Page) -> Iterator[SetWord]:
    """Right-to-left lines come from left to right, as their letters stand. Viewers put them back in order."""
    lines = [line for line in page.lines if line.children]
    if not lines:
        return
    height = float(np.median([Rectangle.of(line.children[0].points).height for line in lines]))
    size = float(np.clip(0.9 * (_pitch_of(page) or height), 0.6 * height, 1.2 * height))
    for line in lines:
        own = Rectangle.of(line.children[0].points).height
        yield from _set(line, size if 1 / 1.6 < own / height < 1.6 else 0.8 * own, len(lines) > 1)


def _pitch_of(page: Page) -> float:
    middles = ([np.mean(line.baseline, axis=0)[1] for line in block.children] for block in page.regions)
    drops = [below - above for block in middles for above, below in pairwise(block) if below > above + 2]
    return float(np.median(drops)) if drops else 0


def _set(line: Region, size: float, has_neighbours: bool) -> Iterator[SetWord]:
    boxes = [Rectangle.of(word.points) for word in line.children]
    angle = max(boxes, key=lambda box: box.length).angle
    frame = Rectangle(0, 0, 1, 1, round(angle / (math.pi / 2)) * math.pi / 2)
    middles, levels = frame.local(np.array([(box.x, box.y) for box in boxes])).T
    if _MOST_STEP * size < np.ptp(levels) < _MOST_LEVELLED * size:
        centre = (levels.min() + levels.max()) / 2
        levels = centre + (levels - centre) * _MOST_STEP * size / np.ptp(levels)
    order, halves = (
        np.argsort(middles, kind="stable"),
        np.array([box.length / 2 for box in boxes]) * math.cos(angle - frame.angle),
    )
    starts, ends = middles - halves, middles + halves
    for left, right in pairwise(order):
        lacking = max(0, _LEAST_GAP * size - (starts[right] - ends[left]))
        share = halves[left] / (halves[left] + halves[right])
        ends[left] -= min(lacking * share, 0.8 * halves[left])
        starts[right] += min(lacking * (1 - share), 0.8 * halves[right])
    if has_neighbours:
        starts[order[0]] += min(_INSET * size, halves[order[0]] / 2)
        ends[order[-1]] -= min(_INSET * size, halves[order[-1]] / 2)
    for at in order:
        x, y = np.array([starts[at], levels[at] + _BELOW_MIDDLE * size]) @ frame.axes()
        yield SetWord(line.children[at].text, x, y, max(0.5, ends[at] - starts[at]), max(1, size), frame.angle)

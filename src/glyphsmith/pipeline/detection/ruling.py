"""Finding the rules of a table where they cross a gutter. The standalone export traces this code."""

import math

import numpy as np

from glyphsmith.core.tracing import Array, clamp
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle, looking_at, view

# The gutter is seen in so many rows. An upright rule hides a few of them.
_ROWS, _HIDDEN_ROWS = 24, 3
# So many columns hold a rule with both its edges.
_SPAN = 5
# A rule, or the edge of a shaded row, has so many grey levels of contrast, and so many times the paper's own.
_LEAST_CONTRAST, _TIMES_GRAIN = 8, 2.5
_MOST_COLUMNS = 30_000


def rules_across(image: Pixels, gutter: Rectangle) -> Array:
    """How far along the gutter, from its centre, each line lies that crosses all its width."""
    scale = clamp(_ROWS / gutter.height, high=_MOST_COLUMNS / gutter.length)
    size = math.ceil(gutter.length * scale), _ROWS
    strip = view(image, looking_at(gutter.x, gutter.y, gutter.angle, scale, size), size).mean(axis=2).astype(np.float32)
    contrast = np.sort(filters.dilated(strip, 1, _SPAN) + filters.dilated(-strip, 1, _SPAN), axis=0)[_HIDDEN_ROWS]
    is_rule = np.concatenate([[False], contrast > _LEAST_CONTRAST + _TIMES_GRAIN * np.median(contrast)])
    return (np.flatnonzero(is_rule[1:] & ~is_rule[:-1]) + _SPAN / 2 - size[0] / 2) / scale

"""Arranging a label's text: in one row or two, straight or curved."""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.synth.ink import gathered, scaled, trimmed
from glyphsmith.synth.typesetting import needs_shaping

# Gives the ink for one row of text.
DrawRow = Callable[[str], Pixels]

LAYOUTS = ("line", "two-row", "curved", "rotated", "any-angle", "multi-view", "partial-views")
VIEWS = 4


def arrange(text: str, draw_row: DrawRow, layout: str, rng: Random) -> tuple[Pixels, int]:
    """The ink, and the height of one row in it."""
    if layout == "two-row" and (rows := _split(text, rng)):
        return _stacked(draw_row(rows[0]), draw_row(rows[1]), rng)
    ink = draw_row(text)
    if layout == "curved":
        return _curved(ink, rng), len(ink)
    return ink, len(ink)


def partly_hidden(ink: Pixels, view: int, characters: int) -> Pixels:
    """Each view lacks another stretch of the text. The first and the last leave room for a character between theirs."""
    share = min(0.35, max(0.0, 0.5 - 0.75 / characters))
    start = (1 - share) * view / (VIEWS - 1)
    shown = ink.copy()
    shown[:, round(start * ink.shape[1]) : round((start + share) * ink.shape[1])] = 0
    return shown


def rotation_angle(layout: str, rng: Random) -> float:
    """The angle in radians by which a layout turns the text."""
    return math.radians(rng.uniform(-1, 1) * {"rotated": 25, "any-angle": 180}.get(layout, 0))


def _split(text: str, rng: Random) -> tuple[str, str] | None:
    """At the space nearest the middle; without one, between any two characters that are not joined."""
    if spaces := [index for index, char in enumerate(text) if char == " "]:
        index = min(spaces, key=lambda index: abs(index - len(text) / 2))
        return text[:index], text[index + 1 :]
    if len(text) < 2 or needs_shaping(text):
        return None
    index = min(max(1, round(len(text) * rng.uniform(0.25, 0.6))), len(text) - 1)
    return text[:index], text[index:]


def _stacked(upper: Pixels, lower: Pixels, rng: Random) -> tuple[Pixels, int]:
    if rng.random() < 0.3:
        upper = scaled(upper, rng.uniform(0.8, 1.2), rng.uniform(0.65, 0.9))
    share = rng.choice((0, 0.5, 0.5, rng.random()))
    gap = round(len(lower) * rng.uniform(0.1, 0.4))
    pieces = [(upper, round(share * (lower.shape[1] - upper.shape[1])), 0), (lower, 0, len(upper) + gap)]
    return gathered(pieces), min(len(upper), len(lower))


def _curved(ink: Pixels, rng: Random) -> Pixels:
    """Bent along an arc, as on a seal or a shop sign."""
    height, width = ink.shape
    # A long line gets a flatter arc, or its letters would end up tiny in the crop.
    arc = min(rng.uniform(0.4, 1.6), 10 * height / width, width / height)
    radius, is_smile = width / arc, rng.random() < 0.4
    outer = radius + height + 2
    reach = math.ceil(outer * math.sin(arc / 2)) + 2
    x = np.arange(-reach, reach + 1, dtype=np.float32)[None, :]
    y = np.arange(outer, radius * math.cos(arc / 2) - 2, -1, dtype=np.float32)[:, None]
    columns, rows = (np.arctan2(x, y) / arc + 0.5) * width, radius + height - np.hypot(x, y)
    flip = -1 if is_smile else 1
    bent = cv2.remap(np.ascontiguousarray(ink[::flip]), columns, rows, cv2.INTER_LINEAR)
    return trimmed(np.ascontiguousarray(bent[::flip], dtype=np.uint8), height)

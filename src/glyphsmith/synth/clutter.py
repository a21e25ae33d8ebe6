"""Marks around and across the text that are no part of its label."""

import math
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.synth.context import Surface
from glyphsmith.synth.ink import scaled, stamp


def _level(rng: Random) -> tuple[int]:
    return (rng.randint(110, 255),)


def neighbouring_rows(surface: Surface, rng: Random) -> None:
    """The feet of the row above and the heads of the row below. Too little of either shows to be read."""
    part = max(1, round(surface.row * rng.uniform(0.15, 0.35)))
    _, top, _, bottom = surface.window
    for strip, y in (
        (surface.text[-part:], min(round(top), surface.top - part + 2)),
        (surface.text[:part], max(round(bottom) - part, surface.bottom - 2)),
    ):
        if rng.random() < 0.65:
            stamp(surface.clutter, np.roll(strip, rng.randrange(strip.shape[1]), axis=1), surface.left, y)


def neighbouring_letters(surface: Surface, rng: Random) -> None:
    """A sliver of the next word, at the very edge."""
    sliver = max(1, round(surface.row * rng.uniform(0.04, 0.14)))
    left, _, right, _ = surface.window
    if rng.random() < 0.5:
        stamp(surface.clutter, surface.text[:, -sliver:], min(round(left), surface.left - sliver - 3), surface.top)
    else:
        stamp(surface.clutter, surface.text[:, :sliver], max(round(right) - sliver, surface.right + 3), surface.top)


def ruling(surface: Surface, rng: Random) -> None:
    """The line that was written on, or an underline."""
    y = surface.bottom + round(surface.row * rng.uniform(-0.25, 0.12))
    ends = (0, y + rng.randint(-2, 2)), (surface.ink.shape[1], y + rng.randint(-2, 2))
    cv2.line(surface.clutter, *ends, _level(rng), rng.randint(1, 2), cv2.LINE_AA)


def frame(surface: Surface, rng: Random) -> None:
    """A border somewhere in the margins, with a rim or a whole surround beyond it."""
    left, top, right, bottom = (round(margin * rng.uniform(0.7, 1.2)) + 3 for margin in surface.margins)
    x0, y0, x1, y1 = surface.left - left, surface.top - top, surface.right + right, surface.bottom + bottom
    rim = rng.randint(1, 4) if rng.random() < 0.6 else 60
    border = np.zeros_like(surface.clutter)
    cv2.rectangle(border, (x0 - rim, y0 - rim), (x1 + rim, y1 + rim), _level(rng), cv2.FILLED)
    cv2.rectangle(border, (x0, y0), (x1, y1), (0,), cv2.FILLED)
    np.maximum(surface.clutter, border, out=surface.clutter)


def caption(surface: Surface, words: Pixels, rng: Random, side: str) -> None:
    """Small print in the margin on one `side`: above, below or after. It is left out if there is no room."""
    _, top, right, bottom = surface.margins
    room = {"above": top, "below": bottom, "after": surface.row}[side]
    scale = min(rng.uniform(0.16, 0.36) * surface.row, 1.3 * room) / len(words)
    if side == "after":
        scale = min(scale, 1.4 * right / words.shape[1])
    if scale * len(words) < 4:
        return
    small = scaled(words, scale, scale)
    spare = round(rng.random() * max(0.0, room - len(small)))
    x = surface.left + round(rng.triangular() * (surface.text.shape[1] - small.shape[1]))
    places = {
        "above": (x, surface.top - 2 - spare - len(small)),
        "below": (x, surface.bottom + 2 + spare),
        "after": (surface.right + 3, surface.top + spare),
    }
    stamp(surface.clutter, small, *places[side])


def fittings(surface: Surface, rng: Random) -> None:
    """Bolts and stickers, above and below the text."""
    for _ in range(rng.randint(1, 4)):
        size = max(1, round(surface.row * rng.uniform(0.04, 0.14)))
        x, away = rng.randrange(surface.ink.shape[1]), size + 1 + round(surface.row * rng.uniform(0, 0.3))
        y = surface.top - away if rng.random() < 0.5 else surface.bottom + away
        if rng.random() < 0.6:
            cv2.circle(surface.clutter, (x, y), size, _level(rng), cv2.FILLED, cv2.LINE_AA)
        else:
            cv2.rectangle(surface.clutter, (x - 2 * size, y - size), (x + 2 * size, y + size), _level(rng), cv2.FILLED)


def emblem(row: int, rng: Random) -> Pixels:
    """A badge to stand between a plate's groups of characters."""
    size = max(4, round(row * rng.uniform(0.3, 0.7)))
    badge = np.zeros((size, size), np.uint8)
    corners = np.array([(rng.randrange(size), rng.randrange(size)) for _ in range(7)], np.int32)
    cv2.fillConvexPoly(badge, cv2.convexHull(corners), _level(rng), cv2.LINE_AA)
    cv2.polylines(badge, [corners], True, (rng.randrange(256),), 1, cv2.LINE_AA)
    return badge


def scratches(surface: Surface, rng: Random, count: int, thickest: int, level: int = 255) -> None:
    """Curved strokes across the text."""
    height, width = surface.ink.shape
    for _ in range(count):
        x = np.linspace(rng.uniform(-0.2, 0.5) * width, rng.uniform(0.5, 1.2) * width, 12)
        y = np.linspace(rng.uniform(0, height), rng.uniform(0, height), 12)
        y += rng.uniform(0, 0.3) * height * np.sin(np.linspace(0, rng.uniform(1, 7), 12) + rng.uniform(0, math.tau))
        points = np.stack([x, y], axis=1).astype(np.int32)
        cv2.polylines(surface.clutter, [points], False, (level,), rng.randint(1, thickest), cv2.LINE_AA)

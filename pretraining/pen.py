"""Handwriting that no font has: a made-up writer moves a pen through the letters, a little differently each time."""

import math
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth.ink import gathered, scaled, trimmed
from pretraining.letter_forms import ACCENTS, FORMS

# Pixels to the height of a small letter, and samples of the pen's path to each of its points.
_UNIT, _SAMPLES = 18, 5
# OpenCV takes coordinates in fixed point, with this many bits for the fraction.
_SHIFT = 3


@cache
def _strokes(form: str) -> list[Canvas]:
    return [np.array([point.split(",") for point in stroke.split()], np.float32) for stroke in form.split("|")]


def can_write(char: str) -> bool:
    letter, *marks = list(unicodedata.normalize("NFD", char))
    return letter in FORMS and all(mark in ACCENTS for mark in marks)


class Writer:
    """Characters that have no path, such as capitals, come from `typeset`."""

    def __init__(self, rng: Random, typeset: Callable[[str], Pixels]) -> None:
        self._rng, self._typeset, self._noise = rng, typeset, np.random.default_rng(rng.getrandbits(60))
        self._habits: dict[str, list[Canvas]] = {}
        self._joining = rng.choice((rng.random(), 0.85, 0.97))
        self._width, self._gap = rng.uniform(0.75, 1.35), rng.uniform(-0.05, 0.45)
        self._space = rng.uniform(0.5, 1.9)
        self._ascent, self._descent = rng.uniform(0.7, 2), rng.uniform(0.7, 1.9)
        self._tremor, self._haste = rng.uniform(0.02, 0.085), rng.uniform(0, 2.4)
        self._thickness = rng.choice((1, 1, 2, 2, 2, 3, 3, 4))
        # A broad nib, or one that spreads under pressure, is thicker in one direction.
        breadth, angle = rng.choice((0, 0, rng.uniform(0.8, 2.6))), rng.uniform(-1, 0.4)
        self._nib = breadth * np.array([math.cos(angle), math.sin(angle)], np.float32)

    def __call__(self, text: str) -> Pixels:
        paths: list[Canvas] = []
        pieces: list[tuple[Pixels, int, int]] = []
        joined: list[Canvas] = []
        rng, pen, rise, size = self._rng, 0.0, 0.0, 1.0
        for char in text:
            if joined and not (char.islower() and can_write(char) and rng.random() < self._joining):
                paths.append(np.concatenate(joined))
                joined = []
            # Size and baseline wander, and come back.
            rise = 0.85 * rise + rng.gauss(0, self._tremor)
            size = 1 + 0.6 * (size - 1) + rng.gauss(0, 1.3 * self._tremor)
            if char == " ":
                pen += self._space * rng.uniform(0.7, 1.3)
            elif can_write(char):
                first, *others = (stroke + np.array([pen, rise], np.float32) for stroke in self._letter(char, size))
                paths += others
                (joined if char.islower() else paths).append(first)
                reach = max(float(stroke[:, 0].max()) for stroke in (first, *(() if char in "tfij" else others)))
                pen = reach + self._gap * rng.uniform(0.4, 1.5) + 0.2 * (not char.islower())
            else:
                ink = self._from_font(char)
                pieces.append((ink, round(pen * _UNIT), round(-rise * _UNIT) - len(ink)))
                pen += ink.shape[1] / _UNIT + self._gap
        if joined:
            paths.append(np.concatenate(joined))
        if paths:
            pieces.append(self._inked(paths))
        return trimmed(gathered(pieces), 2 * _UNIT)

    def _from_font(self, char: str) -> Pixels:
        ink = self._typeset(char)
        scale = min(1.5, (1 + self._ascent) * _UNIT / len(ink)) if char.isupper() else 0.9
        return scaled(ink, min(scale, 1.1), scale)

    def _letter(self, char: str, size: float) -> Iterator[Canvas]:
        letter, *marks = list(unicodedata.normalize("NFD", char))
        if letter not in self._habits or self._rng.random() < 0.2:
            self._habits[letter] = [self._shaken(stroke) for stroke in _strokes(self._rng.choice(FORMS[letter]))]
        strokes = self._habits[letter][: 1 if marks and letter == "i" else None]
        middle = np.array([strokes[0][:, 0].mean(), 0], np.float32)
        lean = self._rng.gauss(0, 1.2 * self._tremor)
        for stroke in strokes + [stroke + middle for mark in marks for stroke in _strokes(ACCENTS[mark])]:
            x, y = self._shaken(stroke).T
            if not letter.isdigit():
                y = np.interp(y, (-2, 0, 1, 3), (-2 * self._descent, 0, 1, 1 + 2 * self._ascent))
            yield np.stack([x * self._width + lean * y, y], axis=1, dtype=np.float32) * size

    def _shaken(self, stroke: Canvas) -> Canvas:
        # A dot moves as a whole, or it would become a dash.
        points = len(stroke) if len(stroke) > 2 else 1
        shift = 0.7 * self._tremor * self._noise.standard_normal((points, 2), dtype=np.float32)
        return np.asarray(stroke + shift, dtype=np.float32)

    def _inked(self, paths: list[Canvas]) -> tuple[Pixels, int, int]:
        curves = [self._curve(path) * np.array([_UNIT, -_UNIT], np.float32) for path in paths]
        points = np.concatenate(curves)
        corner = np.floor(points.min(axis=0)) - 6
        width, height = (points.max(axis=0) - corner + 7).astype(int)
        ink = np.zeros((height, width), np.uint8)
        for offset in (0, self._nib / 2, self._nib) if self._nib.any() else (0,):
            lines = [((curve - corner + offset) * 2**_SHIFT).astype(np.int32) for curve in curves]
            cv2.polylines(ink, lines, False, (255,), self._thickness, cv2.LINE_8, _SHIFT)
        return np.asarray(cv2.blur(ink, (2, 2)), dtype=np.uint8), int(corner[0]), int(corner[1])

    def _curve(self, path: Canvas) -> Canvas:
        """A hurried hand cuts the corners."""
        curve = cv2.resize(path, (2, _SAMPLES * len(path)), interpolation=cv2.INTER_CUBIC)
        if self._haste > 0.5:
            curve = cv2.GaussianBlur(curve, (1, 0), 0.1, sigmaY=self._haste, borderType=cv2.BORDER_REPLICATE)
        return np.asarray(curve, dtype=np.float32)

"""Seven-segment and dot-matrix characters, rendered without a font."""

from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.synth.ink import gathered, scaled, trimmed
from glyphsmith.synth.typesetting import Typesetter

# Segments a to f run clockwise from the top, and g is the middle. Makers differ on the tails of 6, 7 and 9.
_SEGMENTS = {
    "0": "abcdef", "1": "bc", "2": "abdeg", "3": "abcdg", "4": "bcfg", "5": "acdfg", "6": "acdefg", "7": "abc",
    "8": "abcdefg", "9": "abcdfg", "-": "g", " ": "", "A": "abcefg", "C": "adef", "E": "adefg", "F": "aefg",
    "H": "bcefg", "J": "bcde", "L": "def", "P": "abefg", "U": "bcdef", "c": "deg", "d": "bcdeg", "h": "cefg",
    "n": "ceg", "o": "cdeg", "r": "eg", "t": "defg", "u": "cde",
}  # fmt: skip
_OTHER_FORMS = {"6": "cdefg", "7": "abcf", "9": "abcfg"}
SEGMENT_CHARACTERS = frozenset(_SEGMENTS) | {".", ":"}
# Each segment's two ends, as (column, row) on a grid of 2 by 3 joints.
_ENDS = {
    "a": (0, 0, 1, 0), "b": (1, 0, 1, 1), "c": (1, 1, 1, 2), "d": (0, 2, 1, 2), "e": (0, 1, 0, 2), "f": (0, 0, 0, 1),
    "g": (0, 1, 1, 1),
}  # fmt: skip
_DIGIT_HEIGHT = 44
# OpenCV takes coordinates in fixed point, with this many bits for the fraction.
_SHIFT = 3

# Seven rows of five dots. Each row is one base-32 digit, whose bits are the dots.
_DOTS = {
    "0": "ehjlphe", "1": "4c4444e", "2": "eh1248v", "3": "v2421he", "4": "26aiv22", "5": "vgu11he", "6": "68guhhe",
    "7": "v124888", "8": "ehhehhe", "9": "ehhf12c", "A": "ehhvhhh", "B": "uhhuhhu", "C": "ehggghe", "D": "sihhhis",
    "E": "vgguggv", "F": "vgguggg", "G": "ehgnhhf", "H": "hhhvhhh", "I": "e44444e", "J": "72222ic", "K": "hikokih",
    "L": "ggggggv", "M": "hrllhhh", "N": "hhpljhh", "O": "ehhhhhe", "P": "uhhuggg", "Q": "ehhhlid", "R": "uhhukih",
    "S": "fgge11u", "T": "v444444", "U": "hhhhhhe", "V": "hhhhha4", "W": "hhhllla", "X": "hha4ahh", "Y": "hhha444",
    "Z": "v1248gv", " ": "0000000", "-": "000v000", ".": "00000cc", ":": "0cc0cc0", "/": "01248g0", "+": "044v440",
}  # fmt: skip
DOT_CHARACTERS = frozenset(_DOTS)
_DOT_PITCH = 6


class SegmentDisplay:
    """One make of display. Unlit segments show faintly, as ghosts."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._width = _DIGIT_HEIGHT * rng.uniform(0.42, 0.7)
        self._stroke = _DIGIT_HEIGHT * rng.uniform(0.06, 0.17)
        self._pitch = self._width + _DIGIT_HEIGHT * rng.uniform(0.12, 0.32)
        self._gap = rng.choice((-0.5, 0.1, 0.25)) * self._stroke
        self._ghost = round(255 * rng.uniform(0.04, 0.2)) if rng.random() < 0.4 else 0
        self._forms = _SEGMENTS | {char: form for char, form in _OTHER_FORMS.items() if rng.random() < 0.25}
        self._decimals_size = rng.uniform(0.55, 0.85) if rng.random() < 0.3 else 1.0
        self._outlines = {name: self._outline(*ends) for name, ends in _ENDS.items()}

    def _outline(self, *ends: int) -> np.ndarray:
        half = self._stroke / 2
        across, down = self._width - self._stroke, (_DIGIT_HEIGHT - self._stroke) / 2
        x0, y0, x1, y1 = (1 + half + end * length for end, length in zip(ends, (across, down) * 2, strict=True))
        start, end, side = (x0, x1, y0) if y0 == y1 else (y0, y1, x0)
        start, end = start + self._gap, end - self._gap
        corners = [(start, side), (start + half, side - half), (end - half, side - half), (end, side)]
        corners += [(end - half, side + half), (start + half, side + half)]
        if y0 != y1:
            corners = [(x, y) for y, x in corners]
        return np.asarray(np.array(corners) * 2**_SHIFT, dtype=np.int32)

    def _digit(self, char: str) -> Pixels:
        ink = np.zeros((_DIGIT_HEIGHT + 3, int(self._width) + 3), np.uint8)
        lit = self._forms[char]
        ghosts = [name for name in _ENDS if name not in lit] if self._ghost else []
        for name in (*ghosts, *lit):
            cv2.fillConvexPoly(ink, self._outlines[name], (255 if name in lit else self._ghost,), cv2.LINE_AA, _SHIFT)
        return ink

    def __call__(self, text: str) -> Pixels:
        digits = {char: self._digit(char) for char in set(text) - {".", ":"}}
        dot = np.full((round(self._stroke) + 1,) * 2, 255, np.uint8)
        pieces, pen, size, previous = [], 0.0, 1.0, ""
        for char in text:
            if char in digits:
                ink = scaled(digits[char], size, size)
                pieces.append((ink, round(pen), -len(ink)))
                pen += self._pitch * size
            else:
                # A point sits in the gap after its digit, which widens only if it has to.
                gap = self._pitch - self._width if previous in digits else 0
                pen += max(0, len(dot) + 3 - gap)
                heights = (0.03,) if char == "." else (0.22, 0.62)
                pieces += [(dot, round(pen) - len(dot), -len(dot) - round(_DIGIT_HEIGHT * at)) for at in heights]
                if char == "." and text.count(".") == 1:
                    size = self._decimals_size
            previous = char
        return gathered(pieces)


def dotted(text: str, radius: float, ghost: float, typesetter: Typesetter | None) -> Pixels:
    """Five by seven dots; or, with `typesetter`, any text that a font has, on a finer grid."""
    if typesetter:
        coarse = scaled(typesetter(text), 1 / 3, 1 / 3)
        # By the boldest stroke, so that a light font keeps its lines.
        lit, pitch = coarse > 0.3 * coarse.max(), _DOT_PITCH * 2 // 3
    else:
        rows = np.array([[int(row, 32) for row in _DOTS[char]] for char in text]).T
        # The shift adds an empty column after each character.
        lit, pitch = ((rows[:, :, None] << 1 >> np.arange(5, -1, -1)) & 1).reshape(7, -1), _DOT_PITCH
    offsets = np.arange(pitch) - (pitch - 1) / 2
    dot = (0.5 + radius * pitch - np.hypot(offsets, offsets[:, None])).clip(0, 1)
    ink = np.kron(np.where(lit, 255, 255 * ghost), dot).astype(np.uint8)
    return trimmed(ink, len(ink))

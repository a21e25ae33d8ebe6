"""Operations on ink masks: uint8 arrays, from 0 for bare ground to 255 for full ink."""

from collections.abc import Sequence

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels

# The share of its box that a bold or a narrow font fills with ink.
_DENSE = 0.33


def scaled(ink: Pixels, across: float, down: float) -> Pixels:
    size = max(1, round(ink.shape[1] * across)), max(1, round(ink.shape[0] * down))
    how = cv2.INTER_AREA if min(across, down) < 0.6 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(ink, size, interpolation=how), dtype=np.uint8)


def padded(ink: Pixels, across: int, down: int) -> Pixels:
    return np.asarray(cv2.copyMakeBorder(ink, down, down, across, across, cv2.BORDER_CONSTANT), dtype=np.uint8)


def trimmed(ink: Pixels, least_height: int = 1) -> Pixels:
    """Cut to the ink, but keep `least_height` rows around it, so that a lone dash is not blown up to a block."""
    x, y, width, height = cv2.boundingRect(ink)
    if not width:
        return ink
    spare = max(0, least_height - height)
    return ink[max(0, y - spare // 2) : y + height + spare // 2, x : x + width]


def stamp(canvas: Pixels, ink: Pixels, x: int, y: int) -> None:
    """Add ink with its top left corner at (x, y). What falls outside the canvas is lost."""
    ink = ink[max(0, -y) : max(0, canvas.shape[0] - y), max(0, -x) : max(0, canvas.shape[1] - x)]
    area = canvas[max(0, y) :, max(0, x) :][: ink.shape[0], : ink.shape[1]]
    np.maximum(area, ink, out=area)


def gathered(pieces: Sequence[tuple[Pixels, int, int]]) -> Pixels:
    """The smallest mask that holds each piece at its (x, y)."""
    left, top = min(x for _, x, _ in pieces), min(y for _, _, y in pieces)
    right = max(x + ink.shape[1] for ink, x, _ in pieces)
    bottom = max(y + ink.shape[0] for ink, _, y in pieces)
    canvas = np.zeros((bottom - top, right - left), np.uint8)
    for ink, x, y in pieces:
        area = canvas[y - top : y - top + ink.shape[0], x - left : x - left + ink.shape[1]]
        np.maximum(area, ink, out=area)
    return canvas


def reweighted(ink: Pixels, weight: float) -> Pixels:
    """Strokes made bolder, up to 1, or thinner, down to -1. What would break or clog them is left undone."""
    if weight > 0 and cv2.mean(ink)[0] > 255 * _DENSE:
        return ink
    soft = cv2.blur(padded(ink, 2, 2), (3, 3) if weight < 0.5 else (5, 5))
    gain = 2.5 + 3 * max(0.0, weight)
    changed = np.asarray(cv2.addWeighted(soft, gain, soft, 0, 128 - gain * (110 - 85 * weight)), dtype=np.uint8)
    changed[soft == 0] = 0
    return changed if cv2.sumElems(changed)[0] > 0.55 * cv2.sumElems(ink)[0] else ink
